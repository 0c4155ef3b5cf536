"""What lies under a root and how large it is: the facts behind `inspect` and `purge`."""

import os
import re
import stat
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from sdcore.building.commit import own_entries
from sdcore.building.states import BuildState, build_state
from sdcore.errors import FormatTooNew
from sdcore.store.build import Build
from sdcore.store.root import BUILDING, BUILDS, RETIRED, Root, marker
from sdcore.store.splits import SplitFolder, is_build_id, subfolders

NO_PERMISSION = "this user may not read it"


class Scale:
    """Adds up file sizes. A file counts once, for whoever asks first, however many hard links it has."""

    def __init__(self) -> None:
        self._seen: set[tuple[int, int]] = set()

    def weigh(self, paths: Iterable[Path]) -> int:
        total, pending = 0, list(map(str, paths))
        while pending:
            path = pending.pop()
            # Builds and purges go on while we look, and another user's folder may be closed to us.
            with suppress(OSError):
                status = os.lstat(path)
                if stat.S_ISDIR(status.st_mode):
                    pending += [f"{path}/{name}" for name in os.listdir(path)]  # noqa: PTH208
                elif (
                    stat.S_ISREG(status.st_mode)
                    and (identity := (status.st_dev, status.st_ino)) not in self._seen
                ):
                    self._seen.add(identity)
                    total += status.st_size
        return total


@dataclass(frozen=True)
class BuildUsage:
    folder: Path
    state: BuildState
    bytes: int
    # When it was built, or for a superseded build when it was last live.
    time: datetime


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

    def bytes_in(self, *states: BuildState) -> int:
        return sum(build.bytes for build in self.builds if build.state in states)


def modified(*paths: Path) -> datetime:
    """The time of the first of these that exists."""
    for path in paths:
        with suppress(OSError):
            return datetime.fromtimestamp(path.stat().st_mtime, UTC)
    return datetime.now(UTC)


def survey_split(split: SplitFolder, scale: Scale) -> SplitUsage:
    entries = {path.name.partition(".")[0] for path in (split.path / BUILDS).glob("*")}
    folders = [split.path / BUILDS / name for name in sorted(entries) if is_build_id(name)]
    states = {folder: build_state(split, folder) for folder in folders if not folder.is_symlink()}
    live = closed = None
    try:
        live = split.salvage()
    except FormatTooNew:
        closed = "a newer release of sd wrote it"
    except PermissionError:
        closed = NO_PERMISSION
    builds = []
    for folder, state in sorted(states.items(), key=lambda item: item[1] != "live"):
        paths = [*own_entries(folder), marker(folder, BUILDING), *[split.manifest_path] * (state == "live")]
        if state == "superseded":
            time = modified(marker(folder, RETIRED), split.manifest_path, folder)
        else:
            time = live.manifest.built if live and state == "live" else modified(folder)
        builds.append(BuildUsage(folder, state, scale.weigh(paths), time))
    return SplitUsage(split, live, builds, closed)


@dataclass(frozen=True)
class DownloadUsage:
    name: str
    folder: Path
    files: list[Path]
    bytes: int
    time: datetime


def survey_downloads(root: Root, scale: Scale) -> list[DownloadUsage]:
    """Only the files that a download makes count as ours."""
    found = []
    for folder in subfolders(root.own_downloads):
        if (named := re.fullmatch(r"[0-9a-f]{10}-(.+)", folder.name)) and not folder.is_symlink():
            files = [
                path
                for path in folder.glob("*")
                if path.name.replace(" ", "_") == named[1] or _DOWNLOAD_EXTRAS.fullmatch(path.name)
            ]
            time = max((modified(path) for path in files), default=modified(folder))
            found.append(DownloadUsage(named[1], folder, files, scale.weigh(files), time))
    return found


_DOWNLOAD_EXTRAS = re.compile(r"\.lock|\.sha256|[0-9a-f]+\.json|[0-9a-f]+\..*\.part")
