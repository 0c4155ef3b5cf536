"""An archive of archives, one for each class, or a copy of it that was unpacked once or twice."""

import os
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path

from sdcore.errors import SourceError
from sdcore.sources.archives.names import is_hidden
from sdcore.sources.archives.reading import Archive, Member, has_random_access, members

_GROUP_BYTES = 32 << 20


def flattened(path: Path, inner_suffix: str) -> Iterator[Member]:
    """The files of `path`, with each inner archive replaced by its own files."""
    for member in members(path):
        if member.suffix == inner_suffix:
            yield from member.members()
        else:
            yield member


def inner_places(path: Path, pattern: str) -> dict[str, str]:
    """Where each class whose name fits `pattern` lies, for `inner_files`.

    A class is `<name>.tar`, or a folder `<name>` of files called `<name>_*`. Other splits may have folders of
    the same names, but their files are called differently.
    """
    if not has_random_access(path):
        raise SourceError(f"{path} is compressed", "give the plain tar as published, or an unpacked folder")
    is_class = re.compile(pattern).fullmatch
    if path.is_file():
        return {m.stem: m.name for m in members(path) if m.suffix == ".tar" and is_class(m.stem)}
    places: dict[str, str] = {}
    # This walk stops at the classes, so it does not list the million files in them.
    for parent, folders, files in os.walk(path, followlinks=True):
        here = Path(parent).relative_to(path)
        for name in sorted(files):
            if name.endswith(".tar") and is_class(name[:-4]):
                places.setdefault(name[:-4], (here / name).as_posix())
        for name in sorted(filter(is_class, folders)):
            if next(Path(parent, name).glob(f"{name}_*"), None):
                places.setdefault(name, (here / name).as_posix())
        folders[:] = sorted(name for name in folders if not is_class(name) and _may_enter(Path(parent, name)))
    return places


def in_groups(path: Path, places: Iterable[str]) -> Iterator[list[str]]:
    """Neighbouring small tars together, since each part of a build costs files of its own."""
    group: list[str] = []
    size = 0
    for place in places:
        group.append(place)
        size += _inner_tar(path, place).size if place.endswith(".tar") else _GROUP_BYTES
        if size >= _GROUP_BYTES:
            yield group
            group, size = [], 0
    if group:
        yield group


def inner_files(path: Path, place: str) -> Iterator[Member]:
    """The files of one class, streamed from its place."""
    return members(path / place) if path.is_dir() else _inner_tar(path, place).members()


def _inner_tar(path: Path, place: str) -> Member:
    return _outer(path, path.stat().st_mtime_ns).member(place)


@lru_cache(maxsize=1)
def _outer(path: Path, modified: int) -> Archive:
    """A worker reads many classes, and listing the outer tar costs a seek for each class in it."""
    return Archive(path)


def _may_enter(folder: Path) -> bool:
    leads_back = folder.is_symlink() and any(folder.resolve() == above.resolve() for above in folder.parents)
    return not is_hidden(folder.name) and not leads_back
