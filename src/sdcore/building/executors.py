"""Where parts run. An executor takes tasks and returns futures; the engine decides what to run."""

import os
import signal
import threading
import time
import warnings
from collections.abc import Callable
from concurrent.futures import Future
from multiprocessing import resource_tracker
from typing import Any, Protocol

from sdcore.errors import SdError


class Executor(Protocol):
    @property
    def slots(self) -> int:
        """How many tasks run at once."""

    def submit(self, task: Callable[..., Any], *args: Any) -> Future[Any]: ...

    def explain(self, error: BaseException) -> BaseException:
        """What to raise for the exception of a failed future."""

    def close(self) -> None:
        """Stop every task and worker; nothing of them may write afterwards."""


class LocalPool:
    """Processes on this machine, started at the first task. They are spawned, as Lance cannot fork."""

    def __init__(self, workers: int | None) -> None:
        import loky

        self.slots = workers or loky.cpu_count()
        self._loky = loky
        self._pool: Any = None

    def submit(self, task: Callable[..., Any], *args: Any) -> Future[Any]:
        if self._pool is None:
            # loky replaces a worker that has grown, and says so.
            warnings.filterwarnings("ignore", "A worker stopped while some jobs were given")
            one_thread = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL")}
            self._pool = self._loky.ProcessPoolExecutor(
                self.slots, initializer=_die_with, initargs=(os.getpid(),), env=one_thread
            )
            resource_tracker.ensure_running()
        # Workers inherit the mask, so Ctrl-C reaches only this process, even while they start.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            future: Future[Any] = self._pool.submit(task, *args)
        except self._loky.BrokenProcessPool as error:
            raise self.explain(error) from error
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        return future

    def explain(self, error: BaseException) -> BaseException:
        if not isinstance(error, self._loky.BrokenProcessPool):
            return error
        return SdError(
            f"a worker process died: {str(error).strip().splitlines()[-1]}",
            "finished parts are kept, so run the command again; if memory ran out, lower --workers",
        )

    def close(self) -> None:
        if self._pool is not None:
            self._pool.shutdown(kill_workers=True)


def _die_with(parent: int) -> None:
    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.1)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
