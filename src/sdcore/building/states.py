"""What a build's folder is at this moment, which decides whether it may be deleted."""

from pathlib import Path
from typing import Literal

from sdcore.building import bucket_commit, heartbeat
from sdcore.errors import CacheDamaged, FormatTooNew
from sdcore.store.root import MANIFEST
from sdcore.store.splits import BUILDING, RETIRED, SplitFolder, marker

BuildState = Literal["live", "superseded", "unfinished", "running"]


def build_state(split: SplitFolder, folder: Path) -> BuildState:
    files = split.files
    # In this order: a build is published before it stops running, so it is always seen as one or the other.
    running = heartbeat.is_running(folder) if files.is_local else bucket_commit.is_running(files, folder)
    if is_live(split, folder):
        return "live"
    if running:
        return "running"
    if files.exists(marker(folder, RETIRED)):
        return "superseded"
    if not files.is_local:
        return "superseded" if files.exists(folder / MANIFEST) else "unfinished"
    return "unfinished" if marker(folder, BUILDING).exists() or not folder.exists() else "superseded"


def is_live(split: SplitFolder, folder: Path) -> bool:
    try:
        return split.live().folder == folder
    except CacheDamaged:
        # Any finished build may be the one that a repair needs.
        return folder in split.unmarked_builds()
    except (FormatTooNew, OSError):
        # The manifest may be sound, and this process cannot tell which build it names.
        return not split.files.is_local or not marker(folder, RETIRED).exists()
