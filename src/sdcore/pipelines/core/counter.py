"""Draws as a hash of a row's key and a count, so that one pass of NumPy makes those of a whole batch.

The hash is SplitMix64's finaliser. It is part of the released behaviour: saved runs must replay.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

_ALL = (1 << 64) - 1
_STRIDE = 0x9E3779B97F4A7C15


def _mixed(bits: Any) -> Any:
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9 & _ALL
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB & _ALL
    return bits ^ bits >> 31


def key_of(parts: Iterable[Any], key: Any = 0) -> Any:
    """Each part is an integer, or an array of uint64 with one for each row."""
    for part in parts:
        key = _mixed(((key + _STRIDE & _ALL) ^ (part & _ALL)) * _STRIDE & _ALL)
    return key


def uniforms(keys: np.ndarray, first: int, count: int) -> np.ndarray:
    """For each key, `count` of its numbers in [0, 1)."""
    return numbered(keys[:, None], np.arange(first + 1, first + 1 + count, dtype=np.uint64))


def numbered(keys: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """A key's first number has the count 1."""
    numbers: np.ndarray = (_mixed(keys + counts * _STRIDE) >> 11) * 2.0**-53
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
