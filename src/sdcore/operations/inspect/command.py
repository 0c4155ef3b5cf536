"""`sd inspect`: every cache under a root and where each byte went, or one dataset in detail."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Any

from sdcore.errors import SdError, UsageError
from sdcore.operations.prepare.results import load_line
from sdcore.operations.survey import Scale, SplitUsage, survey_downloads, survey_split
from sdcore.operations.targets import find_bucket_target, find_target
from sdcore.options import StoreOptions
from sdcore.store.address import Address, split_rank
from sdcore.store.foreign import foreign_caches
from sdcore.store.manifest import About, Manifest, Provenance
from sdcore.store.root import PathLike, Root, absolute
from sdcore.store.side_files import SkippedInput
from sdcore.store.splits import SplitFolder, split_folders

MAX_SKIPPED_SHOWN = 1000


@dataclass(frozen=True)
class CacheDetails:
    recipe_version: str
    features: list[dict[str, Any]]
    # By column: rows in each class, and figures such as clips, frames and seconds.
    class_counts: dict[str, dict[str, int]]
    totals: dict[str, dict[str, int | float]]
    options: StoreOptions
    provenance: Provenance
    about: About
    num_files: int
    skipped_inputs: list[SkippedInput] = field(default_factory=list)
    python: str | None = None


@dataclass(frozen=True)
class CacheEntry:
    """One split of one variant. `path` is its folder, and `build_path` holds the data files."""

    name: str
    config: str | None
    variant: str | None
    split: str
    layout: str
    num_rows: int
    bytes: int
    path: Path | str
    address: str | None = None
    foreign: bool = False
    build_path: Path | str | None = None
    built: datetime | None = None
    skipped: int = 0
    warning: str | None = None
    details: CacheDetails | None = None


@dataclass(frozen=True)
class Usage:
    """Bytes. For a root the kinds add up to `total`, which is every file under it."""

    caches: int
    superseded: int = 0
    unfinished: int = 0
    running: int = 0
    downloads: int = 0
    foreign: int = 0
    other: int = 0
    total: int = 0


@dataclass(frozen=True)
class Inspection:
    root: Path | str
    # None for a whole root.
    address: str | None
    caches: list[CacheEntry]
    usage: Usage
    preview: Path | None = None


def inspect(
    target: PathLike | None = None,
    *,
    preview: PathLike | None = None,
    cache_dir: PathLike | None = None,
    download_dir: PathLike | None = None,
    processed_cache_dir: PathLike | None = None,
) -> Inspection:
    """Describe a root, a bucket or an address. `preview` names a picture to draw of the dataset's rows."""
    if in_bucket := find_bucket_target(target, cache_dir):
        from sdcore.operations.inspect.bucket import inspect_bucket

        if preview:
            raise UsageError("--preview reads rows, and those are in a bucket", "`sd pull` the cache first")
        return inspect_bucket(*in_bucket)
    root, address, published = find_target(target, cache_dir, download_dir, processed_cache_dir)
    scale = Scale()
    usages = [survey_split(split, scale) for split in split_folders(root, address)]
    shown, load_lines = set(published), _LoadLines(root) if address else None
    caches = [_entry(root, usage, load_lines) for usage in usages if usage.split in shown]
    caches.sort(key=lambda entry: (entry.address, split_rank(entry.split)))
    sizes = {
        "caches": sum(usage.bytes_in("live") for usage in usages),
        "superseded": sum(usage.bytes_in("superseded") for usage in usages),
        "unfinished": sum(usage.bytes_in("unfinished") for usage in usages),
        "running": sum(usage.bytes_in("running") for usage in usages),
    }
    if address is None:
        foreign = [
            CacheEntry(
                c.name,
                c.config,
                None,
                c.split,
                c.layout,
                c.num_rows,
                scale.weigh([c.path]),
                c.path,
                foreign=True,
            )
            for c in foreign_caches(root.processed)
        ]
        caches += foreign
        sizes["downloads"] = sum(download.bytes for download in survey_downloads(root, scale))
        sizes["foreign"] = sum(entry.bytes for entry in foreign)
        sizes["other"] = scale.weigh(path.resolve() for path in (root.path, root.processed, root.downloads))
    drawn = _draw(usages, absolute(preview)) if preview else None
    return Inspection(
        root.path, str(address) if address else None, caches, Usage(**sizes, total=sum(sizes.values())), drawn
    )


class _LoadLines:
    """Working out a line reads the manifests of all splits, so it is done once for each variant."""

    def __init__(self, root: Root) -> None:
        self._root = root
        self._lines: dict[Address, str | None] = {}

    def of(self, manifest: Manifest) -> str | None:
        if manifest.address not in self._lines:
            self._lines[manifest.address] = None
            with suppress(SdError):
                self._lines[manifest.address] = load_line(self._root, replace(manifest, split="*"))
        line = self._lines[manifest.address]
        return line and line.replace("*", manifest.split, 1)


def _entry(root: Root, usage: SplitUsage, load_lines: _LoadLines | None) -> CacheEntry:
    """With `load_lines` the entry has details."""
    split, build, size = usage.split, usage.live, usage.bytes_in("live")
    try:
        split.live().check_sizes()
        warning = _outdated(root, build.manifest) if build else None
    except SdError as error:
        warning = f"{error.message}; {error.hint}"
    except PermissionError as error:
        warning = f"{error.filename} is closed to this user"
    if build is None:
        name, config, variant, split_name = split.path.parts[-4:]
        config_name = config if ":" in usage.address else None
        return CacheEntry(
            name,
            config_name,
            variant,
            split_name,
            "unknown",
            0,
            size,
            split.path,
            usage.address,
            warning=warning,
        )
    details = None
    if load_lines:
        skipped: list[SkippedInput] = []
        with suppress(SdError):
            skipped = list(islice(build.skipped_inputs(), MAX_SKIPPED_SHOWN))
        details = describe(build.manifest, skipped, load_lines.of(build.manifest))
    return entry_of(build.manifest, size, split.path, build.folder, warning, details)


def entry_of(
    manifest: Manifest,
    size: int,
    path: Path | str,
    build_path: Path | str,
    warning: str | None,
    details: CacheDetails | None,
) -> CacheEntry:
    return CacheEntry(
        manifest.name,
        manifest.config,
        manifest.variant,
        manifest.split,
        manifest.layout,
        manifest.num_rows,
        size,
        path,
        address=str(manifest.address),
        build_path=build_path,
        built=manifest.built,
        skipped=manifest.num_skipped,
        warning=warning,
        details=details,
    )


def describe(manifest: Manifest, skipped: list[SkippedInput], python: str | None) -> CacheDetails:
    class_counts: dict[str, dict[str, int]] = {}
    for column in manifest.schema:
        if column["type"] == "ClassLabel":
            tally = manifest.tallies.get(column["name"], {})
            counts = class_counts[column["name"]] = {}
            for index, name in enumerate(column["names"]):
                counts[f"{name} ({index})" if name in counts else name] = int(tally.get(str(index), 0))
            if "-1" in tally:
                counts["(unlabelled)"] = int(tally["-1"])
    totals = {column: tally for column, tally in manifest.tallies.items() if column not in class_counts}
    return CacheDetails(
        manifest.recipe_version,
        manifest.schema,
        class_counts,
        totals,
        manifest.options,
        manifest.provenance,
        manifest.about,
        len(manifest.files),
        skipped,
        python,
    )


def _outdated(root: Root, manifest: Manifest) -> str | None:
    if not (conversion := manifest.provenance.converted_from):
        return None
    source = manifest.address.with_variant(conversion.variant)
    now = SplitFolder(root.split_folder(source, manifest.split)).salvage()
    if now and now.manifest.content != conversion.content:
        return f"{source} has changed since this was converted from it; convert it again"
    return None


def _draw(usages: list[SplitUsage], path: Path) -> Path:
    from sdcore.operations.inspect.preview import draw_preview

    builds = [usage.live for usage in usages if usage.live]
    if len({(build.manifest.name, build.manifest.config) for build in builds}) != 1:
        raise UsageError(
            "--preview draws one dataset", "give its address, as in: sd inspect NAME --preview FILE.png"
        )
    draw_preview(min(builds, key=lambda b: (b.manifest.first_built, b.manifest.split_order)), path)
    return path
