"""Building on several cores and on Ray, copying between roots, and the rates behind docs/clusters.md.

Frames: generated clips like those of Something-Something V2 are converted to WebP frames with 1 worker, with
2, and on a local Ray cluster of 2 cores. Two workers against one is the whole conversion, the start of the
pool included. Ray against the pool is the rate from the fourth finished part to the last, on both sides.

Copying: the whole `sd pull` command, which also syncs its files, against `cp -r` and then `sha256sum` on each
copied file, which do not. The source is in the page cache for both.

The rows with no target are single-core rates, from which the manual estimates the cost of full datasets.
"""

import io
import os
import shutil
import subprocess
import tarfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import sdcore
from benchmarks.harness import Row, median_seconds, sd
from benchmarks.photos import photo_folder
from benchmarks.video_clips import clips
from sdcore.events import Event, Progress
from sdcore.store.files.hashing import sha256_of

CLIPS, FRAMES_A_CLIP = 80, 48
WARM_PARTS = 4
PULLED_MIB = 768


class Timing:
    """A progress callback that notes when each part of a build finishes."""

    def __init__(self) -> None:
        self.began = time.perf_counter()
        self.finished: dict[int, float] = {}

    def __call__(self, event: Event) -> None:
        if isinstance(event, Progress) and event.task.startswith("storing"):
            self.finished.setdefault(event.done, time.perf_counter())

    def rows_per_second(self, after_parts: int) -> float:
        moments = sorted(self.finished.items())
        (first_rows, start), (rows, end) = moments[after_parts - 1], moments[-1]
        return (rows - first_rows) / (end - start)


def run(scratch: Path) -> Iterator[Row]:
    yield from _videos(scratch)
    yield _pulling(scratch)
    yield from _sources(scratch)
    yield from _photos(scratch)


def _videos(scratch: Path) -> Iterator[Row]:
    root, folder, originals = scratch / "videos", scratch / "clips", clips("vp9", 12)
    folder.mkdir()
    for number in range(CLIPS):
        shutil.copy(originals[number % len(originals)], folder / f"{number:03}.webm")
    sdcore.prepare(folder, video="bytes", workers=1, cache_dir=root, report=(storing := Timing()))
    # One worker runs in this process, which must not be timed while it imports the writers.
    sdcore.convert("clips", "frames", limit=1, workers=1, cache_dir=root)

    def convert(variant: str, **how: object) -> tuple[float, float]:
        timing = Timing()
        sdcore.convert("clips", "frames", variant=variant, cache_dir=root, report=timing, **how)
        return time.perf_counter() - timing.began, timing.rows_per_second(WARM_PARTS) * FRAMES_A_CLIP

    one, _ = convert("one", workers=1)
    two, pool_rate = convert("two", workers=2)
    _, ray_rate = convert("ray", workers=2, ray="local")
    yield Row(
        "Convert to frames on Ray, against the local pool (2 cores, start-up aside)",
        100 * ray_rate / pool_rate,
        85,
        f"{ray_rate:.0f} against {pool_rate:.0f} frames/s",
        "%",
    )
    yield Row(
        "Convert to frames with 2 workers, against 1", one / two, 1.7, f"{two:.1f} s against {one:.1f} s"
    )
    yield Row("One core: clips to WebP frames", CLIPS * FRAMES_A_CLIP / one, None, "427x240, VP9", "frames/s")
    yield Row(
        "One core: check and store clips", storing.rows_per_second(1), None, "48 frames each", "clips/s"
    )


def _pulling(scratch: Path) -> Row:
    class Noise(sdcore.BaseDatasetBuilder):
        def _info(self) -> sdcore.DatasetInfo:
            return sdcore.DatasetInfo({"image": sdcore.Image(shape=(1024, 1024))})

        def _generate_examples(self, data_path: Path, split: str) -> Iterator[tuple[int, sdcore.Columns]]:
            block = np.random.default_rng(0).integers(0, 256, (16, 1024, 1024), np.uint8)
            for number in range(PULLED_MIB // len(block)):
                yield number, sdcore.Columns({"image": block})

    source, copy = scratch / "source", scratch / "copy"
    sdcore.prepare(Noise, name="noise", workers=1, cache_dir=source)

    def by_hand() -> None:
        subprocess.run(["cp", "-r", source, copy], check=True)
        files = [path for path in copy.rglob("*") if path.is_file()]
        subprocess.run(["sha256sum", *files], check=True, stdout=subprocess.DEVNULL)

    def clear() -> None:
        shutil.rmtree(copy)
        os.sync()

    ours, _, theirs, _ = median_seconds(
        lambda: sd(copy, "pull", source, "noise"), clear, by_hand, clear, rounds=3
    )
    shutil.rmtree(source)
    return Row(
        "`sd pull` between folders, against `cp -r` then `sha256sum`",
        theirs / ours,
        1.2,
        f"{ours:.2f} s against {theirs:.2f} s for {PULLED_MIB:,} MiB",
    )


def _sources(scratch: Path) -> Iterator[Row]:
    path = scratch / "clips.tar.gz"
    with tarfile.open(path, "w:gz", compresslevel=6) as archive:
        for turn in range(8):
            archive.add(scratch / "clips", str(turn))
    megabytes = path.stat().st_size / 1e6
    reading, hashing = median_seconds(
        lambda: sum(len(member.read()) for member in sdcore.members(path)), lambda: sha256_of(path), rounds=3
    )
    yield Row("One core: read clips out of a tar.gz", megabytes / reading, None, "one gzip stream", "MB/s")
    yield Row("One core: SHA-256 of a source file", megabytes / hashing, None, "from the page cache", "MB/s")


def _photos(scratch: Path) -> Iterator[Row]:
    """The recipe of ImageNet, on a tar of class tars like the published one."""
    from sdrecipes.images.imagenet_100 import ImageNet100

    photos = sorted(photo_folder(512).rglob("*.jp*g"))
    path = scratch / "ILSVRC2012_img_train.tar"
    with tarfile.open(path, "w") as outer:
        for number, wnid in enumerate(ImageNet100("first-100")._wnids()):
            with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as inner:
                for at in range(20):
                    inner.add(photos[(20 * number + at) % len(photos)], f"{wnid}_{at}.JPEG")
            entry = tarfile.TarInfo(f"{wnid}.tar")
            entry.size = buffer.tell()
            outer.addfile(entry, io.BytesIO(buffer.getvalue()))
    for work, resize in [("store ImageNet's JPEG files", None), ("the same with `--resize 256`", 256)]:
        began = time.perf_counter()
        (split,) = sdcore.prepare(
            "imagenet-100:first-100",
            split="train",
            source=path,
            skip_checksum=True,
            offline=True,
            resize=resize,
            workers=1,
            cache_dir=scratch / "photos",
        ).splits
        rate = split.num_rows / (time.perf_counter() - began)
        kilobytes = path.stat().st_size / split.num_rows / 1e3
        yield Row(f"One core: {work}", rate, None, f"generated, 500x375, {kilobytes:.0f} kB each", "images/s")
