"""One file of an archive or a folder."""

from __future__ import annotations

import io
import posixpath
from collections.abc import Callable, Iterator
from enum import Enum
from pathlib import Path
from typing import BinaryIO, Literal, NamedTuple

from sdcore.errors import SdError, SourceError
from sdcore.sources.streams import open_joined, open_window, reading, unreadable

MAX_READ_BYTES = 2 << 30

# What is cheap: any seek; any member, each from its start; or only going forwards through the archive.
Access = Literal["by byte", "by member", "in order"]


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
    """`__MACOSX` holds the resource forks of the files beside it."""
    return name.startswith(".") or name == "__MACOSX"


def plain_name(stored: str) -> str:
    """A stored name as a relative path that leads nowhere above."""
    return "/".join(part for part in posixpath.normpath(stored).split("/") if part not in ("", ".", ".."))


def is_visible(name: str) -> bool:
    return bool(name) and not any(map(is_hidden, name.split("/")))


class Member:
    """A regular file. `name` is its relative posix path; `origin` names what holds it, for messages."""

    __slots__ = ("name", "origin")

    def __init__(self, name: str, origin: str) -> None:
        self.name = name
        self.origin = origin

    def __repr__(self) -> str:
        return f"Member({self.where!r})"

    @property
    def where(self) -> str:
        return f"{self.name} in {self.origin}"

    @property
    def filename(self) -> str:
        return self.name.rpartition("/")[2]

    @property
    def folder(self) -> str:
        """The name of the parent folder; empty at the top."""
        return self.name.rpartition("/")[0].rpartition("/")[2]

    @property
    def stem(self) -> str:
        return posixpath.splitext(self.filename)[0]

    @property
    def suffix(self) -> str:
        return posixpath.splitext(self.name)[1].lower()

    @property
    def size(self) -> int:
        raise NotImplementedError

    @property
    def path(self) -> Path | None:
        """Where a loose file lies; None inside an archive."""
        return None

    @property
    def depth(self) -> int:
        """How many archives enclose it."""
        return 0

    @property
    def access(self) -> Access:
        return "by byte"

    def has_tail(self, tail: str) -> bool:
        """Whether the last parts of its name are `tail`: "b/c.txt" fits "a/b/c.txt" but not "ab/c.txt"."""
        return self.name == tail or self.name.endswith("/" + tail.lstrip("/"))

    def open(self) -> io.BufferedReader:
        raise NotImplementedError

    def _read(self) -> bytes:
        raise NotImplementedError

    def read(self) -> bytes:
        if self.size > MAX_READ_BYTES:
            raise SourceError(
                f"{self.where} holds {self.size} bytes; at most {MAX_READ_BYTES} are read into memory",
                "unpack the archive and pass the folder to --source; in a recipe, stream it with open()",
            )
        try:
            return self._read()
        except SdError:
            raise
        except Exception as error:
            raise unreadable(self.where, error) from error

    def text(self, encoding: str = "utf-8-sig") -> str:
        """The content, with every kind of line end as a newline."""
        try:
            return io.TextIOWrapper(io.BytesIO(self.read()), encoding).read()
        except UnicodeError as error:
            wanted = encoding.removesuffix("-sig").upper()
            raise SourceError(
                f"{self.where} is not {wanted} text: {error}", f"save it as {wanted}"
            ) from error

    def members(self) -> Iterator[Member]:
        """The files of this member, when it is an archive itself."""
        from sdcore.sources.archives import nested_contents

        return (found for found in nested_contents(self) if isinstance(found, Member))


class LooseFile(Member):
    __slots__ = ("_path",)

    def __init__(self, name: str, origin: str, path: str) -> None:
        super().__init__(name, origin)
        self._path = path

    @property
    def where(self) -> str:
        return self._path

    @property
    def path(self) -> Path:
        return Path(self._path)

    @property
    def size(self) -> int:
        try:
            return self.path.stat().st_size
        except OSError:
            # A broken link can be listed; reading it gives the error.
            return 0

    def open(self) -> io.BufferedReader:
        with reading(self._path):
            return open_joined([self.path])

    def _read(self) -> bytes:
        return self.path.read_bytes()


class PackedFile(Member):
    """`size` bytes from `start` of the stream that `stream()` gives."""

    __slots__ = ("_access", "_depth", "_size", "_start", "_stream")

    def __init__(
        self,
        name: str,
        origin: str,
        stream: Callable[[], BinaryIO],
        *,
        start: int = 0,
        size: int,
        depth: int,
        access: Access,
    ) -> None:
        super().__init__(name, origin)
        self._stream, self._start, self._size, self._depth, self._access = stream, start, size, depth, access

    @property
    def size(self) -> int:
        return self._size

    @property
    def depth(self) -> int:
        return self._depth

    @property
    def access(self) -> Access:
        return self._access

    def open(self) -> io.BufferedReader:
        with reading(self.where):
            return open_window(self._stream(), self._start, self._size, self.where)

    def _read(self) -> bytes:
        stream = self._stream()
        stream.seek(self._start)
        content = stream.read(self._size)
        if len(content) != self._size:
            raise EOFError(f"it ends after {len(content)} of {self._size} bytes")
        return content
