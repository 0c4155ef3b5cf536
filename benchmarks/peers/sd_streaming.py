"""sd, run as the streaming peers are. With no scratch folder, the source is a local root."""

import os
from typing import Any

from jobs import BATCH, CORES, serve

import sdcore

STEPS = [{"type": "RandomResizedCrop", "size": 224}, {"type": "RandomHorizontalFlip"}]


def loader(setting: str, source: str, scratch: str | None, size: int | None) -> Any:
    ds = sdcore.load(
        "photos@arrow-shuffle0", "train", cache_dir=source, scratch_dir=scratch, scratch_size=size
    )
    node = {"rank": int(os.environ.get("RANK", 0)), "world_size": int(os.environ.get("WORLD_SIZE", 1))}
    return ds.with_pipeline(STEPS).batches(BATCH, "blocks", seed=0, threads=CORES, with_index=True, **node)


if __name__ == "__main__":
    serve(loader, ["threads"])
