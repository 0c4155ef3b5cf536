"""One job's use of a scratch folder: it has each file fetched once on the node, and checked before use."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sdcore.errors import SdError
from sdcore.features.base import StoredFile
from sdcore.store.files.hashing import sha256_of
from sdcore.store.scratch.download import Patience, Source, download, pause
from sdcore.store.scratch.folder import DISK_FULL, Need, NoRoom, ScratchFolder

_POLL_SECONDS = 0.005
_ROOM_POLL_SECONDS = 0.05
# The time of a checked copy ends in these nanoseconds. Any write to it gives it others.
_MILLISECOND, _MARK = 1_000_000, 256_256


class Copies:
    """A copy's time is that of its last check or use. One from before `opened` may have rotted since."""

    def __init__(self, scratch_dir: Path, size: int, timeout: float, opened: float) -> None:
        self.scratch_dir, self.size, self.timeout = scratch_dir, size, timeout
        self.arguments = scratch_dir, size, timeout, opened
        self.folder = ScratchFolder(scratch_dir)
        # Copies are not synced, so even for an old pickle none from before the machine started counts.
        self._trusted_from = max(opened, time.time() - time.monotonic())
        # Checked here, but they belong to another user or lie where times are coarse.
        self._unstamped: set[tuple[int, int]] = set()

    def sound(self, name: str, file: StoredFile) -> os.stat_result | None:
        """Of the copy, if there is one and it is right. The caller holds it."""
        path = self.folder.path / name
        try:
            status = path.stat()
            if status.st_size == file.size and self._is_checked(status):
                return status
            if status.st_size == file.size and sha256_of(path) == file.sha256:
                _stamp(path)
                if not self._is_checked(status := path.stat()):
                    self._unstamped.add((status.st_ino, status.st_mtime_ns))
                return status
        except FileNotFoundError:
            return None
        self.folder.discard(name)
        return None

    def _is_checked(self, status: os.stat_result) -> bool:
        is_recent = self._trusted_from <= status.st_mtime <= time.time() + 1
        is_stamped = is_recent and status.st_mtime_ns % _MILLISECOND == _MARK
        return is_stamped or (status.st_ino, status.st_mtime_ns) in self._unstamped

    def renew(self, name: str) -> None:
        """Make a checked copy the last to go."""
        with suppress(FileNotFoundError):
            if self._is_checked((path := self.folder.path / name).stat()):
                _stamp(path)

    def fetch(self, name: str, file: StoredFile, source: Source, need: Need) -> os.stat_result:
        """Or wait for whoever is fetching it. Only a reader waits for room. The caller holds the copy."""
        patience, slot, began = Patience(self.timeout), 0, time.time()
        while not (status := self.sound(name, file)):
            part = f"{name}.{slot}.part"
            if not (hold := self.folder.try_to_own(part)):
                with suppress(FileNotFoundError):
                    began = max(began, (self.folder.path / part).stat().st_mtime)
                if time.time() - began > 2 * patience.silence:
                    # Its owner may be suspended.
                    slot, began = slot + 1, time.time()
                pause(_POLL_SECONDS)
                continue
            try:
                with hold:
                    if not (self.folder.path / name).exists():
                        with self.folder.writing(part, name, file.size, self.size, need) as out:
                            download(source, file, out, patience)
                            _stamp(self.folder.path / part)
            except NoRoom as error:
                if need < Need.NOW or patience.left <= 0 or not error.used:
                    raise
                pause(_ROOM_POLL_SECONDS)
        return status

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """Around all that touches the folder."""
        try:
            yield
        except OSError as error:
            if error.errno in DISK_FULL:
                raise self.full_disk() from None
            raise SdError(
                f"cannot use the scratch folder {self.scratch_dir}: {error.strerror}",
                "give a scratch_dir on the node's own disk. Users who share one need a group and umask 002",
            ) from error

    def full_disk(self) -> SdError:
        return SdError(
            f"the disk of the scratch folder {self.scratch_dir} is full",
            "free some of it, or give a scratch_dir on another",
        )


def _stamp(path: Path) -> None:
    now = (time.time_ns() // _MILLISECOND + 1) * _MILLISECOND + _MARK
    with suppress(PermissionError):
        os.utime(path, ns=(now, now))
