"""Puts a finished export in place with one rename, and replaces nothing but an export."""

import glob
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sdcore.errors import SdError, UsageError
from sdcore.recipes.own.exported.description import NAME, is_inside, read_description
from sdcore.recipes.own.listing import digest
from sdcore.store.durable import sync
from sdcore.store.files.hashing import sha256_of
from sdcore.store.files.stopping import in_parallel

_MARKER = "UNFINISHED"
_SYNCING_THREADS = 16


def check_free(dest: Path, force: bool) -> None:
    if not dest.exists():
        return
    other = "name a folder that is new or empty"
    if not dest.is_dir():
        raise SdError(f"{dest} exists, and is no folder", other)
    if os.path.ismount(dest) or Path.cwd().is_relative_to(dest):
        raise UsageError(
            f"{dest} is a mount point or holds the current folder, so an export cannot take its place",
            "name a new folder inside it",
        )
    if not any(dest.iterdir()):
        return
    if not (dest / NAME).is_file():
        raise SdError(f"{dest} is not empty, and holds no export", f"{other}: sd deletes only what it made")
    if not force:
        raise SdError(f"{dest} holds an export already", f"replace it with --force, or {other}")
    description = read_description(dest)
    for name, exported in description.texts.items():
        if is_inside(name) and (path := dest / name).is_file() and sha256_of(path) != exported:
            raise SdError(
                f"{path} was edited since the export", f"delete {dest} if the edits may go, or {other}"
            )
    own = description.own_files(dest)
    for path in _contents(dest):
        is_folder = path.is_dir() and not path.is_symlink()
        if not is_folder and path.relative_to(dest).as_posix() not in own:
            raise SdError(f"{path} is no part of the export that it lies in", f"move it away, or {other}")


@contextmanager
def publishing(dest: Path, force: bool) -> Iterator[Path]:
    """Yield an empty folder, hidden beside `dest`. What a killed export left there goes first."""
    dest.parent.mkdir(parents=True, exist_ok=True)
    start = f".{dest.name[:40]}.{digest(dest.name):x}."
    for left in dest.parent.glob(f"{glob.escape(start)}{'[0-9a-f]' * 8}.unfinished"):
        if not left.is_symlink():
            _discard(left)
    work = dest.with_name(f"{start}{secrets.token_hex(4)}.unfinished")
    draft = work / "new"
    try:
        draft.mkdir(parents=True)
        (work / _MARKER).touch()
        yield draft
        for _ in in_parallel(sync, _contents(draft), _SYNCING_THREADS):
            pass
        sync(draft)
        check_free(dest, force)
        if not (work / _MARKER).exists():
            raise SdError(f"another export to {dest} has begun, and takes the place of this one")
        if dest.exists():
            shutil.copymode(dest, draft)
            dest.rename(work / "old")
        draft.rename(dest)
        sync(dest.parent)
    finally:
        _discard(work)


def _discard(work: Path) -> None:
    """Renamed first, so that an export that still writes there can no longer publish any of it."""
    with suppress(OSError):
        start = work.name.rsplit(".", 2)[0]
        shutil.rmtree(work.rename(work.with_name(f"{start}.{secrets.token_hex(4)}.unfinished")))


def _contents(folder: Path) -> Iterator[Path]:
    for parent, folders, files in os.walk(folder):
        yield from (Path(parent, name) for name in (*folders, *files))
