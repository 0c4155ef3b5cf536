"""LitData, streaming photos. By default each worker fetches up to four chunks ahead, side by side."""

from collections.abc import Iterable

import torch
from crops import cropped
from jobs import BATCH, CORES, serve
from litdata import StreamingDataLoader, StreamingDataset
from litdata.streaming import Cache, downloader

BACKENDS = {"worker processes": "process", "threads": "thread"}
# Its fast client refuses an endpoint without TLS, and no option or variable of LitData's reaches this one.
downloader._OBSTORE_CLIENT_OPTIONS["allow_http"] = True


def write(rows: Iterable[dict], folder: str, file_size: int) -> None:
    cache = Cache(folder, chunk_bytes=file_size)
    for index, row in enumerate(rows):
        cache[index] = row
    cache.done()
    cache.merge()


def loader(setting: str, source: str, scratch: str, size: int) -> StreamingDataLoader:
    # As torch does in each worker process; threads would compete with its own pool.
    torch.set_num_threads(1)
    rows = StreamingDataset(
        source, scratch, shuffle=True, drop_last=False, max_cache_size=size, transform=cropped
    )
    return StreamingDataLoader(rows, batch_size=BATCH, num_workers=CORES, backend=BACKENDS[setting])


if __name__ == "__main__":
    serve(loader, list(BACKENDS), write)
