"""What a listing of a folder or an archive holds: files to read, and what is left out."""

import posixpath
from collections.abc import Callable
from enum import Enum
from typing import BinaryIO, Literal, NamedTuple

# Resource forks of macOS, thumbnails and waste baskets of Synology and Windows, and what fsck recovered.
_SYSTEM_FOLDERS = frozenset(
    ["__MACOSX", "@eaDir", "#recycle", "$RECYCLE.BIN", "System Volume Information", "lost+found"]
)


class Omission(Enum):
    """Why something in a source is no file to read. Each value is a noun for a report."""

    HIDDEN = "hidden files and folders"
    CACHES = "folders of sd's own caches and downloads"
    SPECIAL = "pipes, sockets and devices"
    EMPTY = "empty folders"
    REPEATED = "links to folders that are read under another name"
    PACKED_LINK = "links inside archives"


class LeftOut(NamedTuple):
    name: str
    why: Omission


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name in _SYSTEM_FOLDERS


def plain_name(stored: str) -> str:
    """A stored name as a relative path that leads nowhere above."""
    return "/".join(part for part in posixpath.normpath(stored).split("/") if part not in ("", ".", ".."))


def is_visible(name: str) -> bool:
    return bool(name) and not any(map(is_hidden, name.split("/")))


# What is cheap: any seek; any member, each from its start; or only going forwards through the archive.
Seeking = Literal["by byte", "by member", "in order"]


class Stored(NamedTuple):
    """A file in an archive: `size` bytes from `start` of the stream that `stream()` gives."""

    name: str
    stream: Callable[[], BinaryIO]
    size: int
    seeking: Seeking
    start: int = 0
