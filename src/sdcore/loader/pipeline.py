"""Applies a pipeline to what a dataset reads."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from sdcore.features.base import Column
from sdcore.loader.collation import Collation
from sdcore.loader.formatting import Formatter, Request, Row
from sdcore.loader.pipeline_images import ImageStages
from sdcore.pipelines.core.compose import Compose, Steps, run_stages
from sdcore.pipelines.core.randomness import Run
from sdcore.pipelines.core.step import is_thread_safe

Stored = Mapping[str, Column]


class SeededPipeline:
    """Steps see rows as the dataset formats them. Draws depend on the seeds, epoch and index alone."""

    def __init__(self, steps: Steps, seed: int = 0) -> None:
        self.compose = Compose(steps)
        self.seed = operator.index(seed)

    def rows(self, formatter: Formatter, stored: Stored, request: Request) -> list[Row]:
        return self.begin_rows(formatter, stored, request)[0]()

    def begin_rows(
        self, formatter: Formatter, stored: Stored, request: Request
    ) -> tuple[Callable[[], list[Row]], Collation, bool]:
        """Do the work that any thread may do. Returns what gives the finished rows, and their collation.

        A user's step may keep state or use global generators, so it waits for the consumer's thread. The last
        result says whether there is such a step.
        """
        runs, images = self._runs(formatter, request), self._image_stages(formatter, stored)
        rows, stages = _start(images, self.compose, formatter, stored, request, runs)
        collation = Collation(rows, formatter, stored, request)
        early = next((n for n, stage in enumerate(stages) if not is_thread_safe(stage)), len(stages))
        if early:
            rows = [run_stages(stages[:early], row, run) for row, run in zip(rows, runs, strict=True)]

        def finish() -> list[Row]:
            return [run_stages(stages[early:], row, run) for row, run in zip(rows, runs, strict=True)]

        return finish, collation, early < len(stages)

    def whole_batch(self, formatter: Formatter, stored: Stored, request: Request) -> Row | None:
        """The batch, if the steps can be done without ever making rows."""
        if not self.compose.stages:
            return formatter.batch(stored, request)
        images = self._image_stages(formatter, stored)
        if not images or images.count < len(self.compose.stages):
            return None
        others = formatter.batch(_without(stored, images.column), request)
        pixels = images.batch(stored, self._runs(formatter, request))
        return dict.fromkeys(stored) | others | {images.column: pixels}

    def _runs(self, formatter: Formatter, request: Request) -> list[Run]:
        return [
            Run(request.draws.of_pipeline(self.seed, index), formatter.axes)
            for index in request.indices.tolist()
        ]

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


# Its name in the pickles of the first release.
Piping = SeededPipeline
