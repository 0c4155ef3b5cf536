"""Finding the splits under a root, and telling which of their builds is live."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from sdcore.errors import CacheDamaged
from sdcore.store.address import Address, name_key
from sdcore.store.build import Build
from sdcore.store.manifest import Manifest, read_manifest
from sdcore.store.root import BUILDING, BUILDS, LOCKS, MANIFEST, NO_CONFIG, RETIRED, Root, marker

_BUILD_ID = re.compile(r"[0-9]{20}-[0-9a-f]{8}")


def subfolders(folder: Path) -> list[Path]:
    try:
        return sorted(path for path in folder.iterdir() if path.is_dir())
    except (FileNotFoundError, NotADirectoryError):
        return []


@dataclass(frozen=True)
class SplitFolder:
    path: Path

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
        return [
            path
            for path in subfolders(self.path / BUILDS)
            if not path.is_symlink() and is_build_id(path.name)
        ]

    def unmarked_builds(self) -> list[Path]:
        return [
            folder
            for folder in self.build_folders()
            if not marker(folder, BUILDING).exists()
            and not marker(folder, RETIRED).exists()
            and _holds_a_build(folder)
        ]

    def is_published(self) -> bool:
        return self.manifest_path.exists() or bool(self.unmarked_builds())

    def live(self, *, verify: bool = False) -> Build:
        manifest = self._belonging(read_manifest(self.manifest_path), self.manifest_path)
        return Build(self.path / BUILDS / manifest.build, verify, manifest)

    def salvage(self) -> Build | None:
        """The live build, found through its own copy of the manifest if need be."""
        with suppress(CacheDamaged):
            return self.live()
        for folder in reversed(self.unmarked_builds()):
            with suppress(CacheDamaged):
                manifest = self._belonging(read_manifest(folder / MANIFEST), folder / MANIFEST)
                if manifest.build == folder.name:
                    return Build(folder, manifest=manifest)
        return None

    def prune(self) -> None:
        """Remove this folder and those above it, as far as they are empty."""
        with suppress(OSError):
            for folder in (self.path / BUILDS, self.path, *self.path.parents[:3]):
                with suppress(FileNotFoundError):
                    folder.rmdir()

    def _belonging(self, manifest: Manifest, where: Path) -> Manifest:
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
        return any(path.name not in ("staged", "data") for path in folder.iterdir())
    except FileNotFoundError:
        return False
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
                [parent / name_key(wanted)] if wanted else [p for p in subfolders(parent) if p.name != LOCKS]
            )
        except PermissionError:
            if on_closed is None:
                raise
            on_closed(parent)
            return []

    for dataset in matching(root.caches, address.name if address else None):
        for config in matching(dataset, address.config if address else None):
            for variant in matching(config, address.variant if address else None):
                yield from map(SplitFolder, matching(variant, None))


def published_splits(root: Root, address: Address | None = None) -> list[SplitFolder]:
    return [split for split in split_folders(root, address) if split.is_published()]
