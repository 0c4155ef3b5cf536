"""The files under a folder."""

import os
from collections.abc import Iterator
from operator import attrgetter
from pathlib import Path

from sdcore.sources.member import LooseFile, Member
from sdcore.sources.streams import reading

# A source may enclose the cache root, whose files change while it is walked.
_LEFT_OUT = ("__MACOSX", "sd-caches", "sd-downloads")


def walk(folder: Path) -> Iterator[Member]:
    """In sorted path order. Links are followed, except back into a folder that encloses them."""
    origin = str(folder)
    with reading(origin):
        levels = [("", _identity(folder.stat()), _entries(origin))]
    while levels:
        prefix, _, entries = levels[-1]
        for entry in entries:
            if entry.name.startswith(".") or entry.name in _LEFT_OUT:
                continue
            if _is_file(entry):
                yield LooseFile(prefix + entry.name, origin, entry.path)
            elif entry.is_dir():
                with reading(entry.path):
                    identity = _identity(entry.stat())
                    if all(identity != level[1] for level in levels):
                        levels.append((f"{prefix}{entry.name}/", identity, _entries(entry.path)))
                        break
        else:
            levels.pop()


def _is_file(entry: os.DirEntry[str]) -> bool:
    """A broken link counts, so that it fails by name when read instead of vanishing from a dataset."""
    if entry.is_symlink():
        try:
            entry.stat()
        except OSError:
            return True
    return entry.is_file()


def _identity(status: os.stat_result) -> tuple[int, int]:
    return status.st_dev, status.st_ino


def _entries(folder: str) -> Iterator[os.DirEntry[str]]:
    with os.scandir(folder) as entries:
        return iter(sorted(entries, key=attrgetter("name")))
