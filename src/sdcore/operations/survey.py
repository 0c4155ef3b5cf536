"""What lies under a root and how large it is: the facts behind `inspect` and `purge`."""

import re
from collections.abc import Hashable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from sdcore.building.commit import own_entries
from sdcore.building.states import BuildState, build_state
from sdcore.errors import FormatTooNew
from sdcore.store.build import Build
from sdcore.store.files.base import Files
from sdcore.store.root import BUILDING, BUILDS, RETIRED, Root, marker
from sdcore.store.splits import SplitFolder, is_build_id

NO_PERMISSION = "this user may not read it"


class SizeCounter:
    """Adds up file sizes. A file counts once, for whoever asks first, however many hard links it has."""

    def __init__(self, files: Files) -> None:
        self._files = files
        self._seen: set[Hashable] = set()

    def count(self, paths: Iterable[Path]) -> int:
        sizes = {
            file: size for path in paths for file, size in self._files.sizes(path) if file not in self._seen
        }
        self._seen.update(sizes)
        return sum(sizes.values())


@dataclass(frozen=True)
class BuildUsage:
    folder: Path
    state: BuildState
    bytes: int


@dataclass(frozen=True)
class SplitUsage:
    split: SplitFolder
    live: Build | None
    builds: list[BuildUsage]
    # Why a manifest that may well be sound cannot be read here.
    closed: str | None = None

    @property
    def address(self) -> str:
        return str(self.live.manifest.address) if self.live else self.split.keyed_address

    def time_of(self, build: BuildUsage) -> datetime:
        """When a local build was made, or for a superseded one when it was last live."""
        if build.state == "superseded":
            return modified(marker(build.folder, RETIRED), self.split.manifest_path, build.folder)
        return self.live.manifest.built if self.live and build.state == "live" else modified(build.folder)

    def bytes_in(self, *states: BuildState) -> int:
        return sum(build.bytes for build in self.builds if build.state in states)


def modified(*paths: Path) -> datetime:
    """The time of the first of these that exists."""
    for path in paths:
        with suppress(OSError):
            return datetime.fromtimestamp(path.stat().st_mtime, UTC)
    return datetime.now(UTC)


def _listed(split: SplitFolder) -> list[Path]:
    try:
        return split.files.children(split.path / BUILDS)
    except PermissionError:
        return []


def survey_split(split: SplitFolder, counter: SizeCounter) -> SplitUsage:
    entries = {path.name.partition(".")[0] for path in _listed(split)}
    folders = [split.path / BUILDS / name for name in sorted(entries) if is_build_id(name)]
    states = {folder: build_state(split, folder) for folder in folders if not split.files.is_link(folder)}
    live = closed = None
    try:
        live = split.salvage()
    except FormatTooNew:
        closed = "a newer release of sd wrote it"
    except PermissionError:
        closed = NO_PERMISSION
    builds = []
    for folder, state in sorted(states.items(), key=lambda item: item[1] != "live"):
        paths = [
            *own_entries(folder, split.files),
            marker(folder, BUILDING),
            *[split.manifest_path] * (state == "live"),
        ]
        builds.append(BuildUsage(folder, state, counter.count(paths)))
    return SplitUsage(split, live, builds, closed)


@dataclass(frozen=True)
class DownloadUsage:
    name: str
    folder: Path
    files: list[Path]
    bytes: int
    time: datetime


def survey_downloads(root: Root, counter: SizeCounter) -> list[DownloadUsage]:
    """Only the files that a download makes count as ours."""
    found = []
    for folder in root.files.folders(root.own_downloads):
        if (named := re.fullmatch(r"[0-9a-f]{10}-(.+)", folder.name)) and not folder.is_symlink():
            files = [
                path
                for path in folder.glob("*")
                if path.name.replace(" ", "_") == named[1] or _DOWNLOAD_EXTRAS.fullmatch(path.name)
            ]
            time = max((modified(path) for path in files), default=modified(folder))
            found.append(DownloadUsage(named[1], folder, files, counter.count(files), time))
    return found


_DOWNLOAD_EXTRAS = re.compile(r"\.lock|\.sha256|[0-9a-f]+\.json|[0-9a-f]+\..*\.part")
