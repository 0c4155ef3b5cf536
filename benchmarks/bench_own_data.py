"""Preparing a folder of photos, against only decoding them with Pillow. `sd` uses all cores, and checks each
photo by decoding it in grey at an eighth of its size. The first row gives Pillow the same cores and the same
scale. The second does not: it tells what a plain checking loop would cost.

The folder holds 20,000 JPEG photos (see `photos`), in the page cache. Ours is the whole `sd prepare` command:
start-up, the listing, the decoding, and writing, hashing and syncing the cache. The peers keep nothing. To
even out drift, three builds alternate with thirds of the peers' work, and the median build counts.
"""

import os
import shutil
import statistics
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from PIL import Image

import sdcore
from benchmarks.harness import Row, sd
from benchmarks.photos import bench_photos

PHOTOS = 20_000
ROUNDS = 3
CORES = len(os.sched_getaffinity(0))


def warm(paths: list[Path]) -> int:
    """Bring the files into the page cache, and return their size."""
    return sum(len(path.read_bytes()) for path in paths)


def decode(path: Path, reduced: bool = True) -> None:
    with Image.open(path) as photo:
        if reduced:
            photo.draft("L", (1, 1))
        photo.load()


def run(scratch: Path) -> Iterator[Row]:
    (folder, about), root = bench_photos(PHOTOS), scratch / "root"
    paths = sorted(folder.rglob("*.jpg"))
    builds, alike, plain = [], 0.0, 0.0
    for turn in range(ROUNDS):
        size = warm(paths)
        start = time.perf_counter()
        sd(root, "prepare", folder, "--name", "photos")
        builds.append(time.perf_counter() - start)
        assert len(sdcore.load("photos", split="train", cache_dir=root)) == PHOTOS
        shutil.rmtree(root)

        warm(third := paths[turn::ROUNDS])
        start = time.perf_counter()
        with ProcessPoolExecutor(CORES) as pool:
            list(pool.map(decode, third, chunksize=100))
        middle = time.perf_counter()
        for path in third:
            decode(path, reduced=False)
        alike, plain = alike + middle - start, plain + time.perf_counter() - middle
    ours = statistics.median(builds)
    for peer, theirs, target in [
        ("Pillow decoding them at an eighth on all cores", alike, None),
        ("Pillow decoding them in full on one thread", plain, 2),
    ]:
        detail = f"{ours:.1f} s against {theirs:.1f} s; {size / 1e9:.2f} GB; {CORES} cores; {about}"
        yield Row(f"prepare {PHOTOS:,} JPEG photos, against {peer}", theirs / ours, target, detail)
