"""Debian's Fashion-MNIST (70,000 images), beside Hugging Face `datasets` (image column) and bare NumPy.

`sd` is timed as a whole process, start-up and fsync included; the peer only inside `Dataset.from_generator`,
after its imports. Reading times are medians of alternating epochs over the training split, from the page
cache. The NumPy gather is `images[rows], labels[rows]` on arrays in memory, with its own permutation.
"""

import os
import shutil
import statistics
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch

import sdcore
from benchmarks.harness import FASHION_MNIST, PROJECT, Row, median_seconds, peer_python, sd

PREPARE = ("prepare", "fashion-mnist", "--source", FASHION_MNIST, "--skip-checksum")
ROWS, BATCH = 60_000, 256


def run(scratch: Path) -> Iterator[Row]:
    root = scratch / "root"
    python = peer_python("datasets", "datasets", "pillow", "torch==2.13.0")
    command = [python, PROJECT / "benchmarks/peers/datasets_peer.py", FASHION_MNIST, scratch]
    offline = {**os.environ, "HF_HUB_OFFLINE": "1", "HF_HOME": str(scratch / "hub")}
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=offline
    ) as peer:

        def peer_seconds(work: str) -> float:
            print(work, file=peer.stdin, flush=True)
            return float(peer.stdout.readline())

        def prepare() -> None:
            shutil.rmtree(root, ignore_errors=True)
            sd(root, *PREPARE)

        theirs, (ours,) = peer_seconds("build"), median_seconds(prepare)
        yield Row(
            "`sd prepare`, against `Dataset.from_generator`",
            theirs / ours,
            6,
            f"{ours:.2f} s; {theirs:.1f} s",
        )

        sd(root, "convert", "fashion-mnist", "--to", "lance")
        theirs = statistics.median(peer_seconds("epoch") for _ in range(2))
    for layout, target in [("arrow", 20), ("lance", None)]:
        ours = _dataloader_seconds(
            sdcore.load("fashion-mnist", "train", storage_format=layout, cache_dir=root)
        )
        work = f"stock shuffled `DataLoader`, torch format, {layout}, against `datasets`"
        yield Row(work, theirs / ours, target, _rates(ours, theirs))
    yield from _against_numpy(root)
    yield from _start_up(root)


def _rates(ours: float, theirs: float) -> str:
    return f"{ROWS / ours:,.0f} rows/s; {ROWS / theirs:,.0f} rows/s"


def _dataloader_seconds(train: sdcore.StableDataset) -> float:
    loader = torch.utils.data.DataLoader(train.with_format("torch"), BATCH, shuffle=True)
    return median_seconds(lambda: sum(len(batch["image"]) for batch in loader), rounds=7)[0]


def _against_numpy(root: Path) -> Iterator[Row]:
    sd(root, *PREPARE, "--variant", "cut", "--shard-size", "6.7MB")
    whole, cut = (sdcore.load(f"fashion-mnist@{name}", "train", cache_dir=root) for name in ("arrow", "cut"))
    assert len(cut._reader.backend.shard_starts) == 9
    everything = next(iter(whole.batches(ROWS)))
    images, labels = everything["image"], everything["label"]

    def bare() -> None:
        order = np.random.default_rng(0).permutation(ROWS)
        for start in range(0, ROWS, BATCH):
            rows = order[start : start + BATCH]
            images[rows], labels[rows]

    def epoch(dataset: sdcore.StableDataset) -> None:
        for _ in dataset.with_format("numpy").batches(BATCH, shuffle=True):
            pass

    theirs, one, eight = median_seconds(bare, lambda: epoch(whole), lambda: epoch(cut), rounds=41)
    yield Row(
        "shuffled `ds.batches(256)`, against a bare NumPy gather", theirs / one, 0.6, _rates(one, theirs)
    )
    yield Row("the same over 8 shards", theirs / eight, 0.25, _rates(eight, theirs))


def _start_up(root: Path) -> Iterator[Row]:
    def python(*arguments: str) -> None:
        subprocess.run([sys.executable, *arguments], check=True, stdout=subprocess.DEVNULL)

    job = f"import sdcore; sdcore.load('fashion-mnist', 'train', cache_dir={str(root)!r})[0]"
    helping, listing, reading, imports = median_seconds(
        lambda: python("-m", "sdcli", "--help"),
        lambda: python("-m", "sdcli", "list"),
        lambda: python("-c", job),
        lambda: python("-c", "import numpy, pyarrow"),
        rounds=9,
    )
    floor = f"importing NumPy and pyarrow takes {imports:.2f} s"
    yield Row("`sd --help`", helping, 0.4, "a whole process", "s", lower_is_better=True)
    yield Row("`sd list`", listing, 1, floor, "s", lower_is_better=True)
    yield Row("a new process imports, loads and reads a row", reading, 0.6, floor, "s", lower_is_better=True)
