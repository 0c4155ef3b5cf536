"""Debian's Fashion-MNIST (70,000 images), beside Hugging Face `datasets` and bare NumPy. `sd` stores tensors.
The `Image` column of `datasets` encodes and decodes a PNG for each row, so its `Array2D` column, which does
not, is the closer peer.

`sd` is timed as a whole process, start-up and fsync included; the peer only inside `Dataset.from_generator`,
after its imports. The sides take turns at each build, and at each epoch over the training split, which is in
the page cache and read in the torch format; the medians count. The NumPy gather is `images[rows],
labels[rows]` on arrays in memory, with its own permutation.
"""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import torch

import sdcore
from benchmarks.harness import FASHION_MNIST, PROJECT, Row, median_seconds, peer_python, sd

PREPARE = ("prepare", "fashion-mnist", "--source", FASHION_MNIST, "--skip-checksum")
ROWS, BATCH = 60_000, 256
COLUMNS = {"image": "a PNG for each row", "array": "an array column"}


def run(scratch: Path) -> Iterator[Row]:
    root = scratch / "root"
    python = peer_python("datasets", "datasets", "pillow", "torch==2.13.0")
    command = [python, PROJECT / "benchmarks/peers/datasets_peer.py", FASHION_MNIST, scratch]
    offline = {**os.environ, "HF_HUB_OFFLINE": "1", "HF_HOME": str(scratch / "hub")}
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=offline
    ) as peer:

        def ask(work: str, column: str) -> None:
            print(work, column, file=peer.stdin, flush=True)
            assert peer.stdout.readline() == "done\n"

        def prepare() -> None:
            shutil.rmtree(root, ignore_errors=True)
            sd(root, *PREPARE)

        assert peer.stdout.readline() == "ready\n"
        ours, *peers = median_seconds(prepare, *(partial(ask, "build", each) for each in COLUMNS), rounds=3)
        for column, theirs, target in zip(COLUMNS.values(), peers, (6, None), strict=True):
            work = f"`sd prepare`, against `Dataset.from_generator` with {column}"
            yield Row(work, theirs / ours, target, f"{ours:.2f} s; {theirs:.1f} s")

        sd(root, "convert", "fashion-mnist", "--to", "lance")
        arrow, lance, png, array = median_seconds(
            _loader_epoch(root, "arrow"),
            _loader_epoch(root, "lance"),
            *(partial(ask, "epoch", each) for each in COLUMNS),
        )
    for layout, ours, column, theirs, target in [
        ("arrow", arrow, "image", png, 20),
        ("arrow", arrow, "array", array, None),
        ("lance", lance, "image", png, None),
        ("lance", lance, "array", array, None),
    ]:
        work = f"stock shuffled `DataLoader`, {layout}, against `datasets` with {COLUMNS[column]}"
        yield Row(work, theirs / ours, target, _rates(ours, theirs))
    yield from _against_numpy(root)
    yield from _start_up(root)


def _rates(ours: float, theirs: float) -> str:
    return f"{ROWS / ours:,.0f} rows/s; {ROWS / theirs:,.0f} rows/s"


def _loader_epoch(root: Path, layout: str) -> Callable[[], int]:
    train = sdcore.load("fashion-mnist", "train", storage_format=layout, cache_dir=root)
    loader = torch.utils.data.DataLoader(train.with_format("torch"), BATCH, shuffle=True)
    return lambda: sum(len(batch["image"]) for batch in loader)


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
