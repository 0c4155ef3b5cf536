"""A scratch folder: the copies that a node's jobs share, who needs which, and which go when it is full.

    sd-scratch/<name>+<config>+<variant>+<split>+<sha256>.<extension>    a checked copy
               <the same>.<n>.part                                       a fetch, at its full size
               locks                                                     also holds the bytes in use

Files come and go only under one lock. The count of bytes rises before a file comes and falls after it has
gone, so a kill can only leave it too high, and then the folder is counted anew.
"""

import errno
import hashlib
import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path, PurePosixPath
from typing import BinaryIO

from sdcore.errors import SdError
from sdcore.features.base import StoredFile
from sdcore.store.address import Address, name_key
from sdcore.store.scratch.locks import Hold, Locks

FOLDER = "sd-scratch"
_BLOCK, _DIRECTORY_ENTRY = 4096, 256
# The folder, the one above it and the lock file.
OVERHEAD = 3 * _BLOCK
DISK_FULL = (errno.ENOSPC, errno.EDQUOT)
_NAME = re.compile(r"([^+]+)\+([^+]*)\+([^+]+)\+([^+]+)\+[0-9a-f]{64}(?:\.\w+)?(\.\d+\.part)?")
_MAPPED = (".arrow", ".lance")
_ACCOUNTS = range(1)
_POLL_SECONDS = 0.001
# Each lock is meant to be refused for a moment only, but its holder may have been suspended.
_LOCK_SECONDS = 120


class Need(IntEnum):
    """How much a process needs a file. A fetch may push out only files that are needed less than its own."""

    LATER = 0
    SOON = 1
    NOW = 2


class NoRoom(Exception):
    """All that could go has gone."""

    def __init__(self, used: int, disk_is_full: bool) -> None:
        self.used, self.disk_is_full = used, disk_is_full


def room_for(size: int) -> int:
    """What a file takes of a disk."""
    return -(-size // _BLOCK) * _BLOCK + _DIRECTORY_ENTRY


def copy_name(address: Address, split: str, file: StoredFile) -> str:
    words = [_cut(word or "") for word in (address.name, address.config, address.variant, split)]
    suffix = PurePosixPath(file.path).suffix
    # A manifest or a row gave the hash, and may have put anything there.
    digest = file.sha256 if re.fullmatch("[0-9a-f]{64}", file.sha256) else "0" * 64
    return "+".join([*words, digest]) + (suffix if re.fullmatch(r"\.\w{1,9}", suffix, re.ASCII) else "")


def _cut(word: str) -> str:
    """Short enough that four fit a file's name."""
    return word.encode()[:40].decode(errors="ignore")


@dataclass(frozen=True)
class Entry:
    path: Path
    bytes: int
    # When it was last fetched or checked, in seconds since 1970.
    time: float
    # Name, config (or ""), variant and split, each cut to 40 bytes.
    words: tuple[str, ...]
    partial: bool

    @property
    def address(self) -> str:
        name, config, variant, _ = self.words
        return f"{name}:{config}@{variant}" if config else f"{name}@{variant}"

    @property
    def split(self) -> str:
        return self.words[3]

    def matches(self, address: Address) -> bool:
        """What an address leaves open matches everything."""
        pairs = zip((address.name, address.config, address.variant), self.words, strict=False)
        return all(not wanted or name_key(_cut(wanted)) == name_key(own) for wanted, own in pairs)


class ScratchFolder:
    def __init__(self, scratch_dir: Path) -> None:
        self.path = scratch_dir / FOLDER
        self._locks = Locks.of(self.path / "locks")
        # After a power cut the count may be anything.
        self._is_counted = False

    @classmethod
    def under(cls, scratch_dir: Path) -> "ScratchFolder | None":
        """The one that a job has made there."""
        folder = scratch_dir / FOLDER
        return cls(scratch_dir) if folder.is_dir() and not folder.is_symlink() else None

    def entries(self) -> list[Entry]:
        """Only what `sd` has put there."""
        entries = []
        with os.scandir(self.path) as listing:
            for file in listing:
                if (name := _NAME.fullmatch(file.name)) and file.is_file(follow_symlinks=False):
                    with suppress(FileNotFoundError):
                        size, when = file.stat().st_size, file.stat().st_mtime
                        entries.append(Entry(Path(file.path), size, when, name.groups()[:4], bool(name[5])))
        return entries

    def in_use(self, entry: Entry) -> bool:
        """Whether a running job reads it, fetches it or has fetched it ahead. This must write to `locks`."""
        self._locks.open()
        if hold := self._alone(entry.path.name, Need.LATER):
            hold.release()
        return not hold

    def remove(self, entry: Entry) -> bool:
        """False if it is in use."""
        with self._accounts():
            return self._evict(entry, Need.LATER)

    def prepare(self) -> None:
        """Fail now if the folder cannot be written to, or has no locks."""
        with self._accounts():
            pass

    # Needs

    def hold(self, name: str, need: Need) -> Hold:
        """The file need not be there yet."""
        if self._locks.descriptor < 0:
            self._locks.open()
        return self._waited_for(_bytes_of(name)[need : need + 1], alone=False)

    def try_to_own(self, part: str) -> Hold | None:
        """The right to write a part."""
        return self._alone(part, Need.NOW)

    def _alone(self, name: str, least: Need) -> Hold | None:
        """Granted if nobody needs the file that much or more. Then nobody can begin to."""
        return self._locks.take(_bytes_of(name)[least:], alone=True)

    def _waited_for(self, span: range, *, alone: bool) -> Hold:
        deadline = time.monotonic() + _LOCK_SECONDS
        while not (hold := self._locks.take(span, alone=alone)):
            if time.monotonic() > deadline:
                raise SdError(
                    f"another process has kept {self.path} locked for {_LOCK_SECONDS} seconds",
                    "resume or end the suspended job that uses it, or choose another scratch_dir",
                )
            time.sleep(_POLL_SECONDS)
        return hold

    # Files that come and go

    @contextmanager
    def writing(self, part: str, name: str, size: int, limit: int, need: Need) -> Iterator[BinaryIO]:
        """For the owner of `part`: a file with room for `size` bytes. Unless that fails it becomes `name`."""
        try:
            with self._reserved(part, size, limit, need) as file:
                yield file
            with self._accounts():
                if not (self.path / name).exists():
                    (self.path / part).rename(self.path / name)
        finally:
            self.discard(part)

    def discard(self, name: str) -> None:
        """Whoever has it open reads on."""
        if (self.path / name).exists():
            with self._accounts():
                self._unlink(self.path / name)

    def _reserved(self, part: str, size: int, limit: int, need: Need) -> BinaryIO:
        path, room, disk_is_full = self.path / part, room_for(size), False
        with self._accounts():
            self._unlink(path)
            while True:
                most = self._used - room if disk_is_full else limit - OVERHEAD - room
                if self._used > most or not self._is_counted:
                    self._make_room(most, need)
                if self._used > most:
                    raise NoRoom(self._used, disk_is_full)
                before, self._used = self._used, self._used + room
                try:
                    return _allocated(path, size)
                except OSError as error:
                    path.unlink(missing_ok=True)
                    self._used = before
                    if not (disk_is_full := error.errno in DISK_FULL):
                        raise

    def _make_room(self, most: int, need: Need) -> None:
        entries = sorted(self.entries(), key=lambda entry: (not entry.partial, entry.time))
        self._used, self._is_counted = sum(room_for(entry.bytes) for entry in entries), True
        # Counting many small files takes long, so room is made for many.
        spare = most // 32 if len(entries) > 256 and self._used > most else 0
        for least in list(Need)[: need + 1]:
            for entry in entries:
                if self._used <= most - (0 if least else spare) and not entry.partial:
                    break
                self._evict(entry, least)

    def _evict(self, entry: Entry, least: Need) -> bool:
        if not (hold := self._alone(entry.path.name, least)):
            return False
        with hold:
            self._unlink(entry.path, empty=entry.path.suffix in _MAPPED)
        return True

    def _unlink(self, path: Path, *, empty: bool = False) -> None:
        """An idle process may have a file mapped or open. Only one that is emptied gives its room back."""
        with suppress(FileNotFoundError):
            status = path.lstat()
            if empty and status.st_nlink == 1:
                with suppress(PermissionError):
                    os.close(os.open(path, os.O_WRONLY | os.O_TRUNC | os.O_NOFOLLOW))
            path.unlink()
            self._used -= room_for(status.st_size)

    @contextmanager
    def _accounts(self) -> Iterator[None]:
        self._locks.open()
        with self._waited_for(_ACCOUNTS, alone=True):
            # A lock file that is new says nothing of the folder.
            self._is_counted &= os.fstat(self._locks.descriptor).st_size > 0
            yield

    @property
    def _used(self) -> int:
        return int.from_bytes(os.pread(self._locks.descriptor, 8, 0), "little")

    @_used.setter
    def _used(self, size: int) -> None:
        os.pwrite(self._locks.descriptor, max(size, 0).to_bytes(8, "little"), 0)


def _bytes_of(name: str) -> range:
    """In the lock file, one for each `Need`. They lie far past its end."""
    first = 4 + 4 * int.from_bytes(hashlib.blake2b(name.encode(), digest_size=7).digest())
    return range(first, first + len(Need))


def _allocated(path: Path, size: int) -> BinaryIO:
    with path.open("xb") as file:
        file.truncate(size)
        # So that a full disk shows before the download. macOS has no such call.
        if size and hasattr(os, "posix_fallocate"):
            os.posix_fallocate(file.fileno(), 0, size)
    return path.open("r+b")
