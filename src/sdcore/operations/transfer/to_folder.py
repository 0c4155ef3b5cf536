"""Copies a build into a root. The copy is a build like any other: a folder of its own, manifest last."""

import ctypes
import os
import shutil
import sys
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

from sdcore.building.commit import delete_build, seal_build
from sdcore.building.states import build_state
from sdcore.building.workspace import Workspace
from sdcore.events import Report
from sdcore.layouts.writer import SCRATCH
from sdcore.operations.transfer.cargo import Cargo, File, Moved
from sdcore.store.build import Build, file_problem
from sdcore.store.durable import sync
from sdcore.store.manifest import ListedFile, Manifest
from sdcore.store.splits import BUILDING, SplitFolder, marker

# Files are taken over by their hashes, so any copy can use what any other has left.
_PLAN = "copy"
# Thousands of small files are flushed many times faster all at once, which only Linux can do.
_SYNCED_TOGETHER_BYTES = 1 << 20 if sys.platform == "linux" else 0
_MANY_FILES = 256


class Landing(Workspace):
    """Where a build resumes by whole parts, this resumes by single files."""

    def __init__(self, split: SplitFolder) -> None:
        super().__init__(split, _PLAN)
        self.moved = Moved()
        self._made: set[str] = set()
        self._worth_keeping = False

    def __exit__(self, *exception: object) -> None:
        if self._worth_keeping and marker(self.folder, BUILDING).exists():
            self._heartbeat.stop()
        else:
            super().__exit__(*exception)

    def fill(self, manifest: Manifest, cargo: Cargo, threads: int | None, report: Report) -> Build:
        """Gather the files of `manifest`, fetching those that no build here has, and seal the build."""
        shutil.rmtree(self.folder / SCRATCH)
        donors = [*self.split.unmarked_builds(), *reversed(self._earlier_copies())]

        unsynced: list[str] = []

        def read(listing: ListedFile) -> bytes:
            donor = next((d for d in donors if not file_problem(d, listing, hashed=True)), None)
            # Another process may delete a dead copy at any time.
            with suppress(FileNotFoundError):
                if donor:
                    return (donor / listing.path).read_bytes()
            return cargo.read(listing)

        def obtain(file: File) -> bool:
            kept = any(self._link(donor, file) for donor in donors)
            if not kept:
                if donors:
                    # A donor's file that failed its hash may still be linked here.
                    (self.folder / file.path).unlink(missing_ok=True)
                self._fetch(cargo, file)
            if file.size >= _SYNCED_TOGETHER_BYTES:
                sync(self.folder / file.path)
            else:
                unsynced.append(file.path)
            return not kept

        files = cargo.files(manifest, read)
        with closing(cargo.in_parallel(obtain, files, threads, report, "copying")) as results:
            for file, copied in results:
                self.moved.count(file, copied)
        _sync_all(self.folder, unsynced)
        build = Build(self.folder, manifest=replace(manifest, build=self.folder.name))
        seal_build(build)
        self._delete_dead_copies()
        return build

    def abandon(self) -> None:
        self._worth_keeping = False

    def _fetch(self, cargo: Cargo, file: File) -> None:
        path = self.folder / file.path
        if (folder := file.path.rpartition("/")[0]) not in self._made:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._made.add(folder)
        try:
            with path.open("xb") as output:
                output.writelines(cargo.chunks(file))
        except BaseException:
            path.unlink(missing_ok=True)
            raise
        self._worth_keeping = True

    def _earlier_copies(self) -> list[Path]:
        found = []
        for folder in self.split.build_folders():
            with suppress(FileNotFoundError, PermissionError):
                if (
                    folder != self.folder
                    and (marker(folder, BUILDING) / "plan").read_bytes() == _PLAN.encode()
                ):
                    found.append(folder)
        return found

    def _delete_dead_copies(self) -> None:
        self._worth_keeping = True
        for folder in self._earlier_copies():
            with suppress(OSError):
                if build_state(self.split, folder) == "unfinished":
                    delete_build(folder)


def _sync_all(folder: Path, paths: list[str]) -> None:
    # Flushing the whole file system also waits for what other programs wrote, so a few files go one by one.
    if len(paths) < _MANY_FILES:
        for path in paths:
            sync(folder / path)
        return
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        if ctypes.CDLL(None, use_errno=True).syncfs(descriptor):
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), str(folder))
    finally:
        os.close(descriptor)
