"""Numeric variables of MAT files older than version 7.3.

SciPy can only load a variable whole, and SVHN's largest is 1.6 GB. MATLAB stores arrays column by column,
so the slices along the last axis lie one after another and can be streamed.
"""

import io
import math
import struct
from typing import Any, BinaryIO

import numpy as np

from sdcore.errors import SourceError
from sdcore.sources.archives.member import Member
from sdcore.sources.archives.streams import DAMAGE_HINT, open_window, reading
from sdcore.sources.formats.raw_arrays import WRONG_FILE_HINT, RawArray, read_header, streamed

_MATRIX, _COMPRESSED, _COMPLEX = 14, 15, 0x08
_NUMERIC_CLASSES = range(6, 16)
_TYPES = {1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 7: "f4", 9: "f8", 12: "i8", 13: "u8"}
_MAX_FIELD_BYTES = 4096


def read_mat(member: Member, variable: str) -> RawArray:
    """The variable with its last axis first. Values keep their stored type, which may be narrower."""
    file, where = member.open(), f"{variable} in {member.where}"
    if read_header(file, 128, member.where)[124:] != b"\0\1IM":
        raise SourceError(
            f"{member.where} is not a little-endian MAT file of version 5 to 7", WRONG_FILE_HINT
        )
    start = 128
    while start < member.size:
        file.seek(start)
        kind, size = struct.unpack("<II", read_header(file, 8, member.where))
        stream: BinaryIO = open_window(file, start + 8, size, member.where)
        start += 8 + size
        if kind == _COMPRESSED:
            stream = io.BufferedReader(_Inflated(stream))
            kind, size = struct.unpack("<II", read_header(stream, 8, where))
        if kind != _MATRIX:
            raise SourceError(f"{member.where} holds an element of the unknown type {kind}", DAMAGE_HINT)
        flags, sizes, name = (_field(stream, member.where) for _ in range(3))
        if name == variable.encode():
            with reading(where):
                return _values(stream, where, flags, tuple(np.frombuffer(sizes, "<i4").tolist()))
    raise SourceError(f"{member.where} has no variable {variable}", WRONG_FILE_HINT)


def _values(stream: BinaryIO, where: str, flags: bytes, shape: tuple[int, ...]) -> RawArray:
    kind, size, inline = _tag(stream, where)
    if flags[0] not in _NUMERIC_CLASSES or flags[1] & _COMPLEX or kind not in _TYPES:
        raise SourceError(f"{where} is not an array of real numbers", WRONG_FILE_HINT)
    dtype = np.dtype("<" + _TYPES[kind])
    if size != math.prod(shape) * dtype.itemsize:
        raise SourceError(f"{where} has {size} bytes for the shape {shape}", DAMAGE_HINT)
    values = stream if inline is None else io.BytesIO(inline)
    return streamed(values, where, shape[::-1], dtype, padding=7).transposed(*reversed(range(len(shape) - 1)))


def _tag(stream: BinaryIO, where: str) -> tuple[int, int, bytes | None]:
    """An element's type and size, and its content where that is short enough to share the tag."""
    tag = read_header(stream, 8, where)
    kind, short_size, size = struct.unpack("<HHI", tag)
    return (kind, short_size, tag[4 : 4 + short_size]) if short_size else (kind, size, None)


def _field(stream: BinaryIO, where: str) -> bytes:
    _, size, inline = _tag(stream, where)
    if size > _MAX_FIELD_BYTES:
        raise SourceError(f"{where} claims a header of {size} bytes", DAMAGE_HINT)
    return read_header(stream, size + -size % 8, where)[:size] if inline is None else inline


class _Inflated(io.RawIOBase):
    def __init__(self, stream: BinaryIO) -> None:
        from isal import igzip_lib

        self._stream = stream
        self._inflater = igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_ZLIB)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not self._inflater.eof:
            hungry = self._inflater.needs_input
            packed = self._stream.read(1 << 18) if hungry else b""
            if piece := self._inflater.decompress(packed, len(buffer)):
                buffer[: len(piece)] = piece
                return len(piece)
            if hungry and not packed and not self._inflater.eof:
                raise EOFError("its compressed data breaks off")
        return 0
