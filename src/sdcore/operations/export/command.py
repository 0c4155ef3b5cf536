"""`sd export`: a copy of a cache for other tools, which `sd prepare` reads back."""

import os
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from sdcore.arguments import choice, parse_size
from sdcore.building.settings import DEFAULT_SHARD_SIZE
from sdcore.errors import UsageError
from sdcore.events import Caution, Notice, Report, silent
from sdcore.operations.export import folders, parquet, shards
from sdcore.operations.export.card import card
from sdcore.operations.export.croissant import croissant
from sdcore.operations.export.destination import check_free, publishing
from sdcore.operations.export.rows import Job, Writer
from sdcore.operations.requests import choose_splits
from sdcore.recipes.own.exported.description import CARD, CROISSANT, METADATA, NAME, Description
from sdcore.recipes.own.listing import as_text
from sdcore.store.address import Address
from sdcore.store.checking import require_intact
from sdcore.store.files.hashing import sha256_of
from sdcore.store.resolving import described, open_builds, resolve_variant
from sdcore.store.root import PathLike, Root, absolute

WRITERS: dict[str, Writer] = {"parquet": parquet.write, "webdataset": shards.write, "folder": folders.write}


@dataclass(frozen=True)
class ExportedSplit:
    split: str
    rows: int
    # The Parquet files, the tars, or the metadata file of a folder, as paths from the destination.
    files: list[str]


@dataclass(frozen=True)
class ExportResult:
    address: str
    to: str
    destination: Path
    splits: list[ExportedSplit]


def export(
    address: str,
    dest: PathLike,
    to: str,
    *,
    split: str | Iterable[str] | None = None,
    shard_size: int | str | None = None,
    force: bool = False,
    cache_dir: PathLike | None = None,
    processed_cache_dir: PathLike | None = None,
    report: Report = silent,
) -> ExportResult:
    """Write a cache to the folder `dest`. `to` is parquet, webdataset or folder.

    `dest` must be new or empty, or with `force` hold an earlier export. It appears whole, or not at all.
    """
    choice("--to", to, tuple(WRITERS))
    size = parse_size(shard_size, "--shard-size")
    if size is not None and to == "folder":
        raise UsageError("--to folder writes no shards", "leave out --shard-size")
    if size is not None and size < 1:
        raise UsageError("--shard-size must be above 0", "give a size such as 500MB, or leave it out")
    root, source = Root.locate(cache_dir, None, processed_cache_dir), Address.parse(address)
    folder = _destination(dest, root)
    present = [described(each).split for each in resolve_variant(root, source)]
    builds = open_builds(root, source, choose_splits(split, present, source) if split else ())
    first = builds[0].manifest
    name, form = str(first.address.with_variant(None)), cast(Any, to)
    description = Description(to=form, name=name, about=first.about, schema=first.schema, splits={})
    table = description.table
    check_free(folder, force)
    # Otherwise a flipped byte would pass into the export, under a hash that vouches for it.
    require_intact(builds, report)
    tallies: dict[str, Any] = {
        column: sum((Counter(build.manifest.tallies.get(column)) for build in builds), Counter())
        for column in table.features
    }
    with publishing(folder, force) as draft:
        for build in builds:
            if not build.manifest.num_rows:
                report(Caution(f"the split {build.manifest.split} has no rows, and is left out"))
                continue
            job = Job(build, table, tallies, draft, size or DEFAULT_SHARD_SIZE, report)
            if job.split != build.manifest.split:
                report(
                    Notice(f"the split {build.manifest.split} is called {job.split}, as `datasets` requires")
                )
            description.splits[build.manifest.split] = WRITERS[to](job)
        if to == "parquet":
            text = croissant(description, parquet.column_types(table, tallies), first.recipe_version)
            (draft / CROISSANT).write_text(text, "utf-8")
        (draft / CARD).write_text(card(description), "utf-8")
        for path in (*draft.glob(CROISSANT), draft / CARD, *draft.glob(f"*/{METADATA}")):
            description.texts[path.relative_to(draft).as_posix()] = sha256_of(path)
        (draft / NAME).write_bytes(description.to_bytes())
    splits = [
        ExportedSplit(split, sum(shard.rows for shard in written), [shard.path for shard in written])
        for split, written in description.splits.items()
    ]
    return ExportResult(str(first.address), to, folder, splits)


def _destination(dest: PathLike, root: Root) -> Path:
    if not str(dest) or "://" in str(dest):
        raise UsageError(f"{str(dest)!r} is not a folder on a disk", "export to a folder, and upload that")
    folder = absolute(dest).resolve()
    if os.fsencode(folder).decode(errors="replace") != str(folder):
        raise UsageError(f"{as_text(str(folder))} is not a path in UTF-8", "name another folder")
    if folder.is_relative_to(root.caches.resolve()):
        raise UsageError(f"{folder} lies among the caches", "name a folder elsewhere")
    return folder
