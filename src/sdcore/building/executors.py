"""Where parts run. An executor takes tasks and returns futures; the engine decides what to run."""

import os
import re
import signal
import threading
import time
import warnings
from collections.abc import Callable
from concurrent.futures import Future
from multiprocessing import resource_tracker
from typing import Any, Protocol

from sdcore.errors import SdError

_CRASH = (
    "a library crashed, perhaps on one bad file; with --workers 1 and PYTHONFAULTHANDLER=1 it shows where"
)
_LIKELY_CAUSES = {
    "SIGKILL": "most likely memory ran out, on the machine or in the job's limit: lower --workers",
    "SIGTERM": "a scheduler or a user ended it",
    "SIGXCPU": "it passed its limit of CPU time (ulimit -t)",
    "SIGBUS": "a mapped file was cut short, or a disk or /dev/shm is full",
    "SIGILL": "a library needs instructions that this processor lacks",
    "EXIT": "the recipe or a step may have ended the process",
}


class Executor(Protocol):
    @property
    def slots(self) -> int:
        """How many tasks run at once."""

    def submit(self, task: Callable[..., Any], *args: Any) -> Future[Any]: ...

    def explain(self, error: BaseException, part: str) -> BaseException:
        """What to raise for the exception of a failed future. `part` names its task in a message."""

    def close(self) -> None:
        """Stop every task and worker; nothing of them may write afterwards."""


class LocalPool:
    """Processes on this machine, one more with each task up to `slots`. Spawned, as Lance cannot fork."""

    def __init__(self, workers: int | None) -> None:
        import loky

        self.slots = workers or loky.cpu_count()
        self._loky = loky
        self._pool: Any = None
        self._tasks = 0

    def submit(self, task: Callable[..., Any], *args: Any) -> Future[Any]:
        if self._pool is None:
            # loky replaces a worker that has grown, and says so.
            warnings.filterwarnings("ignore", "A worker stopped while some jobs were given")
            one_thread = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL")}
            self._pool = self._loky.ProcessPoolExecutor(
                self.slots, initializer=_die_with, initargs=(os.getpid(),), env=one_thread
            )
            resource_tracker.ensure_running()
        # loky starts all of its workers at once, and its public way to grow waits for the running tasks.
        self._tasks += 1
        self._pool._max_workers = min(self.slots, self._tasks)
        # Workers inherit the mask, so Ctrl-C reaches only this process, even while they start.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            future: Future[Any] = self._pool.submit(task, *args)
        except self._loky.BrokenProcessPool as error:
            raise self.explain(error, "a part") from error
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        return future

    def explain(self, error: BaseException, part: str) -> BaseException:
        if not isinstance(error, self._loky.BrokenProcessPool):
            return error
        # loky gives the exit status only as text, and fails every task at once: `part` may be innocent.
        if not (status := re.search(r"(SIG\w+|EXIT)\((-?\d+)\)", str(error))):
            cause = str(error.__cause__ or error).strip('"\n ').splitlines()[-1]
            return SdError(f"a worker process died: {cause}", "run the command again with --workers 1")
        how = f"it exited with status {status[2]}" if status[1] == "EXIT" else f"it got {status[1]}"
        return SdError(
            f"a worker process died while {part} was under way: {how}",
            f"{_LIKELY_CAUSES.get(status[1], _CRASH)}\nfinished parts are kept for the next run",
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
