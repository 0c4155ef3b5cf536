"""What every writer is given, and how it describes what it wrote."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from sdcore.events import Progress, Report
from sdcore.features.base import Reading
from sdcore.layouts import open_rows
from sdcore.recipes.own.exported.description import Shard
from sdcore.recipes.own.exported.table import Table
from sdcore.store.build import Build
from sdcore.store.files.hashing import sha256_of

BATCH_BYTES = 8 << 20
_BATCH_ROWS = 1024


@dataclass(frozen=True)
class Job:
    """One split on its way into `folder`. `tallies` are those of all exported splits together."""

    build: Build
    table: Table
    tallies: dict[str, Any]
    folder: Path
    shard_size: int
    report: Report

    @property
    def split(self) -> str:
        return split_word(self.build.manifest.split)

    def rows(self) -> Iterator[dict[str, Any]]:
        backend, reading = open_rows(self.build), Reading(self.build)
        features, total = backend.features, len(backend)
        step = min(backend.rows_within(BATCH_BYTES, list(features)), _BATCH_ROWS)
        for first in range(0, total, step):
            count = min(step, total - first)
            taken = backend.take(np.arange(first, first + count), list(features))
            for at in range(count):
                yield {name: feature.to_value(taken[name][at], reading) for name, feature in features.items()}
            self.report(Progress(f"exporting {self.build.manifest.split}", first + count, total, "rows"))

    def shard(self, path: Path, rows: int) -> Shard:
        return Shard(path.relative_to(self.folder).as_posix(), rows, path.stat().st_size, sha256_of(path))


Writer = Callable[[Job], list[Shard]]


def split_word(split: str) -> str:
    """A split's name as `datasets` allows it."""
    if split == "all":
        return "all_rows"
    return split if re.fullmatch(r"\w+(\.\w+)*", split) else re.sub(r"\W", "_", split)
