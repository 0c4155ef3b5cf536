"""Finds the files that a recipe names, wherever and in whatever order a source holds them."""

import shutil
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import BinaryIO

from sdcore.sources.archives.member import LooseFile, Member, PackedFile
from sdcore.sources.archives.names import Stored
from sdcore.sources.archives.reading import find_member, is_archive, members, missing
from sdcore.sources.archives.streams import reading, spool

# One file's name, or its names in several packagings.
Names = str | tuple[str, ...]


def asset_file(path: Path, *names: str) -> Member:
    """The file at `path`; or, where that is a folder or an archive, the one in it with one of these names."""
    if path.is_file() and (path.suffix == ".npz" or not is_archive(path)):
        return LooseFile(path.name, str(path.parent), str(path))
    return find_member(path, *names)


def in_order(path: Path, groups: Mapping[str, Sequence[Names]]) -> Iterator[tuple[str, Member]]:
    """`(group, member)` from one pass. Groups interleave, and each comes in the order that it lists.

    Read each member before taking the next. One that a stream holds too early is set aside until its turn.
    """
    waiting = {group: deque(map(_spellings, names)) for group, names in groups.items()}
    unseen = {name: names for queue in waiting.values() for names in queue for name in names}
    early: dict[tuple[str, ...], Member] = {}
    aside = spool()
    for member in members(path):
        names = next((names for name, names in unseen.items() if member.has_tail(name)), None)
        if names is None:
            continue
        for name in names:
            del unseen[name]
        group, queue = next((group, queue) for group, queue in waiting.items() if names in queue)
        early[names] = (
            member if queue[0] == names or member.access != "in order" else _set_aside(member, aside)
        )
        while queue and queue[0] in early:
            yield group, early.pop(queue.popleft())
    if unseen:
        raise missing(path, " or ".join(next(iter(unseen.values()))))


def _spellings(names: Names) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else names


def _set_aside(member: Member, aside: BinaryIO) -> Member:
    with reading(member.where):
        start = aside.seek(0, 2)
        shutil.copyfileobj(member.open(), aside, 1 << 20)
    return PackedFile(
        Stored(member.name, lambda: aside, member.size, "by byte", start), member.origin, member.depth
    )
