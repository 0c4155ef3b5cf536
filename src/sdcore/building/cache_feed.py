"""Rows from another variant, for `convert`."""

from collections.abc import Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sdcore.building.cutting import PartInput, SplitInProgress, part_limits
from sdcore.building.part import BATCH_BYTES
from sdcore.building.shaping import added, shape
from sdcore.building.shuffling import ShuffledFeed
from sdcore.events import Report
from sdcore.examples import Skipped
from sdcore.features.base import Reading
from sdcore.layouts import open_rows
from sdcore.options import StoreOptions
from sdcore.store.build import Build
from sdcore.store.manifest import Manifest


@dataclass(frozen=True)
class _RowRange:
    """With `as_stored`, the rows go over as Arrow data and nothing is decoded."""

    source: Build
    start: int
    stop: int
    as_stored: bool

    def __iter__(self) -> Iterator[tuple[Any, Any]]:
        if self.start == 0:
            yield from ((skipped.key, Skipped(skipped.reason)) for skipped in self.source.skipped_inputs())
        if self.as_stored:
            yield from (
                (None, batch) for batch in open_rows(self.source).record_batches(self.start, self.stop)
            )
        else:
            yield from self.examples()

    def examples(self) -> Iterator[tuple[str, Any]]:
        backend, reading = open_rows(self.source), Reading(self.source)
        step = int(min(max(BATCH_BYTES // self.source.manifest.bytes_per_row, 1), 1024))
        for first in range(self.start, self.stop, step):
            indices = np.arange(first, min(first + step, self.stop))
            taken = backend.take(indices, list(backend.features))
            for at, index in enumerate(indices.tolist()):
                yield (
                    f"row {index}",
                    {n: f.to_value(taken[n][at], reading) for n, f in backend.features.items()},
                )


class CacheFeed:
    """`options` are those of the variant that is being made."""

    code = ""

    def __init__(self, sources: Mapping[str, Build], options: StoreOptions) -> None:
        first = next(iter(sources.values()))
        self.name = str(first.manifest.address)
        self._sources = sources
        self._limit = options.limit
        own, to_apply = first.manifest.features, added(first.manifest, options)
        self.shuffle = to_apply.shuffle
        self.features, self.baking = shape(
            own, to_apply, lambda: next(_RowRange(first, 0, 1, False).examples())[1]
        )
        # A column of photos does not record its quality.
        same_quality = options.quality == first.manifest.options.quality
        self.unchanged = self.features.to_json() == own.to_json() and same_quality and not self.baking

    def expected_rows(self, split: str) -> int:
        return min(self._sources[split].manifest.num_rows, self._limit or 1 << 62)

    def changed_input(self, drafts: Sequence[Manifest]) -> None:
        """The files of a build never change."""

    def pieces(self, targets: Mapping[str, SplitInProgress]) -> Generator[PartInput]:
        for split, target in targets.items():
            source, total = self._sources[split], self.expected_rows(split)
            in_rows_only = {file.role for file in source.manifest.files}.isdisjoint({"staged", "frames"})
            as_stored = self.unchanged and in_rows_only
            row_bytes = source.manifest.bytes_per_row
            start = number = 0
            while start < total:
                rows, size = part_limits(target.job, number)
                # Copying is cheap, so only the bytes limit such a part.
                count = max(1, size // row_bytes if as_stored else min(rows, size // row_bytes))
                span = _RowRange(source, start, min(start + count, total), as_stored)
                yield PartInput(split, number, None if number in target.finished else span, count >= total)
                start, number = span.stop, number + 1


def conversion_feed(
    sources: Mapping[str, Build], options: StoreOptions, report: Report
) -> CacheFeed | ShuffledFeed:
    """Rows that change only their order are shuffled straight from their source."""
    feed = CacheFeed(sources, options)
    return ShuffledFeed(sources, options, report) if feed.unchanged and feed.shuffle is not None else feed
