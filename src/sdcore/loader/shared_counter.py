"""An integer that a job sets and its running DataLoader workers see."""

from multiprocessing.context import get_spawning_popen
from multiprocessing.sharedctypes import RawValue
from typing import Any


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
