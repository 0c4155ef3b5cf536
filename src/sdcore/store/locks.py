"""Locks that spare two processes the same work. Nothing relies on them: some mounts ignore `flock`."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sdcore.events import Notice, Report


@contextmanager
def locked(path: Path, report: Report, what: str) -> Iterator[None]:
    """Hold the lock at `path`, announcing any wait. The file stays: deleting it could admit two owners."""
    path.parent.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
    try:
        # A file system without locks answers with an error, and then the work goes ahead unlocked.
        with suppress(OSError):
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                report(Notice(f"waiting for another process that holds the lock on {what}"))
                fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
