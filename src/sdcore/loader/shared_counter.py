"""Numbers that a job and its running DataLoader workers both see."""

from multiprocessing.context import get_spawning_popen
from multiprocessing.sharedctypes import RawArray, RawValue
from typing import Any

import numpy as np


class SharedCounter:
    def __init__(self, value: int = 0) -> None:
        self._cell = RawValue("q", value)

    @property
    def value(self) -> int:
        return int(self._cell.value)

    @value.setter
    def value(self, value: int) -> None:
        self._cell.value = value

    def __reduce__(self) -> tuple[Any, ...]:
        # Shared memory can travel only to a process that is being started. Any other pickle gets a copy.
        return SharedCounter, (self.value,), {"_cell": self._cell} if get_spawning_popen() else None


class SharedBytes:
    """Zeros at first, also in a pickle that does not start a process."""

    def __init__(self, size: int) -> None:
        self._cell = RawArray("B", size)

    @property
    def array(self) -> np.ndarray:
        return np.frombuffer(self._cell, np.uint8)

    def __reduce__(self) -> tuple[Any, ...]:
        return SharedBytes, (len(self._cell),), {"_cell": self._cell} if get_spawning_popen() else None
