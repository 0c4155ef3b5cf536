"""`sd purge`: deletes what `sd` made, and only what a selector names."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path

import humanfriendly

from sdcore.building.commit import delete_build, unpublish
from sdcore.building.states import build_state
from sdcore.errors import UsageError
from sdcore.events import Notice, Report, silent
from sdcore.operations.purge.plan import Planner, PurgeItem, Selector, Spared
from sdcore.operations.requests import one_or_many, parse_size
from sdcore.store.address import Address, is_path
from sdcore.store.locks import is_held
from sdcore.store.root import MANIFEST, WITHDRAWN, PathLike, Root
from sdcore.store.splits import SplitFolder


@dataclass(frozen=True)
class PurgeResult:
    root: Path
    items: list[PurgeItem]
    spared: list[Spared]
    bytes: int
    deleted: bool = False


def purge(
    addresses: str | Iterable[str] | None = None,
    *,
    stale: bool = False,
    downloads: bool = False,
    older_than: str | timedelta | None = None,
    max_size: int | str | None = None,
    all: bool = False,
    dry_run: bool = False,
    confirm: Callable[[PurgeResult], bool] | None = None,
    cache_dir: PathLike | None = None,
    download_dir: PathLike | None = None,
    processed_cache_dir: PathLike | None = None,
    report: Report = silent,
) -> PurgeResult:
    """Plan, then delete, unless `dry_run` is set or `confirm` turns the plan down.

    Deleting a build that a running job has open can break that job.
    """
    for text in one_or_many(addresses):
        if is_path(str(text)):
            raise UsageError(f"purge takes addresses, and {text} is a path", "choose a root with --cache-dir")
    wanted = [Address.parse(text) for text in one_or_many(addresses)]
    selector = Selector(
        wanted, stale, downloads, all, _parse_age(older_than), parse_size(max_size, "--max-size")
    )
    if selector == Selector([]):
        raise UsageError(
            "purge needs to be told what to delete",
            "give an address, or --stale, --downloads, --older-than, --max-size or --all",
        )
    if all and wanted:
        raise UsageError(
            "--all and an address exclude each other", "a bare name already means all its variants"
        )
    if "" in (cache_dir, download_dir, processed_cache_dir):
        # Elsewhere that means the default, which is no guess to make before deleting.
        raise UsageError("the folder to purge is an empty string", "name it, or pass None for the default")
    root = Root.locate(cache_dir, download_dir, processed_cache_dir)
    planner = Planner(root, selector)
    items = planner.items()
    plan = PurgeResult(root.path, items, planner.spared, sum(item.bytes for item in items))
    if dry_run or not items or (confirm and not confirm(plan)):
        return plan
    for item in items:
        _delete(item, report)
    return replace(plan, deleted=True)


def _parse_age(age: str | timedelta | None) -> timedelta | None:
    if not isinstance(age, str):
        return age
    try:
        # A bare 30 would be read as seconds, and delete nearly everything.
        if age.strip() == "0" or age.strip()[-1:].isalpha():
            return timedelta(seconds=humanfriendly.parse_timespan(age))
    except (humanfriendly.InvalidTimespan, ValueError, OverflowError):
        pass
    raise UsageError(f"--older-than {age!r} is not an age", "write it with a unit, like 30d, 12h or 0s")


def _delete(item: PurgeItem, report: Report) -> None:
    """Time has passed since the plan, so each thing is looked at again, and a newer one is never touched."""
    if item.kind == "download":
        _delete_download(item, report)
        return
    splits = [SplitFolder(path) for path in item.splits]
    planned = set(item.members)
    for split in splits if item.kind == "cache" else ():
        _withdraw(split, item.name, planned, report)
    for split in splits if item.kind == "superseded build" else ():
        # The first release withdraws a split without the marker, and this build may be the last sign of that.
        if not split.is_published() and any(split.path.parent.glob(f"*/{MANIFEST}")):
            (split.path / WITHDRAWN).touch()
    for folder in item.members:
        if build_state(SplitFolder(folder.parents[1]), folder) not in ("live", "running"):
            delete_build(folder)
    spared = any(item.path.glob(f"*/{MANIFEST}"))
    for split in splits:
        # What a process that was killed while it published left behind.
        for draft in split.path.glob(f"{MANIFEST}.*.tmp") if not split.build_folders() else ():
            draft.unlink(missing_ok=True)
        # A split that was spared still lists this one.
        if item.kind == "cache" and not spared:
            (split.path / WITHDRAWN).unlink(missing_ok=True)
        split.prune()


def _withdraw(split: SplitFolder, name: str, planned: set[Path], report: Report) -> None:
    live = split.salvage()
    if live and live.folder not in planned:
        report(Notice(f"keeping {name} {live.manifest.split}: it was built after the plan was made"))
    elif split.is_published():
        unpublish(split)


def _delete_download(item: PurgeItem, report: Report) -> None:
    if is_held(item.path / ".lock"):
        report(Notice(f"keeping {item.name}: it is being downloaded"))
        return
    for file in item.members:
        file.unlink(missing_ok=True)
    with suppress(OSError):
        item.path.rmdir()
