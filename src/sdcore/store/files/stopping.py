"""Works on many files at once, and ends that promptly, even while a server keeps it waiting."""

import threading
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextvars import ContextVar, copy_context
from queue import SimpleQueue
from typing import TypeVar

from sdcore.errors import SdError

T = TypeVar("T")
Item = TypeVar("Item")
# In the threads of `in_parallel`: the event that tells them to stop.
STOP: ContextVar[threading.Event | None] = ContextVar("stop", default=None)
# For work in which threads mostly wait for a disk or a server.
WAITING_THREADS = 8
_POLL_SECONDS = 0.1
# Lets an upload tell a healthy server to drop its parts.
_GRACE_SECONDS = 1.5


def in_parallel(work: Callable[[Item], T], items: Iterable[Item], threads: int) -> Generator[tuple[Item, T]]:
    """Each item with its result, as they finish. Once this is closed, no `work` goes on."""
    running: dict[Future[T], Item] = {}
    ready: SimpleQueue[Future[T]] = SimpleQueue()
    stop = threading.Event()
    pool = ThreadPoolExecutor(threads, initializer=STOP.set, initargs=(stop,))

    def next_finished() -> tuple[Item, T]:
        return running.pop(future := ready.get()), future.result()

    try:
        # Few are queued at once: a cache can have millions of staged videos.
        for item in items:
            running[future := pool.submit(work, item)] = item
            future.add_done_callback(ready.put)
            if len(running) >= 4 * threads:
                yield next_finished()
        while running:
            yield next_finished()
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)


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
