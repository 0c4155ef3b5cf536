"""Pictures whose folders say what they show: `<split>/<class>/<file>` and the like."""

import os
from collections.abc import Collection, Iterator
from pathlib import Path

from sdcore.errors import SourceError
from sdcore.sources.archives import Member, members

PICTURE_SUFFIXES = frozenset({".jpg", ".jpeg", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp"})


def content(member: Member) -> Path | bytes:
    """A file as the value of an example. A loose one stays a path, so that a worker reads it."""
    return member.path or member.read()


def path_parts(member: Member) -> list[str]:
    """With the folders above a loose file too, since `--source` may point at any depth of a tree."""
    path = member.path
    return (os.path.abspath(path) if path else member.name).split("/")  # noqa: PTH100 - links keep their names


def pictures_under(path: Path, tops: Collection[str], depth: int = 2) -> Iterator[tuple[list[str], Member]]:
    """Each picture that lies `depth` folders deep, the first being one of `tops`, with those folders' names.

    Whatever encloses them is ignored. Every one of `tops` must turn out to hold a picture.
    """
    empty = set(tops)
    for member in members(path):
        if member.suffix in PICTURE_SUFFIXES:
            folders = path_parts(member)[-depth - 1 : -1]
            if len(folders) == depth and folders[0] in tops:
                empty.discard(folders[0])
                yield folders, member
    if empty:
        raise SourceError(
            f"{path} holds no picture at {min(empty)}/{'*/' * (depth - 1)}*",
            "give the dataset's archive, or an unpacked copy whose folders have their published names",
        )
