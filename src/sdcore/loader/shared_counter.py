"""Numbers that a job and its running DataLoader workers both see.

Ranks that one process started inherit them too, and would move each other's epochs. So any process but a
worker takes a copy of its own, before it writes or starts workers.
"""

import os
import weakref
from multiprocessing.context import get_spawning_popen
from multiprocessing.sharedctypes import RawArray
from typing import Any

import numpy as np

from sdcore.arrays import imported


class _Shared:
    def __init__(self, kind: str, size: int) -> None:
        self._kind, self._cell, self._owner = kind, RawArray(kind, size), os.getpid()
        _alive[id(self)] = self

    def claim(self) -> None:
        if self._owner != os.getpid() and not _is_worker():
            self._cell, self._owner = RawArray(self._kind, self._cell[:]), os.getpid()

    def _travelling(self) -> dict[str, Any] | None:
        """Shared memory can travel only to a process that is being started. Any other pickle gets a copy."""
        if not get_spawning_popen():
            return None
        self.claim()
        return vars(self)


class SharedCounter(_Shared):
    def __init__(self, value: int = 0) -> None:
        super().__init__("q", 1)
        self._cell[0] = value

    @property
    def value(self) -> int:
        return int(self._cell[0])

    @value.setter
    def value(self, value: int) -> None:
        self.claim()
        self._cell[0] = value

    def __reduce__(self) -> tuple[Any, ...]:
        return SharedCounter, (self.value,), self._travelling()


class SharedBytes(_Shared):
    """Zeros at first, also in a pickle that does not start a process."""

    def __init__(self, size: int) -> None:
        super().__init__("B", size)

    @property
    def array(self) -> np.ndarray:
        self.claim()
        return np.frombuffer(self._cell, np.uint8)

    def __reduce__(self) -> tuple[Any, ...]:
        return SharedBytes, (len(self._cell),), self._travelling()


def _is_worker() -> bool:
    worker_info = imported("torch.utils.data", "get_worker_info")
    return bool(worker_info and worker_info())


def _claim_all() -> None:
    for reference in _alive.valuerefs():
        if shared := reference():
            shared.claim()


_alive: weakref.WeakValueDictionary[int, _Shared] = weakref.WeakValueDictionary()
os.register_at_fork(before=_claim_all)
