"""What `ds.loader` costs beside `ds.batches`, and what worker processes gain for a transform in Python.

Both sides give shuffled torch batches of 256 from the page cache. They take turns, and the median epoch
counts. Photos are 2,048 generated JPEGs under `RandomResizedCrop(224)`, on a thread for each core. The slow
transform spends about 0.2 ms of pure Python on each row.
"""

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import sdcore
from benchmarks.harness import FASHION_MNIST, Row, median_seconds
from benchmarks.photos import photo_folder

CORES, BATCH = len(os.sched_getaffinity(0)), 256


def _epochs(steps: Any, rows: int) -> Callable[[], None]:
    def epoch() -> None:
        steps.set_epoch(steps.epoch + 1)
        assert sum(len(batch["image"]) for batch in steps) == rows

    epoch()
    return epoch


def _compared(work: str, ds: sdcore.StableDataset, ours: Any, theirs: Any, target: float, rounds: int) -> Row:
    own, other = median_seconds(_epochs(ours, len(ds)), _epochs(theirs, len(ds)), rounds=rounds)
    return Row(work, other / own, target, f"{len(ds) / own:,.0f} against {len(ds) / other:,.0f} rows/s")


def _slow(row: dict[str, Any]) -> dict[str, Any]:
    return row | {"checksum": sum(number * number for number in range(5000))}


def run(scratch: Path) -> Iterator[Row]:
    sdcore.prepare("fashion-mnist", source=FASHION_MNIST, skip_checksum=True, cache_dir=scratch)
    sdcore.prepare(photo_folder(2048), name="photos", cache_dir=scratch)
    small, photos = (sdcore.load(name, "train", cache_dir=scratch) for name in ("fashion-mnist", "photos"))
    crops = photos.with_pipeline([{"type": "RandomResizedCrop", "size": 224}])
    for name, ds, threads, rounds in [("Fashion-MNIST", small, 0, 61), ("JPEG crops", crops, CORES, 11)]:
        loader = ds.loader(BATCH, shuffle=True, threads=threads)
        batches = ds.with_format("torch").batches(BATCH, shuffle=True, seed=0, threads=threads)
        yield _compared(f"`ds.loader` on {name}, against `ds.batches`", ds, loader, batches, 0.95, rounds)
    slow = small[:10_000].with_format("torch").with_transform(_slow)
    workers = slow.loader(BATCH, shuffle=True, num_workers=CORES, persistent_workers=True)
    work = f"a slow transform with `num_workers={CORES}`, against none"
    yield _compared(work, slow, workers, slow.loader(BATCH, shuffle=True), 0.75 * CORES, 5)
