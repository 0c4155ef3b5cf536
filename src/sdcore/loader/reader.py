"""The path of rows from a backend to a job: gather, format, decode video, pipeline, transform."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from sdcore.features.base import Column, stack
from sdcore.layouts.backend import Backend
from sdcore.loader.formatting import Formatter, Request, Row
from sdcore.user_code import call, not_the_end

if TYPE_CHECKING:
    from sdcore.loader.pipeline import Piping


@dataclass(frozen=True, eq=False)
class Reader:
    backend: Backend
    # From each column's name in the view to its name in the cache.
    columns: Mapping[str, str]
    formatter: Formatter
    piping: Piping | None = None
    transform: Callable[[Row], Any] | None = None

    @cached_property
    def stored_names(self) -> list[str]:
        return list(self.columns.values())

    @cached_property
    def _renames(self) -> bool:
        return list(self.columns) != self.stored_names

    def _named(self, stored: dict[str, Any]) -> dict[str, Any]:
        return {name: stored[source] for name, source in self.columns.items()} if self._renames else stored

    def gather(self, indices: np.ndarray, epoch: int) -> dict[str, Column]:
        return self._named(self.backend.at_epoch(epoch).take(indices, self.stored_names))

    def row(self, index: int, position: int, epoch: int) -> Any:
        try:
            if self.piping or self.formatter.video_decode:
                return self.rows(Request(np.array([index]), np.array([position]), epoch, batched=False))[0]
            cells = self.backend.at_epoch(epoch).row(index, self.stored_names)
            row = self.formatter.row(self._named(cells) if self._renames else cells)
            return call(self.transform, row) if self.transform else row
        except IndexError as error:
            raise not_the_end(position, error) from error

    def rows(self, request: Request, stored: Mapping[str, Column] | None = None) -> list[Any]:
        if not len(request.indices):
            return []
        stored = self.gather(request.indices, request.epoch) if stored is None else stored
        rows = (
            self.piping.rows(self.formatter, stored, request)
            if self.piping
            else self.formatter.rows(stored, request)
        )
        return [call(self.transform, row) for row in rows] if self.transform else rows

    def begin_batch(self, request: Request, cells: Mapping[str, Column]) -> Callable[[], Any]:
        """Do the part of a batch that is safe on any thread; the result finishes it on the job's own.

        A user's code runs in the second part, so it sees batches in order and need not be thread-safe.
        """
        if transform := self.transform:
            if self.piping:
                return lambda: stack(self.rows(request, cells))
            rows = self.formatter.rows(cells, request)
            return lambda: stack([call(transform, row) for row in rows])
        if self.piping:
            return self.piping.begin(self.formatter, cells, request)
        batch = self.formatter.batch(cells, request)
        return lambda: batch
