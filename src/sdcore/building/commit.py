"""The only code that changes which build is live, for every layout: data first, manifest last."""

import re
import shutil
from contextlib import suppress
from pathlib import Path

from sdcore.errors import SdError
from sdcore.store.build import Build
from sdcore.store.root import MANIFEST
from sdcore.store.splits import BUILDING, RETIRED, SplitFolder, marker
from sdcore.writers.durable import sync, write_whole

_OWN_NAMES = re.compile(
    r"(manifest\.json|shard-[\d-]+\.arrow|(staged|skipped)-\d+\.ipc)(\.\w+\.tmp)?"
    r"|scratch|staged|data|_versions|_transactions"
)


def seal_build(build: Build) -> None:
    """Give a build whose files are synced its own copy of the manifest, and sync the folders down to it."""
    build.check_sizes()
    write_whole(build.folder / MANIFEST, build.manifest.to_bytes())
    inner = [folder for top in build.folder.iterdir() if top.is_dir() for folder in [top, *top.glob("*/")]]
    for folder in [*inner, *build.folder.parents[:6]]:
        if folder.is_dir():
            sync(folder)


def publish(build: Build) -> None:
    """Make a sealed build the live one, by one atomic replace."""
    split = SplitFolder(build.folder.parents[1])
    superseded = set(split.unmarked_builds())
    with suppress(SdError):
        superseded.add(split.live().folder)
    write_whole(split.manifest_path, build.manifest.to_bytes())
    shutil.rmtree(marker(build.folder, BUILDING), ignore_errors=True)
    for folder in superseded - {build.folder}:
        retire(folder)


def unpublish(split: SplitFolder) -> None:
    """Take a split out of use; its builds stay. They are marked first, or the split would look damaged."""
    for folder in split.unmarked_builds():
        retire(folder)
    split.manifest_path.unlink(missing_ok=True)
    sync(split.path)


def retire(folder: Path) -> None:
    """The marker's time says until when the build was live."""
    with suppress(FileNotFoundError):
        write_whole(marker(folder, RETIRED), b"")
    shutil.rmtree(marker(folder, BUILDING), ignore_errors=True)


def own_entries(folder: Path) -> list[Path]:
    """What a build puts in its folder, the manifest first. Anything else there is a user's."""
    entries = [path for path in folder.glob("*") if _OWN_NAMES.fullmatch(path.name)]
    return sorted(entries, key=lambda path: path.name != MANIFEST)


def delete_build(folder: Path) -> None:
    """Delete a build that is neither live nor running: its manifest, then its data, then its markers."""
    if not marker(folder, BUILDING).exists() and not marker(folder, RETIRED).exists():
        retire(folder)
    for entry in own_entries(folder):
        _remove(entry)
    try:
        folder.rmdir()
    except FileNotFoundError:
        pass
    except OSError:
        # A user's file keeps the folder, and the marker says that it is no cache.
        retire(folder)
        return
    for leftover in folder.parent.glob(f"{folder.name}.*"):
        _remove(leftover)


def _remove(path: Path) -> None:
    # Another process may be deleting the same build.
    with suppress(FileNotFoundError):
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink()
