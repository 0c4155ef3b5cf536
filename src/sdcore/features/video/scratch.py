"""Gives inline video bytes a path, for tools that read only files.

On Linux the file has no name in any folder and is reached through /proc, so even a killed job leaves nothing.
"""

import fcntl
import itertools
import os
import resource
import tempfile
import weakref
from collections import deque
from contextlib import suppress
from pathlib import Path, PosixPath

# `str(ds[0]["video"].path)` drops the last reference before the file is opened, so recent files are kept.
_KEPT_FILES, _KEPT_BYTES = 32, 256 << 20
_recent: deque["ScratchPath"] = deque(maxlen=_KEPT_FILES)
_turns = itertools.count()


class _Owner:
    """A file lasts as long as this object."""


class ScratchPath(PosixPath):
    """The path of a temporary file that goes when the path is no longer referenced."""

    keeper: _Owner
    size: int
    pid: int


def scratch_path(data: bytes | memoryview, suffix: str) -> ScratchPath:
    owner, pid = _Owner(), os.getpid()
    if Path(f"/proc/{pid}/fd").is_dir():
        with tempfile.TemporaryFile() as file:
            file.write(data)
            descriptor = fcntl.fcntl(file, fcntl.F_DUPFD_CLOEXEC, _unused_descriptor())
        path = ScratchPath(f"/proc/{pid}/fd/{descriptor}")
        weakref.finalize(owner, os.close, descriptor)
    else:
        with tempfile.NamedTemporaryFile(prefix="sd-", suffix=suffix, delete=False) as named:
            path = ScratchPath(named.name)
            weakref.finalize(owner, _remove, named.name, pid)
            named.write(data)
    path.keeper, path.size, path.pid = owner, len(data), pid
    _recent.append(path)
    with suppress(IndexError):
        while len(_recent) > 1 and sum(kept.size for kept in list(_recent)) > _KEPT_BYTES:
            _recent.popleft()
    return path


def _unused_descriptor() -> int:
    """Numbers are taken in turn, so that a path that has expired fails instead of naming the next video."""
    limit = min(resource.getrlimit(resource.RLIMIT_NOFILE)[0], 1 << 16)
    return limit // 4 + next(_turns) % (limit // 2)


def _remove(name: str, creator: int) -> None:
    if os.getpid() == creator:
        Path(name).unlink(missing_ok=True)
