"""Lets one thread at a time loop over small pictures.

OpenCV gives up the GIL for each call. Where calls last microseconds, two threads spend more time handing it
back and forth than working, and together are half as fast as one.
"""

import os
import threading
from contextlib import AbstractContextManager, nullcontext
from typing import Any

# From about this many values on, a picture's calls are long enough to overlap.
_OVERLAPS = 1 << 14
_lock = threading.RLock()


def in_turn(values: int | None) -> AbstractContextManager[Any]:
    """For pictures of so many values, if that is known. Nothing inside may wait for another thread."""
    return _lock if values and values < _OVERLAPS else nullcontext()


def _renew_lock() -> None:
    global _lock
    _lock = threading.RLock()


# A worker may be forked while another thread holds the lock.
os.register_at_fork(after_in_child=_renew_lock)
