"""One job's use of a scratch folder: it has each file fetched once on the node, and checked before use."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from sdcore.errors import SdError
from sdcore.features.base import StoredFile
from sdcore.store.files.hashing import sha256_of
from sdcore.store.scratch.download import Patience, Source, download, pause
from sdcore.store.scratch.folder import DISK_FULL, Need, NoRoom, ScratchFolder

_POLL_SECONDS = 0.005
_ROOM_POLL_SECONDS = 0.05


@dataclass(frozen=True)
class Copies:
    scratch_dir: Path
    size: int
    timeout: float
    # A copy's time is that of its last check. An earlier job's may have rotted, so it is checked again.
    opened: float = field(default_factory=time.time)

    def __reduce__(self) -> tuple[object, ...]:
        return Copies, (self.scratch_dir, self.size, self.timeout, self.opened)

    @cached_property
    def folder(self) -> ScratchFolder:
        return ScratchFolder(self.scratch_dir)

    @cached_property
    def _trusted_from(self) -> float:
        """Copies are not synced, so even for an old pickle none from before the machine started counts."""
        return max(self.opened, time.time() - time.monotonic())

    @cached_property
    def _undated(self) -> set[tuple[int, int]]:
        """Copies that were checked here, and whose time this user may not change."""
        return set()

    def sound(self, name: str, file: StoredFile) -> os.stat_result | None:
        """Of the copy, if there is one and it is right. The caller holds it."""
        path = self.folder.path / name
        try:
            status = path.stat()
            identity = status.st_ino, status.st_mtime_ns
            if status.st_size == file.size:
                if status.st_mtime >= self._trusted_from or identity in self._undated:
                    return status
                if sha256_of(path) == file.sha256:
                    try:
                        os.utime(path)
                    except PermissionError:
                        self._undated.add(identity)
                    return status
        except FileNotFoundError:
            return None
        self.folder.discard(name)
        return None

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
