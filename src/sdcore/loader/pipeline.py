"""Applies a pipeline to what a dataset reads."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from sdcore.errors import UsageError
from sdcore.features.base import Column, stack
from sdcore.loader.formatting import Formatter, Request, Row
from sdcore.loader.pipeline_images import ImageStages
from sdcore.pipelines.core.arrays import as_array, is_tensor, like
from sdcore.pipelines.core.axes import column_layouts
from sdcore.pipelines.core.compose import Compose, Steps, run_stages
from sdcore.pipelines.core.randomness import Run
from sdcore.pipelines.core.step import is_thread_safe
from sdcore.pipelines.images.pictures import is_picture

Stored = Mapping[str, Column]


class Piping:
    """Steps see rows as the dataset formats them. Draws depend on the seeds, epoch and index alone."""

    def __init__(self, steps: Steps, seed: int = 0) -> None:
        self.compose = Compose(steps)
        self.seed = operator.index(seed)

    def rows(self, formatter: Formatter, stored: Stored, request: Request) -> list[Row]:
        runs = self._runs(formatter, request)
        rows, stages = _start(
            self._image_stages(formatter, stored), self.compose, formatter, stored, request, runs
        )
        return [run_stages(stages, row, run) for row, run in zip(rows, runs, strict=True)]

    def begin(self, formatter: Formatter, stored: Stored, request: Request) -> Callable[[], Row]:
        """Do the work that any thread may do, and return what the consumer calls to get the batch.

        A user's step may keep state or use global generators, so it waits for the consumer's thread.
        """
        runs, images = self._runs(formatter, request), self._image_stages(formatter, stored)
        if not runs or not self.compose.stages:
            batch = formatter.batch(stored, request)
        elif images and images.count == len(self.compose.stages):
            others = formatter.batch(_without(stored, images.column), request)
            batch = dict.fromkeys(stored) | others | {images.column: images.batch(stored, runs)}
        else:
            rows, stages = _start(images, self.compose, formatter, stored, request, runs)
            originals = [{k: v for k, v in row.items() if isinstance(v, int | float | list)} for row in rows]
            early = next((n for n, stage in enumerate(stages) if not is_thread_safe(stage)), len(stages))
            rows = [run_stages(stages[:early], row, run) for row, run in zip(rows, runs, strict=True)]

            def finish() -> Row:
                done = [run_stages(stages[early:], row, run) for row, run in zip(rows, runs, strict=True)]
                return _collate(done, originals, formatter, stored, request)

            if early < len(stages):
                return finish
            batch = finish()
        return lambda: batch

    def _runs(self, formatter: Formatter, request: Request) -> list[Run]:
        layouts = column_layouts(formatter.features, formatter.reading.format, formatter.video_decode)
        seeds = self.seed, request.seed, request.epoch
        return [Run((*seeds, index), layouts) for index in request.indices.tolist()]

    def _image_stages(self, formatter: Formatter, stored: Stored) -> ImageStages | None:
        return ImageStages.leading(self.compose.stages, formatter, stored) if self.compose.fuse else None


def _without(stored: Stored, column: str) -> Stored:
    return {name: cells for name, cells in stored.items() if name != column}


def _start(
    images: ImageStages | None,
    compose: Compose,
    formatter: Formatter,
    stored: Stored,
    request: Request,
    runs: list[Run],
) -> tuple[list[Row], Sequence[Any]]:
    """The formatted rows, and the stages that decoding has not already done."""
    if images is None or not runs:
        return formatter.rows(stored, request), compose.stages
    others = formatter.rows(_without(stored, images.column), request)
    values = images.rows(stored, runs)
    rows = [
        dict.fromkeys(stored) | row | {images.column: value}
        for row, value in zip(others, values, strict=True)
    ]
    return rows, compose.stages[images.count :]


def _collate(
    rows: list[Row], originals: list[Row], formatter: Formatter, stored: Stored, request: Request
) -> Row:
    for row in rows:
        if row.keys() != rows[0].keys():
            odd = ", ".join(sorted(map(repr, row.keys() ^ rows[0].keys())))
            raise UsageError(
                f"the pipeline gave {odd} to only some rows of a batch", "give every row the same keys"
            )
    batch: Row = {}
    for key in rows[0]:
        values = [row[key] for row in rows]
        feature = formatter.features.get(key)
        if key in stored and all(
            key in old and old[key] is v for old, v in zip(originals, values, strict=True)
        ):
            # Python's numbers have forgotten the column's type.
            batch |= formatter.batch({key: stored[key]}, request)
        elif feature and feature.kind in ("Series", "Audio") and all(getattr(v, "ndim", 0) for v in values):
            batch[key] = _padded(values)
            batch[f"{key}_length"] = like(values[0], np.array([value.shape[-1] for value in values]))
        else:
            batch[key] = stack([np.asarray(value) if is_picture(value) else value for value in values])
    return batch


def _padded(values: list[Any]) -> Any:
    first = values[0]
    if any(value.shape[:-1] != first.shape[:-1] or is_tensor(value) != is_tensor(first) for value in values):
        return values
    arrays = [as_array(value) for value in values]
    longest = max(array.shape[-1] for array in arrays)
    batch = np.zeros((len(arrays), *first.shape[:-1], longest), np.result_type(*{a.dtype for a in arrays}))
    for row, array in zip(batch, arrays, strict=True):
        row[..., : array.shape[-1]] = array
    return like(first, batch)
