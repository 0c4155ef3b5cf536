"""Shows that a build is running, to other processes and other machines, without a lock.

The sign is an empty file, `<build>.running-<machine>-<pid>`. Its name says everything, so it appears in one
step, before anything else of the build does.
"""

import os
import threading
from contextlib import suppress
from pathlib import Path

from sdcore.store.owners import is_alive, this_process
from sdcore.store.splits import marker

BEAT_SECONDS = 5
_RUNNING = ".running-"
_CREATE_ATTEMPTS = 20


class Heartbeat:
    def __init__(self, build_folder: Path) -> None:
        self._path = marker(build_folder, f"{_RUNNING}{this_process()}")
        self._stopped = threading.Event()
        self._create()
        threading.Thread(target=self._beat, daemon=True).start()

    def _create(self) -> None:
        # Until the file is there, another process may prune the empty folders above it.
        for attempts_left in reversed(range(_CREATE_ATTEMPTS)):
            try:
                self._path.parent.mkdir(parents=True, exist_ok=True)
                self._path.touch()
                return
            except (FileNotFoundError, FileExistsError):
                if not attempts_left:
                    raise

    def _beat(self) -> None:
        while not self._stopped.wait(BEAT_SECONDS):
            with suppress(OSError):
                os.utime(self._path)

    def stop(self) -> None:
        self._stopped.set()
        self._path.unlink(missing_ok=True)


def is_running(build_folder: Path) -> bool:
    """In doubt, yes: the answer decides whether the folder may be deleted."""
    signs = build_folder.parent.glob(f"{build_folder.name}{_RUNNING}*")
    return any(is_alive(sign.name.partition(_RUNNING)[2], sign) for sign in signs)
