"""One pass of a pipeline over one row, and the source of its random draws."""

import os
import random
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np

from sdcore.arrays import imported
from sdcore.errors import UsageError
from sdcore.features.rows import Followers
from sdcore.pipelines.core.counter import Counted

RANDOM_HINT = "leave it out of the file, and apply it in the job with ds.with_pipeline"


class RandomnessRefused(UsageError):
    """A step drew a random number where the result is to be stored."""


class Run:
    """All draws follow from `seed`, a tuple of integers; None is a fresh seed.

    `axes` tells, for the row's columns of media, which axis is which: "HWC", "CS" and so on.
    `followers` are its columns that move with a picture. `counted` replaces the seed's Mersenne Twister.
    """

    __slots__ = ("_random", "axes", "baking", "classes", "drew", "fill_scale", "followers", "seed")

    def __init__(
        self,
        seed: tuple[int, ...] | None,
        axes: Mapping[str, str] | None = None,
        baking: bool = False,
        followers: Followers | None = None,
        counted: Counted | None = None,
        fill_scale: int = 1,
    ) -> None:
        self.seed = seed
        self.axes = axes or {}
        self.baking = baking
        self.followers = followers or {}
        self._random: random.Random | Counted | None = counted
        # 255 while uint8 pixels stand in for the floats that the user gave a `fill` for.
        self.fill_scale = fill_scale
        # For a whole batch: how many each column of classes has.
        self.classes: Mapping[str, int] | None = None
        # Set it to False to learn whether any step is random. For a user's step, finding out takes time.
        self.drew: bool | None = None

    @property
    def random(self) -> random.Random | Counted:
        """For a few draws: it starts and draws several times faster than a NumPy generator."""
        if self._random is None:
            if self.baking:
                raise RandomnessRefused("it is random, so it cannot be baked", RANDOM_HINT)
            self._random = random.Random(None if self.seed is None else ",".join(map(str, self.seed)))
        if self.drew is False:
            self.drew = True
        return self._random

    @property
    def is_counted(self) -> bool:
        return isinstance(self._random, Counted)

    def between(self, low: float, high: float) -> float:
        # Of all its methods, Python promises only `random()` to give the same numbers in every release.
        return low if low == high else low + (high - low) * self.random.random()

    def up_to(self, highest: int) -> int:
        return int(self.random.random() * (highest + 1))

    def happens(self, chance: float) -> bool:
        return self.random.random() < chance


CURRENT: ContextVar[Run | None] = ContextVar("run", default=None)


def current_run() -> Run:
    return CURRENT.get() or Run(None)


def followers_in(results: Mapping[str, Any]) -> Followers:
    """Those of the dataset that runs the steps, or else those that the row knows."""
    run = CURRENT.get()
    return run.followers if run and run.followers else getattr(results, "followers", {})


def generator() -> np.random.Generator:
    """A generator for the step that is running. It depends on the seed, the epoch and the row alone."""
    return np.random.default_rng(current_run().random.getrandbits(128))


_globals_lock = threading.RLock()


def _renew_lock() -> None:
    global _globals_lock
    _globals_lock = threading.RLock()


# A worker may be forked while another thread holds the lock.
os.register_at_fork(after_in_child=_renew_lock)


@contextmanager
def own_global_generators(run: Run) -> Iterator[None]:
    """Seed the global generators of Python, NumPy and torch for a user's step, and put them back after it."""
    if run.seed is None and not run.baking:
        yield
        return
    # Without torch imported, no step draws from it.
    of_torch = imported("torch", "default_generator")
    with _globals_lock:
        before = _states(of_torch)
        if not run.baking:
            drew = run.drew
            seed, run.drew = run.random.getrandbits(64), drew
            random.seed(seed)
            np.random.seed([seed >> 32, seed & 0xFFFFFFFF])
            if of_torch:
                of_torch.manual_seed(seed)
        watched = _comparable(_states(of_torch)) if run.baking or run.drew is False else None
        try:
            yield
            if watched and watched != _comparable(_states(of_torch)):
                run.drew = True
                if run.baking:
                    raise RandomnessRefused("it draws random numbers, so it cannot be baked", RANDOM_HINT)
        finally:
            random.setstate(before[0])
            np.random.set_state(before[1])
            if of_torch:
                of_torch.set_state(before[2])


def _states(of_torch: Any) -> tuple[Any, Any, Any]:
    return random.getstate(), np.random.get_state(), of_torch and of_torch.get_state()


def _comparable(states: tuple[Any, Any, Any]) -> tuple[Any, ...]:
    python, numpy, torch = states
    return python, numpy[1].tobytes(), numpy[2:], None if torch is None else torch.numpy().tobytes()
