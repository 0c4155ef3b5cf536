"""The path of rows from a backend to a job: gather, format, decode video, pipeline, transform."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from sdcore.draws import Draws
from sdcore.errors import UsageError
from sdcore.features.base import Column
from sdcore.features.scalar import Value
from sdcore.layouts.backend import Backend
from sdcore.loader.collation import Collation, holds_views
from sdcore.loader.formatting import Formatter, Request, Row
from sdcore.user_code import call, not_the_end

if TYPE_CHECKING:
    from sdcore.loader.pipeline import SeededPipeline

ROW_NUMBER = "sample_idx"


@dataclass(frozen=True, eq=False)
class Reader:
    backend: Backend
    # From each column's name in the view to its name in the cache.
    columns: Mapping[str, str]
    formatter: Formatter
    pipeline: SeededPipeline | None = None
    transform: Callable[[Row], Any] | None = None
    # Whether `gather` adds the column `ROW_NUMBER`.
    numbers_rows: bool = False

    def with_row_numbers(self) -> Reader:
        """Windows of frames have such a column already. In any other cache it would be the user's own."""
        if ROW_NUMBER in self.columns and not self.holds_windows:
            raise UsageError(
                f"with_index=True would replace the dataset's own column {ROW_NUMBER}",
                f'rename that first: ds.rename_column("{ROW_NUMBER}", ...)',
            )
        formatter = replace(self.formatter, features={**self.formatter.features, ROW_NUMBER: Value("int64")})
        return replace(self, formatter=formatter, numbers_rows=True)

    @property
    def holds_windows(self) -> bool:
        return {"video_idx", "frame_indices", ROW_NUMBER} <= self.backend.features.keys()

    @property
    def mixes(self) -> bool:
        """Whether steps on whole batches can run. A transform would have to come after them, on rows."""
        return not self.transform

    @cached_property
    def stored_names(self) -> list[str]:
        return list(self.columns.values())

    @cached_property
    def video_columns(self) -> list[str]:
        """As the cache names them. Their files are read only as rows are decoded, or by the job."""
        features = self.backend.features
        return [name for name in self.stored_names if features[name].video_storage]

    @cached_property
    def _renames(self) -> bool:
        return list(self.columns) != self.stored_names

    def _named(self, stored: dict[str, Any]) -> dict[str, Any]:
        return {name: stored[source] for name, source in self.columns.items()} if self._renames else stored

    def gather(self, indices: np.ndarray, draws: Draws) -> dict[str, Column]:
        backend = self.backend.drawing(draws)
        stored = self._named(backend.take(indices, self.stored_names))
        return {**stored, ROW_NUMBER: backend.row_numbers(indices)} if self.numbers_rows else stored

    def row(self, index: int, position: int, draws: Draws) -> Any:
        try:
            if self.pipeline or self.formatter.video_decode:
                return self.rows(Request(np.array([index]), np.array([position]), draws, batched=False))[0]
            cells = self.backend.drawing(draws).row(index, self.stored_names)
            row = self.formatter.row(self._named(cells) if self._renames else cells)
            return call(self.transform, row) if self.transform else row
        except IndexError as error:
            raise not_the_end(position, error) from error

    def rows(self, request: Request, stored: Mapping[str, Column] | None = None) -> list[Any]:
        if not len(request.indices):
            return []
        stored = self.gather(request.indices, request.draws) if stored is None else stored
        return self.begin_rows(request, stored)()

    def begin_rows(self, request: Request, cells: Mapping[str, Column]) -> Callable[[], list[Any]]:
        """`rows`, in the two parts of `begin_batch`."""
        pipeline, transform = self.pipeline, self.transform
        finish: Callable[[], list[Any]] = (
            pipeline.begin_rows(self.formatter, cells, request)[0]
            if pipeline
            else self.formatter.rows(cells, request).copy
        )
        return (lambda: [call(transform, row) for row in finish()]) if transform else finish

    def begin_batch(self, request: Request, cells: Mapping[str, Column]) -> Callable[[], Any]:
        """Do the part of a batch that is safe on any thread; the result finishes it on the job's own.

        A user's code runs in the second part, so it sees batches in order and need not be thread-safe.
        """
        formatter, pipeline, transform = self.formatter, self.pipeline, self.transform
        if not transform:
            batch = (
                pipeline.whole_batch(formatter, cells, request)
                if pipeline
                else formatter.batch(cells, request)
            )
            if batch is not None:
                return lambda: batch
        if pipeline:
            finish_rows, collation, must_wait = pipeline.begin_rows(formatter, cells, request, self.mixes)
        else:
            rows = formatter.rows(cells, request)
            finish_rows, collation, must_wait = lambda: rows, Collation(rows, formatter, cells, request), True

        def finish() -> Any:
            rows = finish_rows()
            if transform:
                # A transform may return anything, and the job may count on getting its PIL images back.
                batch = collation([call(transform, row) for row in rows], keep_pictures=True)
                if self.numbers_rows and isinstance(batch, dict) and not holds_views(batch):
                    batch |= formatter.batch({ROW_NUMBER: cells[ROW_NUMBER]}, request)
            elif odd := {key for row in rows for key in row.keys() ^ rows[0].keys()}:
                raise UsageError(
                    f"the pipeline gave {', '.join(sorted(map(repr, odd)))} to only some rows of a batch",
                    "give every row the same keys",
                )
            else:
                batch = collation(rows)
            return pipeline.mixed(batch, formatter, request) if pipeline and self.mixes else batch

        if must_wait or transform:
            return finish
        finished = finish()
        return lambda: finished
