"""Importing photos from Parquet, against importing the same photos from a folder.

Both hold 20,000 different generated JPEG photos of 500 x 375 in ten classes, in the page cache. The Parquet
files are laid out as `push_to_hub` does it: up to 500 MB each, in row groups of 100, compressed with Snappy.
Each side is the whole `sd prepare` command on all cores. They take turns, and the median of three counts.
"""

import json
import shutil
import statistics
import time
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

import sdcore
from benchmarks.bench_own_data import PHOTOS, ROUNDS, warm
from benchmarks.harness import Row, sd
from benchmarks.photos import photo_folder

FILE_BYTES = 500_000_000


def write_parquet(photos: list[Path], folder: Path) -> list[Path]:
    names = sorted({path.parent.name for path in photos})
    features = {"image": {"_type": "Image"}, "label": {"_type": "ClassLabel", "names": names}}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    count = sum(path.stat().st_size for path in photos) // FILE_BYTES + 1
    folder.mkdir(parents=True)
    files = [folder / f"train-{number:05}-of-{count:05}.parquet" for number in range(count)]
    for number, file in enumerate(files):
        rows = [
            {"image": {"bytes": path.read_bytes(), "path": path.name}, "label": names.index(path.parent.name)}
            for path in photos[number::count]
        ]
        pq.write_table(pa.Table.from_pylist(rows, metadata=metadata), file, row_group_size=100)
    return files


def run(scratch: Path) -> Iterator[Row]:
    folder, hub, root = photo_folder(PHOTOS), scratch / "hub", scratch / "root"
    photos = sorted(folder.rglob("*.jpg"))
    sources = {hub: write_parquet(photos, hub / "data"), folder: photos}
    seconds: dict[Path, list[float]] = {source: [] for source in sources}
    for _ in range(ROUNDS):
        for source, files in sources.items():
            warm(files)
            start = time.perf_counter()
            sd(root, "prepare", source, "--name", "photos")
            seconds[source].append(time.perf_counter() - start)
            assert len(sdcore.load("photos", split="train", cache_dir=root)) == PHOTOS
            shutil.rmtree(root)
    ours, theirs = map(statistics.median, seconds.values())
    yield Row(
        f"prepare {PHOTOS:,} JPEG photos from Parquet, against the same photos from a folder",
        theirs / ours,
        1,
        f"{ours:.1f} s against {theirs:.1f} s",
    )
