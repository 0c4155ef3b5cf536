"""Shows that a build is running, to other processes and other machines, without a lock."""

import json
import os
import socket
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil

from sdcore.store.splits import BUILDING, marker
from sdcore.writers.durable import write_whole

BEAT_SECONDS = 5
# Long enough for clock skew between nodes and for a network mount's cached attributes.
SILENCE_SECONDS = 300


def _heartbeat_file(build_folder: Path) -> Path:
    return marker(build_folder, BUILDING) / "heartbeat.json"


def _process_table() -> str:
    """Names the set of processes that this one can see: containers on one host share a name but not ids."""
    namespace = Path("/proc/self/ns/pid")
    return f"{socket.gethostname()}:{namespace.stat().st_ino if namespace.exists() else 0}"


class Heartbeat:
    def __init__(self, build_folder: Path) -> None:
        self._path = _heartbeat_file(build_folder)
        self._path.parent.mkdir(parents=True)
        write_whole(self._path, json.dumps({"host": _process_table(), "pid": os.getpid()}).encode())
        self._stopped = threading.Event()
        threading.Thread(target=self._beat, daemon=True).start()

    def _beat(self) -> None:
        while not self._stopped.wait(BEAT_SECONDS):
            with suppress(OSError):
                os.utime(self._path)

    def stop(self) -> None:
        self._stopped.set()
        self._path.unlink(missing_ok=True)


def is_running(build_folder: Path) -> bool:
    """In doubt, yes: the answer decides whether the folder may be deleted."""
    path = _heartbeat_file(build_folder)
    try:
        recent = time.time() - path.stat().st_mtime < SILENCE_SECONDS
        owner = json.loads(path.read_bytes())
        if owner["host"] != _process_table():
            return recent
        process = psutil.Process(owner["pid"])
        # A suspended job is silent but alive. A process younger than the last beat only reuses the id.
        return bool(
            process.status() != psutil.STATUS_ZOMBIE and process.create_time() <= path.stat().st_mtime + 2
        )
    except (FileNotFoundError, NotADirectoryError, psutil.NoSuchProcess, ValueError, KeyError, TypeError):
        return False
    except (OSError, psutil.AccessDenied):
        return True
