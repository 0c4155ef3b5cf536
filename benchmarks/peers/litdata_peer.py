"""LitData. Arguments: an .npy file of images, the folder to keep its copy in, and the cores."""

import sys
from pathlib import Path

import numpy as np
from litdata import StreamingDataLoader, StreamingDataset
from litdata.streaming import Cache
from turns import epoch_of, serve


def prepare() -> list:
    images, folder, cores = np.load(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3])
    if not (folder / "index.json").exists():
        folder.mkdir(exist_ok=True)
        cache = Cache(str(folder), chunk_bytes="64MB")
        for index, image in enumerate(images):
            cache[index] = (image, index % 10)
        cache.done()
        cache.merge()

    def loader(workers: int) -> StreamingDataLoader:
        rows = StreamingDataset(str(folder), shuffle=True, drop_last=False)
        return StreamingDataLoader(rows, batch_size=256, num_workers=workers, persistent_workers=workers > 0)

    return [epoch_of(loader(workers), len(images)) for workers in (0, cores)]


if __name__ == "__main__":
    serve(prepare)
