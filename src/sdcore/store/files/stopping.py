"""Ends a copy promptly, even while a server keeps it waiting."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextvars import ContextVar, copy_context
from typing import TypeVar

from sdcore.errors import SdError

T = TypeVar("T")
# In the threads of a copy: the event that tells them to stop.
STOP: ContextVar[threading.Event | None] = ContextVar("stop", default=None)
_POLL_SECONDS = 0.1
# Lets an upload tell a healthy server to drop its parts.
_GRACE_SECONDS = 1.5


def check_stopped() -> None:
    if (stop := STOP.get()) and stop.is_set():
        raise SdError("the copy was stopped")


def stoppably(request: Callable[[], T]) -> T:
    """Make a request that no signal can interrupt, in a thread that a signal or a stop leaves behind.

    So the request may end later, or never, and it must not write to a disk.
    """
    answer: Future[T] = Future()

    def ask() -> None:
        try:
            answer.set_result(request())
        except BaseException as error:
            answer.set_exception(error)

    check_stopped()
    threading.Thread(target=copy_context().run, args=(ask,), daemon=True).start()
    try:
        while not wait([answer], _POLL_SECONDS).done:
            check_stopped()
    except BaseException:
        wait([answer], _GRACE_SECONDS)
        raise
    return answer.result()
