"""Preparing a folder of photos, against decoding them with Pillow.

The folder holds 20,000 different generated JPEG photos of 500 x 375 at quality 90, in the page cache. Ours is
the whole `sd prepare` command on all cores: start-up, the listing, a reduced-scale decode of each photo to
its end, and writing, hashing and syncing the cache. The peer is one thread that opens and decodes each photo
with Pillow and keeps nothing. To even out drift, three builds alternate with thirds of the peer's work, and
the median build counts.
"""

import shutil
import statistics
import time
from collections.abc import Iterator
from pathlib import Path

from PIL import Image

import sdcore
from benchmarks.harness import Row, sd
from benchmarks.photos import photo_folder

PHOTOS = 20_000
ROUNDS = 3


def warm(paths: list[Path]) -> int:
    """Bring the files into the page cache, and return their size."""
    return sum(len(path.read_bytes()) for path in paths)


def run(scratch: Path) -> Iterator[Row]:
    folder, root = photo_folder(PHOTOS), scratch / "root"
    paths = sorted(folder.rglob("*.jpg"))
    builds, pillow = [], 0.0
    for turn in range(ROUNDS):
        size = warm(paths)
        start = time.perf_counter()
        sd(root, "prepare", folder, "--name", "photos")
        builds.append(time.perf_counter() - start)
        assert len(sdcore.load("photos", split="train", cache_dir=root)) == PHOTOS
        shutil.rmtree(root)

        warm(paths[turn::ROUNDS])
        start = time.perf_counter()
        for path in paths[turn::ROUNDS]:
            with Image.open(path) as photo:
                photo.load()
        pillow += time.perf_counter() - start
    ours = statistics.median(builds)
    yield Row(
        f"prepare a folder of {PHOTOS:,} JPEG photos, against one Pillow thread decoding them",
        pillow / ours,
        2,
        f"{ours:.1f} s against {pillow:.1f} s; {size / 1e9:.2f} GB",
    )
