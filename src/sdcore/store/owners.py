"""Whether the process that is writing something still lives, told without a lock and from any machine."""

import hashlib
import os
import re
import socket
import time
from contextlib import suppress
from pathlib import Path

import psutil

# Long enough for clock skew between nodes and for a network mount's cached attributes.
SILENCE_SECONDS = 300
_OWNER = re.compile(r"(?P<machine>[0-9a-f]+)-(?P<pid>[0-9]{1,9})")


def this_process() -> str:
    """`<machine>-<pid>`, for the name of a file that it keeps touching."""
    return f"{_machine()}-{os.getpid()}"


def is_alive(name: str, file: Path) -> bool:
    """`name` is what `this_process` gave the one that touches `file`. In doubt, yes."""
    try:
        last_beat = file.stat().st_mtime
    except OSError as error:
        return not isinstance(error, FileNotFoundError)
    return beats(name, last_beat)


def beats(name: str, last_beat: float) -> bool:
    """As `is_alive`, for a file that was last touched at that time."""
    recent = time.time() - last_beat < SILENCE_SECONDS
    owner = _OWNER.fullmatch(name)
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


def _machine() -> str:
    """Names the set of processes that this one can see. Containers share a boot, and clones a host name."""
    facts = [socket.gethostname()]
    with suppress(OSError):
        facts.append(Path("/proc/sys/kernel/random/boot_id").read_text())
        facts.append(str(Path("/proc/self/ns/pid").stat().st_ino))
    return hashlib.sha256(os.fsencode(" ".join(facts))).hexdigest()[:12]


def _exists(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError as error:
        return not isinstance(error, ProcessLookupError)
    return True
