"""One finished build of a split: a folder that never changes, and its manifest."""

import shlex
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from sdcore.errors import CacheDamaged, CachePurged, FormatTooNew, SdError, library_error
from sdcore.features.base import StoredFile
from sdcore.store.files.base import Files
from sdcore.store.files.disk import DISK
from sdcore.store.files.hashing import WrongFile, checked_chunks, file_problem
from sdcore.store.manifest import ListedFile, Manifest, read_manifest
from sdcore.store.root import MANIFEST, RETIRED, marker
from sdcore.store.side_files import SkippedInput, parse_skipped, parse_staged


class Build:
    """With `verify`, each file is hashed before its first use. It pickles as its folder."""

    # The hint of a `damage`, where the usual one would mislead.
    remedy: str | None = None

    def __init__(
        self, folder: Path, verify: bool = False, manifest: Manifest | None = None, files: Files = DISK
    ) -> None:
        self.folder = folder
        self.verify = verify
        self.files = files
        if manifest:
            self.manifest = manifest

    @cached_property
    def manifest(self) -> Manifest:
        try:
            return self.own_manifest()
        except CacheDamaged as error:
            raise self._purged() or error from None

    def own_manifest(self) -> Manifest:
        """The copy in the build's folder, as it is now."""
        return read_manifest(self.folder / MANIFEST, self.files)

    def __reduce__(self) -> tuple[Any, ...]:
        return Build, (self.folder, self.verify)

    def where(self, path: str) -> Path | str:
        return self.files.shown(self.folder / path)

    def damage(self, path: str, problem: str) -> CacheDamaged:
        if gone := self._purged():
            return gone
        command = shlex.join(["sd", "verify", str(self.manifest.address)])
        hint = self.remedy or f"run `{command}`; with --repair it mends the cache"
        return CacheDamaged(f"{self.where(path)} {problem}", hint)

    def failure(self, file: StoredFile, error: Exception) -> SdError:
        """What it means that a library could not read a file. Only the hash can tell whose fault that is."""
        if problem := self.problem(file, hashed=True):
            return self.damage(file.path, problem)
        return library_error(error, f"reading {self.where(file.path)}, which matches its SHA-256")

    def problem(self, file: StoredFile, *, hashed: bool) -> str | None:
        return file_problem(self.folder, file, self.files, hashed=hashed)

    def checked(self, file: StoredFile, *, hashed: bool = False) -> Path:
        """The path of a local file that is about to be read."""
        if problem := self.problem(file, hashed=hashed or self.verify):
            raise self.damage(file.path, problem)
        return self.folder / file.path

    def chunks(self, file: StoredFile) -> Iterator[bytes]:
        """A file's content. This raises, at the latest in place of ending, unless it is what `file` says."""
        try:
            yield from checked_chunks(self.folder, file, self.files)
        except WrongFile as error:
            raise self.damage(file.path, str(error)) from None

    def check_sizes(self) -> None:
        for file in self.manifest.files:
            if problem := self.problem(file, hashed=False):
                raise self.damage(file.path, problem)

    def every_file(self) -> Iterator[StoredFile]:
        """Staged files included, where their list is intact."""
        for file in self.manifest.files:
            yield file
            if file.role == "staged":
                with suppress(CacheDamaged):
                    yield from self.staged_files(file)

    def staged_files(self, listing: ListedFile) -> list[StoredFile]:
        return parse_staged(b"".join(self.chunks(listing)), self.where(listing.path))

    def skipped_inputs(self) -> Iterator[SkippedInput]:
        for listing in self.manifest.files_of("skipped"):
            yield from parse_skipped(b"".join(self.chunks(listing)), self.where(listing.path))

    def _may_be_purged(self) -> bool:
        folder = self.folder
        if not self.files.is_local or (folder / MANIFEST).exists():
            return False
        return not folder.exists() or marker(folder, RETIRED).exists()

    def _purged(self) -> CachePurged | None:
        """The error to raise if this build was purged under its reader, or a purge is deleting it now."""
        folder, split = self.folder, self.folder.parents[1]
        if not self._may_be_purged():
            return None
        try:
            live = read_manifest(split / MANIFEST, self.files)
        except (CacheDamaged, FormatTooNew):
            return CachePurged(
                f"the cache at {self.files.shown(split)} was purged or moved after it was opened",
                "prepare or pull it again, then open it again with sdcore.load",
            )
        if live.build == folder.name:
            return None
        shown = self.files.shown(folder)
        return CachePurged(
            f"{live.address} {live.split} was built again after it was opened, and {shown} was purged",
            "open the new build with sdcore.load",
        )
