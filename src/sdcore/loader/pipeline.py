"""Applies a pipeline to what a dataset reads."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

from sdcore.features.base import Column
from sdcore.loader.collation import Collation
from sdcore.loader.formatting import Formatter, Request, Row
from sdcore.loader.pipeline_images import ImageStages
from sdcore.loader.type_watch import TypeWatch
from sdcore.pipelines.core.compose import Compose, Steps, run_stages
from sdcore.pipelines.core.randomness import Run
from sdcore.pipelines.core.step import is_built_in, is_thread_safe

Stored = Mapping[str, Column]
_WATCHED = 8


class SeededPipeline:
    """Steps see rows as the dataset formats them. Draws depend on the seeds, epoch and index alone.

    With the seed None they are fresh at every read.
    """

    # The first few runs, which note whether they drew anything.
    _watched: tuple[Run, ...] = ()

    def __init__(self, steps: Steps, seed: int | None = 0) -> None:
        self.compose = Compose(steps)
        self.seed = None if seed is None else operator.index(seed)

    @property
    def has_seeded_draws(self) -> bool:
        """As far as the rows that this process has read show."""
        return self.seed is not None and any(run.drew for run in self._watched)

    @property
    def is_built_in(self) -> bool:
        return all(map(is_built_in, self.compose.stages))

    @cached_property
    def _types(self) -> TypeWatch:
        return TypeWatch()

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
        others = formatter.batch(_without(stored, images.columns), request)
        return dict.fromkeys(stored) | others | images.batch(stored, self._runs(formatter, request))

    def _runs(self, formatter: Formatter, request: Request) -> list[Run]:
        seed, draws = self.seed, request.draws
        runs = [
            Run(
                None if seed is None else draws.of_pipeline(seed, index, nth),
                formatter.axes,
                False,
                formatter.followers,
            )
            for nth, index in enumerate(request.indices.tolist())
        ]
        for run in runs[: max(_WATCHED - len(self._watched), 0)]:
            run.drew = False
            self._watched += (run,)
        return runs

    def _image_stages(self, formatter: Formatter, stored: Stored) -> ImageStages | None:
        self._types.look_at(self.compose, formatter, stored)
        return ImageStages.leading(self.compose.stages, formatter, stored) if self.compose.fuse else None


def _without(stored: Stored, columns: Sequence[str]) -> Stored:
    return {name: cells for name, cells in stored.items() if name not in columns}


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
    others = formatter.rows(_without(stored, images.columns), request)
    moved = images.rows(stored, runs)
    rows = [dict.fromkeys(stored) | row | values for row, values in zip(others, moved, strict=True)]
    return rows, compose.stages[images.count :]


# Its name in the pickles of the first release.
Piping = SeededPipeline
