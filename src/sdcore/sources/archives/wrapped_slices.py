"""A tar that was cut into byte slices, any of which may then have been put into a zip of its own."""

import io
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from sdcore.errors import SourceError
from sdcore.sources.archives.member import packed
from sdcore.sources.archives.reading import Member, members
from sdcore.sources.archives.streams import BUFFER_BYTES, open_joined, reading


def is_zip(path: Path) -> bool:
    """The first bytes decide: a bare slice may have been saved under a `.zip` name."""
    with reading(str(path)), path.open("rb") as file:
        return file.read(4) == b"PK\x03\x04"


def sliced_members(slices: Sequence[Path]) -> Iterator[Member]:
    """The members of the joined archive, in one pass."""
    if not any(path.is_file() and is_zip(path) for path in slices):
        yield from members(slices)
        return
    origin = f"{slices[0]} and {len(slices) - 1} more slices"
    with reading(origin):
        joined: io.BufferedReader = io.BufferedReader(_Chain(map(_unwrap, slices)), BUFFER_BYTES)
        yield from (found for found in packed("tar", joined, origin, 1, False) if isinstance(found, Member))


def _unwrap(path: Path) -> io.BufferedReader:
    if not is_zip(path):
        return open_joined([path])
    inner = list(members(path))
    if len(inner) != 1:
        raise SourceError(f"{path} holds {len(inner)} files instead of one slice", "download it again")
    return inner[0].open()


class _Chain(io.RawIOBase):
    def __init__(self, streams: Iterator[io.BufferedReader]) -> None:
        self._streams = streams
        self._current = next(streams, None)
        self._position = 0

    def seekable(self) -> bool:
        # A decompressor skips ahead by reading, but only over a stream that says this.
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        if (offset, whence) != (0, io.SEEK_CUR):
            raise io.UnsupportedOperation("zipped slices can be read only from start to end")
        return self._position

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while self._current:
            if count := self._current.readinto(buffer):
                self._position += count
                return count
            self._current.close()
            self._current = next(self._streams, None)
        return 0
