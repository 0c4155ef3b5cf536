"""Runs a part again when its worker is lost. Ray would do so without end if it was killed for memory."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

# A part that takes its worker down every time must fail the build in the end.
RETRIES = 3
_MEMORY_PAUSE_SECONDS = 1


class RetriedTask:
    """`future` has the outcome of the last run. `node_cores` tells how many cores fill a node."""

    def __init__(
        self, ray: Any, task: Any, arguments: tuple[Any, ...], node_cores: Callable[[], int]
    ) -> None:
        self.future: Future[Any] = Future()
        self._ray, self._task, self._arguments, self._node_cores = ray, task, arguments, node_cores
        self._runs, self._cores, self._cancelled = 0, 1, False
        self._starting = threading.Lock()
        self._start(more_memory=False)

    def cancel(self) -> None:
        with self._starting:
            self._cancelled = True
            self._ray.cancel(self._reference, force=True)

    def _start(self, more_memory: bool) -> None:
        try:
            with self._starting:
                if self._cancelled:
                    raise self._ray.exceptions.TaskCancelledError
                self._runs += 1
                if more_memory:
                    # Its neighbours may be what filled the node. Cores that it reserves keep them away.
                    whole = self._node_cores()
                    self._cores = whole if self._runs > RETRIES else min(4 * self._cores, whole)
                task = self._task.options(num_cpus=self._cores) if self._cores > 1 else self._task
                self._reference = task.remote(*self._arguments)
            self._reference.future().add_done_callback(self._ended)
        except Exception as error:
            self.future.set_exception(error)

    def _ended(self, run: Future[Any]) -> None:
        errors = self._ray.exceptions
        if (error := run.exception()) is None:
            self.future.set_result(run.result())
        elif isinstance(error, errors.RayTaskError) or self._cancelled or self._runs > RETRIES:
            self.future.set_exception(error)
        else:
            for_memory = isinstance(error, errors.OutOfMemoryError)
            # Not in this thread, which is Ray's own.
            again = threading.Timer(_MEMORY_PAUSE_SECONDS * for_memory, self._start, [for_memory])
            again.daemon = True
            again.start()
