"""Read-only byte streams: slices joined into one file, a range of a stream, and decompression."""

import bisect
import bz2
import io
import itertools
import lzma
import os
import tempfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, cast

from sdcore.errors import LIBRARY_FAULTS, SdError, SourceError, library_error

BUFFER_BYTES = 1 << 16
_SPOOL_MEMORY_BYTES = 192 << 20
DAMAGE_HINT = "the file may be cut short or damaged: download or copy it again"
_COMPRESSIONS = {b"\x1f\x8b\x08": "gzip", b"BZh": "bzip2", b"\xfd7zXZ\0": "xz"}


def unreadable(where: str, error: Exception) -> SdError:
    if isinstance(error, LIBRARY_FAULTS):
        return library_error(error, f"reading {where}")
    if isinstance(error, FileNotFoundError | PermissionError):
        return SourceError(f"cannot read {where}: {error.strerror}", "check its path, links and permissions")
    return SourceError(f"cannot read {where}: {str(error) or type(error).__name__}", DAMAGE_HINT)


@contextmanager
def reading(where: str) -> Iterator[None]:
    """Name the file in any failure. Parsers raise a dozen unrelated exception types on bad bytes."""
    try:
        yield
    except SdError:
        raise
    except Exception as error:
        raise unreadable(where, error) from error


class _Positioned(io.RawIOBase):
    """A seekable stream of a known size; a subclass says how to read at a position."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self._position, self._size)[whence]
        if position < 0:
            raise OSError("a position lies before the start of the file")
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        view = memoryview(buffer).cast("B")[: max(0, self._size - self._position)]
        filled = 0
        while filled < len(view):
            count = self._read_at(self._position, view[filled:])
            filled += count
            self._position += count
        return filled

    def _read_at(self, position: int, view: memoryview) -> int:
        """Read at least one byte, or raise."""
        raise NotImplementedError


class _Joined(_Positioned):
    """It closes when dropped, so a member stays readable for as long as somebody holds it."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self._descriptors: dict[int, int] = {}
        self._paths = paths
        self._starts = [0, *itertools.accumulate(path.stat().st_size for path in paths)]
        super().__init__(self._starts[-1])

    def _read_at(self, position: int, view: memoryview) -> int:
        index = bisect.bisect_right(self._starts, position) - 1
        with reading(str(self._paths[index])):
            if index not in self._descriptors:
                self.release()
                self._descriptors[index] = os.open(self._paths[index], os.O_RDONLY)
            count = os.preadv(self._descriptors[index], [view], position - self._starts[index])
            if not count:
                raise EOFError("it shrank while it was being read")
        return count

    def release(self) -> None:
        while self._descriptors:
            os.close(self._descriptors.popitem()[1])

    def close(self) -> None:
        self.release()
        super().close()


class _Window(_Positioned):
    def __init__(self, stream: BinaryIO, start: int, size: int, where: str) -> None:
        super().__init__(size)
        self._stream, self._start, self._where = stream, start, where

    def _read_at(self, position: int, view: memoryview) -> int:
        with reading(self._where):
            self._stream.seek(self._start + position)
            # Decompressors build the bytes before they copy them, so a large read goes in pieces.
            count: int = cast(io.BufferedIOBase, self._stream).readinto(view[: 1 << 20])
            if not count:
                raise EOFError(f"it ends after {position} of {self._size} bytes")
        return count


def open_joined(paths: Sequence[Path]) -> io.BufferedReader:
    """The files' bytes, one after another."""
    return io.BufferedReader(_Joined(paths), BUFFER_BYTES)


def open_window(stream: BinaryIO, start: int, size: int, where: str) -> io.BufferedReader:
    """`size` bytes of a stream that others may share. A failure is a `SourceError` that names `where`."""
    return io.BufferedReader(_Window(stream, start, size, where), BUFFER_BYTES)


class _Spool(tempfile.SpooledTemporaryFile[bytes]):
    """It lives as long as the members that read it, so closing when dropped is no cause for a warning."""

    def __del__(self) -> None:
        self.close()


def spool() -> BinaryIO:
    """A scratch file that moves from memory to the temporary folder as it grows."""
    return cast(BinaryIO, _Spool(_SPOOL_MEMORY_BYTES))


def compression_of(head: bytes) -> str | None:
    return next((name for magic, name in _COMPRESSIONS.items() if head.startswith(magic)), None)


def first_block(head: bytes) -> bytes:
    """Up to 512 bytes of what a compressed stream that starts with `head` holds."""
    try:
        match compression_of(head):
            case "gzip":
                return zlib.decompressobj(zlib.MAX_WBITS | 16).decompress(head, 512)
            case "bzip2":
                return bz2.BZ2Decompressor().decompress(head, 512)
        return lzma.LZMADecompressor().decompress(head, 512)
    except (zlib.error, OSError, lzma.LZMAError):
        return b""


def decompressed(stream: io.BufferedReader) -> BinaryIO:
    """What a gzip, bzip2 or xz stream holds; any other stream as it is. A seek backwards starts over."""
    match compression_of(stream.peek(8)):
        case "gzip":
            from isal import igzip

            return cast(BinaryIO, igzip.IGzipFile(fileobj=stream, mode="rb"))
        case "bzip2":
            return cast(BinaryIO, bz2.BZ2File(stream))
        case "xz":
            return cast(BinaryIO, lzma.LZMAFile(stream))
    return stream
