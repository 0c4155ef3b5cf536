"""MosaicML Streaming, streaming photos."""

import os
from collections.abc import Iterable

import torch.distributed as dist
from crops import cropped
from jobs import BATCH, CORES, serve
from streaming import MDSWriter, StreamingDataLoader, StreamingDataset


class Crops(StreamingDataset):
    def __getitem__(self, at: int) -> dict:
        return cropped(super().__getitem__(at))


def write(rows: Iterable[dict], folder: str, file_size: int) -> None:
    columns = {"image": "bytes", "label": "int", "sample_idx": "int"}
    with MDSWriter(out=folder, columns=columns, size_limit=file_size) as writer:
        for row in rows:
            writer.write(row)


def loader(setting: str, source: str, scratch: str, size: int) -> StreamingDataLoader:
    if "WORLD_SIZE" in os.environ:
        # The nodes run in turn, so each has a group of its own for the barriers. Its rows follow from RANK.
        dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
    # The defaults mix and fetch ahead more files than the scratch size holds, so files would come many times.
    # Twice this `predownload` does that too, and larger blocks only delay the first batch.
    ahead = {"predownload": BATCH, "shuffle_block_size": BATCH}
    rows = Crops(remote=source, local=scratch, cache_limit=size, batch_size=BATCH, shuffle=True, **ahead)
    # Forked workers would share the connection that fetched the index, and get pieces of each other's files.
    rows.streams[0]._downloader.clean_up()
    return StreamingDataLoader(rows, batch_size=BATCH, num_workers=CORES)


if __name__ == "__main__":
    serve(loader, ["worker processes"], write)
