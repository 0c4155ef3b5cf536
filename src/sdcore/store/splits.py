"""Finding the splits under a root, and telling which of their builds is live."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path

from sdcore.errors import CacheDamaged, FormatTooNew
from sdcore.store.address import Address, name_key
from sdcore.store.build import Build
from sdcore.store.files.base import RootFiles
from sdcore.store.files.disk import DISK
from sdcore.store.manifest import Manifest, read_manifest
from sdcore.store.root import BUILDING, BUILDS, LOCKS, MANIFEST, NO_CONFIG, RETIRED, WITHDRAWN, Root, marker

_BUILD_ID = re.compile(r"[0-9]{20}-[0-9a-f]{8}")


@dataclass(frozen=True)
class SplitFolder:
    path: Path
    files: RootFiles = field(default=DISK, compare=False)
    # Other splits list it, and nothing of it is left.
    lost: bool = False

    @property
    def manifest_path(self) -> Path:
        return self.path / MANIFEST

    @property
    def keyed_address(self) -> str:
        """The address as the folders spell it, for when no manifest can be read."""
        name, config, variant = self.path.parts[-4:-1]
        return f"{name}@{variant}" if config == NO_CONFIG else f"{name}:{config}@{variant}"

    def build_folders(self) -> list[Path]:
        """Oldest first. A link is not ours, so it is not a build."""
        folders = self.files.folders(self.path / BUILDS)
        return [path for path in folders if is_build_id(path.name) and not self.files.is_link(path)]

    def unmarked_builds(self) -> list[Path]:
        """The builds that may be live. In a bucket, where earlier releases set no markers, any whole one."""
        if not self.files.is_local:
            whole = [folder for folder in self.build_folders() if self.files.exists(folder / MANIFEST)]
            return [folder for folder in whole if not self.retired_at(folder)]
        return [
            folder
            for folder in self.build_folders()
            if not marker(folder, BUILDING).exists()
            and not marker(folder, RETIRED).exists()
            and _holds_a_build(folder)
        ]

    def retired_at(self, folder: Path) -> datetime | None:
        """When a build was superseded or withdrawn, if its marker tells."""
        retired = self.files.modified(marker(folder, RETIRED))
        # A build can be pushed again, by a release or with keys that leave the marker in place.
        pushed = retired and not self.files.is_local and self.files.modified(folder / MANIFEST)
        return None if retired and pushed and pushed > retired else retired

    def is_published(self) -> bool:
        return self.lost or self.files.exists(self.manifest_path) or bool(self.unmarked_builds())

    def live(self, *, verify: bool = False) -> Build:
        if self.lost:
            raise CacheDamaged(
                f"{self.files.shown(self.manifest_path)} is missing: the split was deleted",
                "prepare, convert or copy it again; the other splits still open by their names",
            )
        manifest = self._read(self.manifest_path)
        return Build(self.path / BUILDS / manifest.build, verify, manifest, self.files)

    def salvage(self) -> Build | None:
        """The live build, found through its own copy of the manifest if need be."""
        with suppress(CacheDamaged):
            return self.live()
        for folder in reversed(self.unmarked_builds()):
            with suppress(CacheDamaged):
                if (manifest := self._read(folder / MANIFEST)).build == folder.name:
                    return Build(folder, manifest=manifest, files=self.files)
        return None

    def is_accounted_for(self) -> bool:
        """Whether it is published, withdrawn on purpose, or whole and just about to be published."""
        if self.is_published() or self.files.exists(self.path / WITHDRAWN):
            return True
        if self.files.is_local:
            return any((folder / MANIFEST).exists() for folder in self.build_folders())
        # A bucket gets its manifests last. Some servers go on listing a folder whose objects are all gone.
        return bool(self.files.children(self.path / BUILDS))

    def prune(self) -> None:
        """Remove this folder and those above it, as far as they are empty."""
        with suppress(OSError):
            for folder in (self.path / BUILDS, self.path, *self.path.parents[:3]):
                with suppress(FileNotFoundError):
                    folder.rmdir()

    def _read(self, path: Path) -> Manifest:
        manifest, where = read_manifest(path, self.files), self.files.shown(path)
        config = name_key(manifest.config) if manifest.config else NO_CONFIG
        place = (name_key(manifest.name), config, name_key(manifest.variant), name_key(manifest.split))
        if place != self.path.parts[-4:]:
            raise CacheDamaged(
                f"{where} belongs to split {manifest.split} of {manifest.address}", "run `sd verify --repair`"
            )
        return manifest


def _holds_a_build(folder: Path) -> bool:
    """Not so if it is gone, or if a worker that outlived its build made the folder again for a last file."""
    try:
        return any(path.name not in ("staged", "data") for path in DISK.children(folder))
    except PermissionError:
        return True


def is_build_id(name: str) -> bool:
    return _BUILD_ID.fullmatch(name) is not None


def split_folders(
    root: Root, address: Address | None = None, on_closed: Callable[[Path], None] | None = None
) -> Iterator[SplitFolder]:
    """Every split's folder, published or not. What an address leaves open matches everything.

    A folder that this user may not list raises, unless `on_closed` is there to be told of it.
    """

    def matching(parent: Path, wanted: str | None) -> list[Path]:
        try:
            return (
                [parent / name_key(wanted)]
                if wanted
                else [p for p in root.files.folders(parent) if p.name != LOCKS]
            )
        except PermissionError:
            if on_closed is None:
                raise
            on_closed(parent)
            return []

    for dataset in matching(root.caches, address.name if address else None):
        for config in matching(dataset, address.config if address else None):
            for variant in matching(config, address.variant if address else None):
                yield from (SplitFolder(split, root.files) for split in matching(variant, None))


def published_splits(root: Root, address: Address | None = None) -> list[SplitFolder]:
    return [split for split in split_folders(root, address) if split.is_published()]


def split_folder(root: Root, address: Address, split: str) -> SplitFolder:
    return SplitFolder(root.split_folder(address, split), root.files)


def lost_splits(published: Iterable[SplitFolder]) -> list[SplitFolder]:
    """The splits that these list beside themselves, and that someone has deleted."""
    listed: dict[Path, set[str]] = defaultdict(set)
    present = {split.path: split for split in published}
    for split in present.values():
        with suppress(CacheDamaged, FormatTooNew, PermissionError):
            listed[split.path.parent].update(split.live().manifest.splits)
    paths = {variant / name_key(name) for variant, names in listed.items() for name in names}
    others = [SplitFolder(path, split.files) for path in sorted(paths - present.keys())]
    return [replace(other, lost=True) for other in others if not other.is_accounted_for()]


def manifests_under(root: Root, address: Address) -> list[Manifest]:
    """Of every split that has a readable one. What an address leaves open matches everything."""
    return [build.manifest for split in published_splits(root, address) if (build := split.salvage())]
