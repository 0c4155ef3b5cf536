"""Carries out a plan. Time has passed since, so each thing is looked at again, and a newer one stays."""

from contextlib import suppress
from pathlib import Path

from sdcore.building import bucket_commit, commit
from sdcore.building.states import build_state
from sdcore.events import Notice, Report
from sdcore.operations.purge.plan import Planner, PurgeItem, any_split_has
from sdcore.store.locks import is_held
from sdcore.store.root import MANIFEST, WITHDRAWN
from sdcore.store.splits import SplitFolder


def delete(item: PurgeItem[Path], planner: Planner, report: Report) -> None:
    if item.kind == "download":
        _delete_download(item, report)
    elif item.kind in ("scratch copy", "unfinished fetch"):
        _delete_copies(item, planner, report)
    else:
        _delete_builds(item, planner, report)


def _delete_builds(item: PurgeItem[Path], planner: Planner, report: Report) -> None:
    files = planner.root.files
    splits = [SplitFolder(path, files) for path in item.splits]
    for split in splits:
        files.refresh(split.path)
    planned = [folder for folder in item.members if not planner.was_pushed_again(folder)]
    for split in splits if item.kind == "cache" else ():
        _withdraw(split, item.name, planned, report)
    for split in splits if item.kind == "superseded build" else ():
        # The first release withdraws a split without the marker, and this build may be the last sign of that.
        if not split.is_published() and any_split_has(files, split.path.parent, MANIFEST):
            files.touch(split.path / WITHDRAWN)
    for folder in item.members:
        if not (folder in planned and _delete_build(SplitFolder(folder.parents[1], files), folder)):
            report(Notice(f"keeping {files.shown(folder)}: it was taken into use after the plan was made"))
    # A split that was spared still lists the others.
    if item.kind == "cache" and not any_split_has(files, item.path, MANIFEST):
        files.delete([split.path / WITHDRAWN for split in splits])
    for split in splits if files.is_local else ():
        # What a process that was killed while it published left behind.
        files.delete([] if split.build_folders() else list(split.path.glob(f"{MANIFEST}.*.tmp")))
        split.prune()


def _withdraw(split: SplitFolder, name: str, planned: list[Path], report: Report) -> None:
    live = split.salvage()
    if live and live.folder not in planned:
        report(Notice(f"keeping {name} {live.manifest.split}: it was built after the plan was made"))
    elif split.is_published():
        (commit if split.files.is_local else bucket_commit).unpublish(split)


def _delete_build(split: SplitFolder, folder: Path) -> bool:
    def may_go() -> bool:
        return build_state(split, folder) not in ("live", "running")

    if not split.files.is_local:
        return bucket_commit.delete_build(split.files, folder, may_go)
    if goes := may_go():
        commit.delete_build(folder)
    return goes


def _delete_copies(item: PurgeItem[Path], planner: Planner, report: Report) -> None:
    assert planner.scratch
    members = set(item.members)
    entries = [entry for entry in planner.scratch.entries() if entry.path in members]
    if kept := sum(not planner.scratch.remove(entry) for entry in entries):
        report(Notice(f"keeping {kept:,} of the scratch files of {item.name}: a job has begun to use them"))


def _delete_download(item: PurgeItem[Path], report: Report) -> None:
    if is_held(item.path / ".lock"):
        report(Notice(f"keeping {item.name}: it is being downloaded"))
        return
    for file in item.members:
        file.unlink(missing_ok=True)
    with suppress(OSError):
        item.path.rmdir()
