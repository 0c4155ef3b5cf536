"""One finished build of a split: a folder that never changes, and its manifest."""

import errno
import hashlib
import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from sdcore.errors import CacheDamaged, SdError, library_error
from sdcore.features.base import StoredFile
from sdcore.store.manifest import ListedFile, Manifest, read_manifest
from sdcore.store.purged import purged
from sdcore.store.root import MANIFEST
from sdcore.store.side_files import SkippedInput, parse_skipped, parse_staged

# These say nothing about a file, and a repair would not mend them.
_OF_THE_PROCESS = (errno.EACCES, errno.EPERM, errno.EMFILE, errno.ENFILE, errno.ENOMEM)


def sha256_of(path: Path) -> str:
    with path.open("rb", buffering=0) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def file_problem(folder: Path, file: ListedFile | StoredFile, *, hashed: bool) -> str | None:
    """What is wrong with a file of a build, as the rest of a sentence about it, or None."""
    path = folder / file.path
    try:
        if (size := path.stat().st_size) != file.size:
            return f"has {size} bytes instead of {file.size}"
        if hashed and sha256_of(path) != file.sha256:
            return "does not match its SHA-256"
    except (FileNotFoundError, NotADirectoryError):
        return "is missing"
    except OSError as error:
        if error.errno in _OF_THE_PROCESS:
            raise
        return f"cannot be read: {error.strerror}"
    return None


class Build:
    """With `verify`, each file is hashed before its first use. It pickles as its folder."""

    def __init__(self, folder: Path, verify: bool = False, manifest: Manifest | None = None) -> None:
        self.folder = folder
        self.verify = verify
        try:
            self.manifest = manifest or read_manifest(folder / MANIFEST)
        except CacheDamaged:
            if gone := purged(folder):
                raise gone from None
            raise

    def __reduce__(self) -> tuple[Any, ...]:
        return Build, (self.folder, self.verify)

    def damage(self, path: str, problem: str) -> CacheDamaged:
        command = shlex.join(["sd", "verify", str(self.manifest.address)])
        return purged(self.folder) or CacheDamaged(
            f"{self.folder / path} {problem}", f"run `{command}`; with --repair it mends the cache"
        )

    def failure(self, file: ListedFile, error: Exception) -> SdError:
        """What it means that a library could not read a file. Only the hash can tell whose fault that is."""
        if problem := file_problem(self.folder, file, hashed=True):
            return self.damage(file.path, problem)
        return library_error(error, f"reading {self.folder / file.path}, which matches its SHA-256")

    def checked(self, file: ListedFile, *, hashed: bool = False) -> Path:
        """The path of a file that is about to be read."""
        if problem := file_problem(self.folder, file, hashed=hashed or self.verify):
            raise self.damage(file.path, problem)
        return self.folder / file.path

    def check_sizes(self) -> None:
        for file in self.manifest.files:
            if problem := file_problem(self.folder, file, hashed=False):
                raise self.damage(file.path, problem)

    def every_file(self) -> Iterator[ListedFile | StoredFile]:
        """Staged files included, where their list is intact."""
        for file in self.manifest.files:
            yield file
            if file.role == "staged":
                with suppress(CacheDamaged):
                    yield from self.staged_files(file)

    def staged_files(self, listing: ListedFile) -> list[StoredFile]:
        path = self.checked(listing, hashed=True)
        return parse_staged(path.read_bytes(), path)

    def skipped_inputs(self) -> Iterator[SkippedInput]:
        for listing in self.manifest.files_of("skipped"):
            yield from parse_skipped(self.checked(listing, hashed=True).read_bytes())
