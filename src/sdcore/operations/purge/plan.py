"""Decides what `purge` would delete. Nothing here deletes."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import Literal

from sdcore.building.commit import own_entries
from sdcore.operations.survey import (
    NO_PERMISSION,
    BuildUsage,
    DownloadUsage,
    SizeCounter,
    SplitUsage,
    survey_downloads,
    survey_split,
)
from sdcore.store.address import Address
from sdcore.store.hints import not_found
from sdcore.store.locks import is_held
from sdcore.store.root import MANIFEST, WITHDRAWN, Root
from sdcore.store.splits import split_folders

# A job that opened a build before it was superseded may still be reading it.
STALE_GRACE = timedelta(days=1)
# A partial download that grew this recently is taken to be running.
_DOWNLOAD_GRACE = timedelta(minutes=5)


@dataclass(frozen=True)
class Selector:
    """`stale` and `downloads` choose what kind of thing goes, by default caches; the others narrow it."""

    addresses: Sequence[Address] = ()
    stale: bool = False
    downloads: bool = False
    everything: bool = False
    older_than: timedelta | None = None
    max_size: int | None = None


@dataclass(frozen=True)
class PurgeItem:
    kind: Literal["cache", "superseded build", "unfinished build", "download"]
    name: str
    path: Path
    bytes: int
    time: datetime
    # The build folders, or the download's files, that were seen when the plan was made.
    members: list[Path] = field(default_factory=list)
    # The folders of the splits that those builds belong to. A split that is spared is not among them.
    splits: list[Path] = field(default_factory=list)


@dataclass(frozen=True)
class Spared:
    name: str
    path: Path
    reason: str


class Planner:
    def __init__(self, root: Root, selector: Selector) -> None:
        self.root = root
        self.selector = selector
        self.spared: list[Spared] = []
        self._now = datetime.now(UTC)
        counter = SizeCounter(root.files)
        # With addresses, only their own folders are worth a word.
        on_closed = (lambda _: None) if selector.addresses else self._spare_closed
        self._everywhere = [survey_split(split, counter) for split in split_folders(root, None, on_closed)]
        self._downloads = survey_downloads(root, counter)
        self._splits = self._everywhere
        if selector.addresses:
            wanted = set()
            for address in selector.addresses:
                if not (folders := set(split_folders(root, address, self._spare_closed))):
                    raise not_found(root, address)
                wanted |= folders
            self._splits = [usage for usage in self._everywhere if usage.split in wanted]
            used = {
                Path(r.path).parent.name
                for u in self._splits
                if u.live
                for r in u.live.manifest.provenance.sources
            }
            self._downloads = [d for d in self._downloads if selector.downloads and d.folder.name in used]

    def _spare_closed(self, folder: Path) -> None:
        self.spared.append(Spared(str(folder.relative_to(self.root.processed)), folder, NO_PERMISSION))

    def items(self) -> list[PurgeItem]:
        selector = self.selector
        by_size_alone = selector.max_size is not None and not (selector.stale or selector.downloads)
        splits = [usage for usage in self._splits if self._is_ours(usage)]
        caches = selector.everything or not (selector.stale or selector.downloads)
        found = (
            list(self._caches(splits))
            if caches
            else list(self._stale_builds(splits))
            if selector.stale
            else []
        )
        if selector.downloads or selector.everything or by_size_alone:
            found += filter(None, map(self._download, self._downloads))
        if selector.older_than is not None:
            found = [item for item in found if self._now - item.time >= selector.older_than]
        if selector.max_size is None:
            return found
        return self._down_to(selector.max_size, list(self._stale_builds(splits)) if caches else [], found)

    def _down_to(self, size: int, first: list[PurgeItem], then: list[PurgeItem]) -> list[PurgeItem]:
        """Stale builds go before anything that is in use, and then the oldest."""
        sizes = {build.folder: build.bytes for usage in self._splits for build in usage.builds}
        excess = sum(sizes.values()) + sum(download.bytes for download in self._downloads) - size
        chosen: dict[Path, PurgeItem] = {}
        for item in [*first, *sorted(then, key=lambda each: each.time)]:
            if excess <= 0:
                break
            inside = [chosen.pop(member) for member in item.members if member in chosen]
            chosen[item.path] = item
            excess -= item.bytes - sum(earlier.bytes for earlier in inside)
        return list(chosen.values())

    def _is_ours(self, usage: SplitUsage) -> bool:
        path, caches = usage.split.path / "builds", self.root.caches
        if path.resolve() != caches.resolve() / path.relative_to(caches):
            self.spared.append(Spared(usage.address, usage.split.path, "it lies behind a link"))
            return False
        if usage.closed:
            self.spared.append(Spared(self._name(usage), usage.split.path, usage.closed))
            return False
        for build in usage.builds:
            if build.state == "running":
                self.spared.append(Spared(self._name(usage), build.folder, "this build is running"))
        return True

    def _name(self, usage: SplitUsage) -> str:
        return f"{usage.address} {usage.live.manifest.split if usage.live else usage.split.path.name}"

    def _caches(self, splits: list[SplitUsage]) -> Iterator[PurgeItem]:
        """A variant goes whole: all its splits, and their earlier builds."""
        variants: dict[Path, list[SplitUsage]] = defaultdict(list)
        for usage in splits:
            variants[usage.split.path.parent].append(usage)
        for folder, usages in variants.items():
            builds = {
                build: usage.time_of(build) for usage in usages for build in usage.builds if _can_go(build)
            }
            # A split whose build folder is lost still has its manifest to delete.
            lost = [u.live.folder for u in usages if u.live and not u.live.folder.exists()]
            withdrawn = any(folder.glob(f"*/{WITHDRAWN}")) and not any(folder.glob(f"*/{MANIFEST}"))
            if builds or lost or withdrawn or any(usage.split.manifest_path.exists() for usage in usages):
                live = [time for build, time in builds.items() if build.state == "live"]
                built = max(live or builds.values(), default=self._now)
                members = [*(build.folder for build in builds), *lost]
                name = next((usage.address for usage in usages if usage.live), usages[0].address)
                size, splits_of = sum(build.bytes for build in builds), [u.split.path for u in usages]
                yield PurgeItem("cache", name, folder, size, built, members, splits_of)

    def _stale_builds(self, splits: list[SplitUsage]) -> Iterator[PurgeItem]:
        grace = STALE_GRACE if self.selector.older_than is None else self.selector.older_than
        for usage in splits:
            for build in filter(_can_go, usage.builds):
                name, folder, time = self._name(usage), build.folder, usage.time_of(build)
                found = name, folder, build.bytes, time, [folder], [usage.split.path]
                if build.state == "unfinished":
                    yield PurgeItem("unfinished build", *found)
                elif build.state == "superseded" and self._now - time >= grace:
                    yield PurgeItem("superseded build", *found)
                elif build.state == "superseded" and self.selector.stale:
                    reason = "it was live too recently, and a job may be reading it; see --older-than"
                    self.spared.append(Spared(name, folder, reason))

    @cached_property
    def _given_as_source(self) -> set[Path]:
        records = [
            r for usage in self._everywhere if usage.live for r in usage.live.manifest.provenance.sources
        ]
        return {Path(record.path).resolve() for record in records if record.local}

    @cached_property
    def _a_build_is_running(self) -> bool:
        return any(build.state == "running" for usage in self._everywhere for build in usage.builds)

    def _download(self, download: DownloadUsage) -> PurgeItem | None:
        if any(file.resolve() in self._given_as_source for file in download.files):
            reason = "it was given as --source"
        elif is_held(download.folder / ".lock") or (
            any(file.suffix == ".part" for file in download.files)
            and self._now - download.time < _DOWNLOAD_GRACE
        ):
            reason = "it may still be downloading"
        elif self._a_build_is_running:
            reason = "a running build may be reading it"
        elif not download.files:
            return None
        else:
            return PurgeItem(
                "download", download.name, download.folder, download.bytes, download.time, download.files
            )
        self.spared.append(Spared(download.name, download.folder, reason))
        return None


def _can_go(build: BuildUsage) -> bool:
    """False for a running build, and for one of which only a user's own files are left."""
    only_foreign = not own_entries(build.folder) and any(build.folder.glob("*"))
    return build.state != "running" and not only_foreign
