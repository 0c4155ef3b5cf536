"""Locks on single bytes of one file, for all threads and processes of a node.

The system drops them when a process ends, and a fork inherits none. They take one descriptor however many
there are. But they belong to the whole process, so its threads are counted here, and closing any descriptor
of the file would drop them all, so it is opened once and never closed.
"""

import errno
import fcntl
import os
import threading
from collections import deque
from contextlib import suppress
from pathlib import Path

_ALONE = -1
_by_path: dict[Path, "Locks"] = {}


class Hold:
    """A lock that was granted. Any thread may release it, even from a finaliser."""

    def __init__(self, locks: "Locks", span: range) -> None:
        self._locks, self._span, self._pid = locks, span, os.getpid()

    def release(self) -> None:
        if self._pid == os.getpid():
            self._pid = 0
            self._locks.release(self._span)

    def __enter__(self) -> None:
        pass

    def __exit__(self, *error: object) -> None:
        self.release()


class Locks:
    """Nothing here waits for another process."""

    def __init__(self, path: Path) -> None:
        self._path, self.descriptor = path, -1
        self._forget()

    @staticmethod
    def of(path: Path) -> "Locks":
        return _by_path.setdefault(path.resolve(), Locks(path))

    def _forget(self) -> None:
        self._guard = threading.Lock()
        self._holders: dict[int, int] = {}
        self._released: deque[range] = deque()

    def open(self) -> None:
        """Make the file, also if someone has deleted it since."""
        with self._guard:
            with suppress(OSError):
                if os.path.samestat(os.fstat(self.descriptor), self._path.stat()):
                    return
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self.descriptor = os.open(self._path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o666)
            for byte, count in self._holders.items():
                self._lock(range(byte, byte + 1), alone=count == _ALONE)

    def take(self, span: range, *, alone: bool) -> Hold | None:
        try:
            with self._guard:
                counts = [self._holders.get(byte, 0) for byte in span]
                if (any(counts) if alone else _ALONE in counts) or not self._lock(span, alone=alone):
                    return None
                for byte, count in zip(span, counts, strict=True):
                    self._holders[byte] = _ALONE if alone else count + 1
                return Hold(self, span)
        finally:
            self._unlock_released()

    def _lock(self, span: range, *, alone: bool) -> bool:
        kind = fcntl.LOCK_EX if alone else fcntl.LOCK_SH
        try:
            fcntl.lockf(self.descriptor, kind | fcntl.LOCK_NB, len(span), span.start)
        except OSError as error:
            if error.errno in (errno.EAGAIN, errno.EACCES):
                return False
            raise
        return True

    def release(self, span: range) -> None:
        self._released.append(span)
        self._unlock_released()

    def _unlock_released(self) -> None:
        # A finaliser may run on the very thread that has the guard. Whoever has it comes here next.
        while self._released and self._guard.acquire(blocking=False):
            try:
                for byte in self._released.popleft() if self._released else ():
                    if (count := self._holders.pop(byte)) > 1:
                        self._holders[byte] = count - 1
                    else:
                        fcntl.lockf(self.descriptor, fcntl.LOCK_UN, 1, byte)
            finally:
                self._guard.release()


def _forget_all() -> None:
    for locks in _by_path.values():
        locks._forget()


os.register_at_fork(after_in_child=_forget_all)
