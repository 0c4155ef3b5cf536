"""A build in a bucket or a slow folder, whose files are read from their copies in a scratch folder."""

import os
import shlex
import threading
import weakref
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from functools import cached_property, lru_cache
from pathlib import Path, PosixPath
from typing import Any, TypeVar

from sdcore.arguments import size_text
from sdcore.errors import CacheDamaged, SdError, library_error
from sdcore.features.base import StoredFile
from sdcore.store.address import Address
from sdcore.store.build import Build
from sdcore.store.files.hashing import WrongFile, sha256_of
from sdcore.store.manifest import ListedFile, Manifest
from sdcore.store.root import MANIFEST, Root, open_root
from sdcore.store.scratch.copies import Copies
from sdcore.store.scratch.download import Interrupted
from sdcore.store.scratch.folder import OVERHEAD, Need, NoRoom, copy_name, room_for
from sdcore.store.scratch.locks import Hold
from sdcore.store.scratch.waste import Waste

T = TypeVar("T")
# With more files, checking their sizes would take every rank many requests.
_MOST_CHECKED = 5_000


class HeldPath(PosixPath):
    """The path of a copy, which stays while this object is referenced."""


class StreamedBuild(Build):
    """Every file is hashed before its first use. It pickles as where it is, and where its copies go."""

    def __init__(self, root: Root, folder: Path, copies: Copies, manifest: Manifest | None = None) -> None:
        super().__init__(folder, False, manifest, root.files)
        self.copies, self._root = copies, root
        # By process: a fork must neither use nor close its parent's readers.
        self._readers: dict[int, tuple[threading.Lock, dict[Hashable, Any]]] = {}
        self._waste = Waste()

    def __reduce__(self) -> tuple[Any, ...]:
        return _reopened, (str(self._root.location), self._root.processed, self.folder, self.copies.arguments)

    def check_sizes(self) -> None:
        manifest = self.manifest
        if len(manifest.files) + manifest.num_rows * self.has_staged_files <= _MOST_CHECKED:
            super().check_sizes()

    @cached_property
    def has_staged_files(self) -> bool:
        return any(part.staged_bytes for part in self.manifest.parts)

    # Copies

    def _name(self, file: StoredFile) -> str:
        return copy_name(self._address, self.manifest.split, file)

    @cached_property
    def _address(self) -> Address:
        return self.manifest.address

    def hold(self, file: StoredFile, need: Need) -> Hold:
        with self.copies.explaining():
            return self.copies.folder.hold(self._name(file), need)

    def bring(self, file: StoredFile, need: Need) -> os.stat_result:
        """Have a checked copy of a file that the caller holds. For all but a reader, raises `NoRoom`."""
        name, copies = self._name(file), self.copies
        try:
            with copies.explaining():
                if status := copies.sound(name, file):
                    return status
                if need is Need.NOW and isinstance(file, ListedFile):
                    self._waste.note_fetch(file, self._address)
                return copies.fetch(name, file, lambda: self.files.chunks(self.folder / file.path), need)
        except WrongFile as error:
            raise self.damage(file.path, str(error)) from None
        except Interrupted as error:
            raise SdError(
                f"cannot read {self.where(file.path)} after {copies.timeout:g} seconds of trying: {error}",
                "check the server and the credentials; fetch_timeout= sets how long a job waits",
            ) from None
        except NoRoom as error:
            raise error if need < Need.NOW else self._no_room(file, error) from None

    def _no_room(self, file: StoredFile, error: NoRoom) -> SdError:
        if error.disk_is_full:
            return self.copies.full_disk()
        need = size_text(OVERHEAD + error.used + room_for(file.size))
        return SdError(
            f"there is no room for {self.where(file.path)} in {self.copies.scratch_dir}"
            + ", whose other files are all in use" * bool(error.used),
            f'give scratch_size="{need}" or more. A video stays while its `path` object is referenced',
        )

    def checked(self, file: StoredFile, *, hashed: bool = False) -> Path:
        path = HeldPath(self.copies.folder.path / self._name(file))
        release = weakref.finalize(path, self.hold(file, Need.NOW).release)
        try:
            self.bring(file, Need.NOW)
        except BaseException:
            # A traceback would keep the path.
            release()
            raise
        # The job may go on with only the text of this path.
        self.renew(file)
        return path

    def renew(self, file: StoredFile) -> None:
        self.copies.renew(self._name(file))

    @contextmanager
    def opened(
        self,
        file: ListedFile,
        rows: int,
        opener: Callable[[Path], T],
        kind: Hashable = None,
        most: int = 8192,
    ) -> Iterator[T]:
        """What `opener` makes of a file, to read so many rows. The `most` latest are kept for another time.

        The copy may be emptied afterwards, so nothing that is read may point into it.
        """
        self._waste.rows_read += rows
        with self.hold(file, Need.NOW):
            key = file.path, kind, self.bring(file, Need.NOW).st_ino
            guard, readers = self._readers.setdefault(os.getpid(), (threading.Lock(), {}))
            if (reader := readers.get(key)) is None:
                reader = opener(self.copies.folder.path / self._name(file))
            with guard:
                readers.pop(key, None)
                readers[key] = reader
                while len(readers) > min(most, self._most_copies):
                    del readers[next(iter(readers))]
            yield reader

    @cached_property
    def _most_copies(self) -> int:
        """About as many as the folder can have at once."""
        sizes = [file.size for file in self.manifest.files]
        return 8 + self.copies.size * len(sizes) // max(sum(sizes), 1)

    # Errors

    def damage(self, path: str, problem: str) -> CacheDamaged:
        command = shlex.join(["sd", "verify", str(self._address), *self._root_flags()])
        self.remedy = f"run `{command}`; with --repair --from ROOT it is mended from another copy"
        return super().damage(path, problem)

    def _may_be_purged(self) -> bool:
        if self.files.is_local:
            return super()._may_be_purged()
        try:
            # Not `exists`, which answers from a listing that may be days old.
            return not any(self.files.chunks(self.folder / MANIFEST))
        except FileNotFoundError:
            return True

    def _root_flags(self) -> list[str]:
        if self._root.processed != self._root.path / "processed":
            return ["--processed-cache-dir", str(self._root.processed)]
        return ["--cache-dir", str(self._root.location)]

    def failure(self, file: StoredFile, error: Exception) -> SdError:
        if sha256_of(path := self.checked(file)) == file.sha256:
            return library_error(error, f"reading {self.where(file.path)}, which matches its SHA-256")
        self.copies.folder.discard(path.name)
        return SdError(
            f"{path}, the copy of {self.where(file.path)}, changed after it was checked",
            "check that disk; the file is fetched anew when it is next read",
        )


@lru_cache(maxsize=16)
def _reopened(location: str, processed: Path, folder: Path, copies: tuple[Any, ...]) -> StreamedBuild:
    """Each video that a worker sends to its job carries its build, which must not be opened each time."""
    return StreamedBuild(open_root(location, None, processed), folder, Copies(*copies))
