"""Reading spoken digits from a cache, against reading the loose WAV files.

The input is 2,000 clips in AudioMNIST's layout. They are copies of the real sample clips when those lie
beside the checkout, and else noise of the same rate, width and range of lengths. `sd prepare audiomnist`
builds the cache.

Both sides read every clip once as float32, in the same shuffled order, on one core and from the page
cache: `dataset[i]`, which also returns the label and the speaker's columns, against `soundfile.read`. They
take turns, and the median of each counts. The size is that of every file in the cache's folder.
"""

import random
import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soundfile

import sdcore
from benchmarks.harness import PROJECT, Row, median_seconds, sd

CLIPS = 2000
SAMPLES = PROJECT.parent / "shared/samples/audiomnist/data"


def write_clips(folder: Path) -> tuple[list[Path], str]:
    """The paths in the order of the cache's rows, and what the clips are."""
    real = sorted(SAMPLES.glob("*/*.wav"))
    noise = np.random.default_rng(0)
    paths = []
    for index in range(CLIPS):
        speaker, digit, repetition = 1 + index // 500, index // 50 % 10, index % 50
        paths.append(folder / f"{speaker:02}/{digit}_{speaker:02}_{repetition}.wav")
        paths[-1].parent.mkdir(parents=True, exist_ok=True)
        if real:
            shutil.copyfile(real[index % len(real)], paths[-1])
        else:
            length = noise.integers(22_851, 43_820)
            soundfile.write(paths[-1], noise.integers(-999, 999, length, np.int16), 48_000)
    if real:
        shutil.copyfile(SAMPLES / "audioMNIST_meta.txt", folder / "audioMNIST_meta.txt")
    return paths, f"copies of {len(real)} real clips" if real else "generated clips"


def run(scratch: Path) -> Iterator[Row]:
    paths, origin = write_clips(scratch / "data")
    root = scratch / "root"
    sd(root, "prepare", "audiomnist", "--source", scratch / "data", "--skip-checksum", "--offline")
    dataset = sdcore.load("audiomnist", split="train", cache_dir=root)
    order = random.Random(0).sample(range(CLIPS), CLIPS)
    names = [str(path) for path in paths]
    for index in order:
        np.testing.assert_array_equal(
            dataset[index]["series"][0], soundfile.read(names[index], dtype="float32")[0]
        )

    def cached() -> None:
        for index in order:
            dataset[index]["series"]

    def loose() -> None:
        for index in order:
            soundfile.read(names[index], dtype="float32")

    ours, theirs = median_seconds(cached, loose, rounds=15)
    detail = f"{CLIPS / ours:,.0f} against {CLIPS / theirs:,.0f} clips/s; {origin}"
    yield Row(
        "shuffled reads of 2,000 AudioMNIST clips as float32, against soundfile.read",
        theirs / ours,
        8,
        detail,
    )

    stored = sum(path.stat().st_size for path in (root / "processed").rglob("*") if path.is_file())
    raw = sum(path.stat().st_size for path in paths)
    detail = f"{stored / 1e6:.1f} against {raw / 1e6:.1f} MB; {origin}"
    yield Row(
        "size of the AudioMNIST cache, against the WAV files",
        stored / raw,
        1.05,
        detail,
        lower_is_better=True,
        timed=False,
    )
