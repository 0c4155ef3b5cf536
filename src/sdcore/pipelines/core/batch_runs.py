"""The runs of a pipeline over the rows of one batch."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from sdcore.draws import Draws
from sdcore.features.rows import Followers
from sdcore.pipelines.core.counter import Counted, numbered, uniforms
from sdcore.pipelines.core.randomness import Run
from sdcore.splitmix import key_of

# Enough for two views of a self-supervised recipe. A row that needs more makes them itself.
_AHEAD = 48


@dataclass
class Runs:
    seed: int | None
    draws: Draws
    indices: np.ndarray
    is_counted: bool
    axes: Mapping[str, str]
    followers: Followers
    fill_scale: int = 1

    def __len__(self) -> int:
        return len(self.indices)

    @cached_property
    def _keys(self) -> np.ndarray:
        own, visits = self.seed, self.draws.visits
        if own is None:
            return np.frombuffer(os.urandom(8 * len(self)), np.uint64)
        rows = self.indices.astype(np.uint64), np.array(visits, np.uint64) if visits else 0
        keys: np.ndarray = key_of((own, self.draws.seed or 0, self.draws.epoch, *rows))
        return keys

    @cached_property
    def _taken(self) -> np.ndarray:
        return np.zeros(len(self), np.uint64)

    @cached_property
    def each(self) -> list[Run]:
        # With counted draws, a run's seed only tells that there is one.
        seed = None if self.seed is None else (self.seed,)
        if self.is_counted:
            keys, numbers = self._keys.tolist(), uniforms(self._keys, 0, _AHEAD).tolist()
            return [
                self._run(seed, Counted(*own))
                for own in zip(keys, numbers, self._taken.tolist(), strict=True)
            ]
        return [
            self._run(seed and self.draws.of_pipeline(seed[0], index, nth), None)
            for nth, index in enumerate(self.indices.tolist())
        ]

    def together(self, classes: Mapping[str, int]) -> Run:
        """For the steps on the whole batch. Its first row decides its draws."""
        run = self._run(None if self.seed is None else (self.seed,), Counted(key_of([int(self._keys[0])])))
        run.classes = classes
        return run

    def _run(self, seed: Any, counted: Counted | None) -> Run:
        return Run(seed, self.axes, False, self.followers, counted, self.fill_scale)

    def draw(self, rows: np.ndarray) -> np.ndarray:
        """The next number of each of these rows. It must come before any use of `each`."""
        if not self.is_counted:
            return np.array([self.each[row].random.random() for row in rows.tolist()])
        self._taken[rows] += 1
        return numbered(self._keys[rows], self._taken[rows])


class RunsAtOnce:
    """Draws for some rows of a batch, as arrays, what the `Run` of each would draw."""

    def __init__(self, runs: Runs, rows: np.ndarray) -> None:
        self._runs, self._rows, self.fill_scale = runs, rows, runs.fill_scale

    def among(self, some: np.ndarray) -> "RunsAtOnce":
        return RunsAtOnce(self._runs, self._rows[some])

    def random(self) -> np.ndarray:
        return self._runs.draw(self._rows)

    def between(self, low: float, high: float) -> np.ndarray:
        return np.full(len(self._rows), low) if low == high else low + (high - low) * self.random()

    def up_to(self, highest: int | np.ndarray) -> np.ndarray:
        return (self.random() * (highest + 1)).astype(np.intp)

    def happens(self, chance: float) -> np.ndarray:
        return self.random() < chance
