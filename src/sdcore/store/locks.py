"""Locks that spare two processes the same work. Nothing relies on them: some mounts ignore `flock`."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from sdcore.events import Notice, Report


@contextmanager
def locked(path: Path, report: Report, what: str) -> Iterator[None]:
    """Hold the lock at `path`, announcing any wait. The file stays: deleting it could admit two owners."""
    with ExitStack() as stack:
        # On a read-only root, or a file system that has no locks, the work goes ahead unlocked.
        with suppress(OSError):
            descriptor = _open(path)
            stack.callback(os.close, descriptor)
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                report(Notice(f"waiting for another process that holds the lock on {what}"))
                fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


def is_held(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def _open(path: Path) -> int:
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        return os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
    except PermissionError:
        # Another user's lock file. NFS locks only what is open for writing; other file systems take this too.
        return os.open(path, os.O_RDONLY)
