"""One file of an archive or a folder."""

from __future__ import annotations

import io
import posixpath
from collections.abc import Iterator
from pathlib import Path

from sdcore.errors import SdError, SourceError
from sdcore.sources.archives.detection import archive_kind
from sdcore.sources.archives.names import LeftOut, Seeking, Stored
from sdcore.sources.archives.streams import open_joined, open_window, reading, unreadable

MAX_READ_BYTES = 2 << 30
MAX_DEPTH = 4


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
    def access(self) -> Seeking:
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
        return (found for found in self.contents() if isinstance(found, Member))

    def contents(self) -> Iterator[Member | LeftOut]:
        """The `members`, and between them whatever those leave out."""
        if self.depth >= MAX_DEPTH:
            raise SourceError(
                f"{self.where} is nested more than {MAX_DEPTH} archives deep", "unpack the outer archives"
            )
        with reading(self.where):
            stream = self.open()
            if kind := archive_kind(stream, self.filename):
                yield from packed(kind, stream, self.where, self.depth + 1, self.access == "by byte")
            else:
                yield self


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
    __slots__ = ("_depth", "_stored")

    def __init__(self, stored: Stored, origin: str, depth: int) -> None:
        super().__init__(stored.name, origin)
        self._stored, self._depth = stored, depth

    @property
    def size(self) -> int:
        return self._stored.size

    @property
    def depth(self) -> int:
        return self._depth

    @property
    def access(self) -> Seeking:
        return self._stored.seeking

    def open(self) -> io.BufferedReader:
        with reading(self.where):
            return open_window(self._stored.stream(), self._stored.start, self.size, self.where)

    def _read(self) -> bytes:
        stream = self._stored.stream()
        stream.seek(self._stored.start)
        content = stream.read(self.size)
        if len(content) != self.size:
            raise EOFError(f"it ends after {len(content)} of {self.size} bytes")
        return content


class HeldFile(Member):
    """A copy in memory, which can still be read when its archive has moved on."""

    __slots__ = ("_content",)

    def __init__(self, member: Member) -> None:
        super().__init__(member.name, member.origin)
        self._content = member.read()

    @property
    def size(self) -> int:
        return len(self._content)

    def open(self) -> io.BufferedReader:
        return open_window(io.BytesIO(self._content), 0, self.size, self.where)

    def _read(self) -> bytes:
        return self._content


def packed(
    kind: str, stream: io.BufferedReader, origin: str, depth: int, quick: bool
) -> Iterator[Member | LeftOut]:
    """What an archive holds. The arguments are those of `formats.listing`."""
    from sdcore.sources.archives.formats import listing

    for found in listing(kind, stream, origin, quick):
        yield PackedFile(found, origin, depth) if isinstance(found, Stored) else found
