"""Shows that a build is running, to other processes and other machines, without a lock.

The sign is an empty file, `<build>.running-<machine>-<pid>`. Its name says everything, so it appears in one
step, before anything else of the build does.
"""

import hashlib
import os
import re
import socket
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil

from sdcore.store.splits import marker

BEAT_SECONDS = 5
# Long enough for clock skew between nodes and for a network mount's cached attributes.
SILENCE_SECONDS = 300
_RUNNING = ".running-"
_OWNER = re.compile(r".*-(?P<machine>[0-9a-f]+)-(?P<pid>[0-9]{1,9})")
_CREATE_ATTEMPTS = 20


def _machine() -> str:
    """Names the set of processes that this one can see. Containers share a boot, and clones a host name."""
    facts = [socket.gethostname()]
    with suppress(OSError):
        facts.append(Path("/proc/sys/kernel/random/boot_id").read_text())
        facts.append(str(Path("/proc/self/ns/pid").stat().st_ino))
    return hashlib.sha256(os.fsencode(" ".join(facts))).hexdigest()[:12]


class Heartbeat:
    def __init__(self, build_folder: Path) -> None:
        self._path = marker(build_folder, f"{_RUNNING}{_machine()}-{os.getpid()}")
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
    return any(map(_is_alive, build_folder.parent.glob(f"{build_folder.name}{_RUNNING}*")))


def _is_alive(heartbeat: Path) -> bool:
    try:
        last_beat = heartbeat.stat().st_mtime
    except OSError as error:
        return not isinstance(error, FileNotFoundError)
    recent = time.time() - last_beat < SILENCE_SECONDS
    owner = _OWNER.fullmatch(heartbeat.name)
    if not owner or owner["machine"] != _machine():
        return recent
    pid = int(owner["pid"])
    try:
        process = psutil.Process(pid)
        # A suspended job is silent but alive. A process younger than the last beat only reuses the id.
        return process.status() != psutil.STATUS_ZOMBIE and (recent or process.create_time() <= last_beat + 2)
    except psutil.Error:
        # Many clusters hide the processes of other users, but a signal still tells whether one exists.
        return recent and _exists(pid)


def _exists(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError as error:
        return not isinstance(error, ProcessLookupError)
    return True
