"""How well `shuffle="blocks"` mixes, and its memory. As a program it reads from an epoch of so many rows."""

import sys
import warnings
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np

import sdcore
from benchmarks.harness import Row, peak_private_mb
from sdcore.events import DataWarning
from sdcore.layouts.backend import Backend

# As ImageNet has them in files of the default size.
CLASSES, ROWS_A_CLASS, ROWS_A_FILE = 1000, 1281, 2200
BATCH = 256


class Labels(sdcore.BaseDatasetBuilder):
    def _info(self) -> sdcore.DatasetInfo:
        return sdcore.DatasetInfo({"label": sdcore.ClassLabel(num_classes=CLASSES)})

    def _generate_examples(self, data_path: Path, split: str) -> Iterator:
        yield 0, sdcore.Columns(label=np.arange(CLASSES).repeat(ROWS_A_CLASS))


class Endless(Backend):
    """Any number of rows in files that do not exist."""

    far_files = None

    def __init__(self, like: Backend, rows: int) -> None:
        self.build, self.features = like.build, like.features
        self.shard_starts = np.append(np.arange(0, rows, ROWS_A_FILE), rows)

    def take(self, indices: np.ndarray, columns: Sequence[str]) -> dict[str, np.ndarray]:
        return {"label": indices % CLASSES}


def classes(root: Path) -> Iterator[Row]:
    how = {"shard_size": ROWS_A_FILE * 8 * 10 // 9, "workers": 1, "cache_dir": root}
    by_class, shuffled = (sdcore.prepare(Labels, shuffle=seed, **how).address for seed in (None, 0))
    for work, address, shuffle in [
        ("a full shuffle", by_class, True),
        ('`"blocks"` on a cache sorted by class', by_class, "blocks"),
        ('`"blocks"` on a cache built with `--shuffle 0`', shuffled, "blocks"),
    ]:
        ds = sdcore.load(address, "train", cache_dir=root)
        with warnings.catch_warnings(action="ignore", category=DataWarning):
            counts = [len(np.unique(batch["label"])) for batch in ds.batches(BATCH, shuffle, drop_last=True)]
        files = len(ds._reader.backend.files)
        detail = f"the mean of an epoch; at least {min(counts)}; ImageNet's shape, in {files} files"
        yield Row(f"classes in a batch of {BATCH}, {work}", float(np.mean(counts)), None, detail, "classes")


def memory(root: Path) -> Row:
    many, few = (peak_private_mb([sys.executable, "-m", __name__, root, str(10**n)]) for n in (9, 6))
    detail = f"the whole process, resumed halfway; {few:.0f} MB for a million rows; no files behind them"
    return Row('memory of a rank that reads a billion rows in `"blocks"`', many, 200, detail, "MB", True)


if __name__ == "__main__":
    like, rows = sdcore.load("labels", "train", cache_dir=sys.argv[1])._reader.backend, int(sys.argv[2])
    batches = sdcore.StableDataset(Endless(like, rows)).batches(BATCH, "blocks")
    batches.load_state_dict(batches.state_dict() | {"position": rows // 2})
    assert sum(1 for _ in islice(batches, 1000)) == 1000
