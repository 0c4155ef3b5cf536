"""Draws as a hash of a row's key and a count, so that one pass of NumPy makes those of a whole batch.

They are part of the released behaviour: saved runs must replay.
"""

from typing import Any

import numpy as np

from sdcore.splitmix import STRIDE, mixed


def uniforms(keys: np.ndarray, first: int, count: int) -> np.ndarray:
    """For each key, `count` of its numbers in [0, 1)."""
    return numbered(keys[:, None], np.arange(first + 1, first + 1 + count, dtype=np.uint64))


def numbered(keys: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """A key's first number has the count 1."""
    numbers: np.ndarray = (mixed(keys + counts * STRIDE) >> 11) * 2.0**-53
    return numbers


class Counted:
    """One row's draws, with the methods of `random.Random` that steps use."""

    __slots__ = ("_at", "_key", "_numbers")

    def __init__(self, key: int, numbers: list[float] | None = None, at: int = 0) -> None:
        self._key, self._numbers, self._at = key, numbers or [], at

    def random(self) -> float:
        at, self._at = self._at, self._at + 1
        if at >= len(self._numbers):
            self._numbers += uniforms(np.array([self._key], np.uint64), len(self._numbers), at + 64)[
                0
            ].tolist()
        return self._numbers[at]

    def getrandbits(self, count: int) -> int:
        return sum(int(self.random() * (1 << 32)) << at for at in range(0, count, 32)) & (1 << count) - 1

    def getstate(self) -> Any:
        return self._at

    def setstate(self, state: Any) -> None:
        self._at = state
