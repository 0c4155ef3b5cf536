"""What `prepare` and `convert` return."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from sdcore.store.address import Address
from sdcore.store.build import Build
from sdcore.store.manifest import Manifest
from sdcore.store.resolving import resolve_variant
from sdcore.store.root import Root


@dataclass(frozen=True)
class SplitResult:
    split: str
    status: Literal["built", "up to date"]
    layout: str
    num_rows: int
    bytes: int
    skipped: int
    # Parts taken over from an interrupted build.
    kept_parts: int
    path: Path


@dataclass(frozen=True)
class BuildResult:
    address: str
    splits: list[SplitResult]
    # The line of Python that opens the result.
    python: str


def build_result(root: Root, current: list[Build], built: Mapping[str, tuple[Build, int]]) -> BuildResult:
    entries = [(build, None) for build in current] + list(built.values())
    entries.sort(key=lambda entry: entry[0].manifest.split_order)
    splits = [
        SplitResult(
            build.manifest.split,
            "up to date" if kept is None else "built",
            build.manifest.layout,
            build.manifest.num_rows,
            build.manifest.num_bytes,
            build.manifest.num_skipped,
            kept or 0,
            build.folder.parents[1],
        )
        for build, kept in entries
    ]
    first = entries[0][0].manifest
    return BuildResult(str(first.address), splits, load_line(root, first))


def load_line(root: Root, manifest: Manifest) -> str:
    address = manifest.address
    bare = Address(address.name, address.config)
    if not manifest.changes and resolve_variant(root, bare)[0].path.parent == root.variant_folder(address):
        address = bare
    arguments = [f'"{address}"', f'split="{manifest.split}"']
    if root.processed != root.path / "processed":
        arguments.append(f"processed_cache_dir={str(root.processed)!r}")
    elif root.path != Root.locate().path:
        arguments.append(f"cache_dir={str(root.path)!r}")
    return f"sdcore.load({', '.join(arguments)})"
