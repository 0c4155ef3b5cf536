"""JPEG files through libjpeg-turbo, which decodes into a caller's buffer and at a reduced scale."""

import struct
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from sdcore.errors import BadInput

Bytes = bytes | memoryview

ORIENTATION_TAG = 0x0112
COLORSPACES = {"L": "GRAY", "RGB": "RGB", "RGBA": "RGBA", "CMYK": "CMYK"}
_APP1, _START_OF_SCAN = 0xE1, 0xDA
# The warnings of libjpeg that mean lost pixels. The rest concern padding and odd headers.
_LOSSES = ("premature end", "bad huffman code", "bad arithmetic code", "instead of rst")


class JpegHeader(NamedTuple):
    """`height` and `width` are as stored, before `orientation` is applied."""

    height: int
    width: int
    mode: str
    orientation: int


def is_jpeg(data: Bytes) -> bool:
    return bytes(data[:3]) == b"\xff\xd8\xff"


def jpeg_header(data: Bytes) -> JpegHeader | None:
    """None for what Pillow must read: another format, CMYK, or a header that libjpeg-turbo dislikes."""
    if not is_jpeg(data):
        return None
    import simplejpeg

    try:
        height, width, colorspace, _ = simplejpeg.decode_jpeg_header(data)
    except (ValueError, KeyError):  # KeyError: a chroma subsampling that simplejpeg has no name for
        return None
    if colorspace in ("CMYK", "YCCK"):
        return None
    return JpegHeader(height, width, "L" if colorspace == "Gray" else "RGB", _orientation(data))


def decode_jpeg(
    data: Bytes, mode: str, at_least: tuple[int, int] = (0, 0), buffer: np.ndarray | None = None
) -> np.ndarray | None:
    """The pixels as stored, or None after a warning that may be harmless. Lost pixels raise `BadInput`."""
    import simplejpeg

    try:
        pixels: np.ndarray = simplejpeg.decode_jpeg(
            data, COLORSPACES[mode], min_height=at_least[0], min_width=at_least[1], buffer=buffer
        )
    except ValueError as error:
        if any(loss in str(error).lower() for loss in _LOSSES):
            raise BadInput(f"the JPEG is truncated or corrupt ({error})") from error
        return None
    return pixels[..., 0] if mode == "L" else pixels


def _orientation(data: Bytes) -> int:
    """The EXIF orientation; 1 where it is absent or broken.

    Every read asks for it, and Pillow's parser takes longer than the decoding of a small picture.
    """
    with suppress(struct.error):
        for marker, content in segments(data):
            if marker == _APP1 and content[:6] == b"Exif\0\0":
                return _tiff_orientation(content[6:])
    return 1


def segments(data: Bytes) -> Iterator[tuple[int, memoryview]]:
    """The marker and content of each segment, up to the header of the first scan or a fault."""
    view, at, marker = memoryview(data), 2, 0
    while marker != _START_OF_SCAN and at + 4 <= len(view):
        lead, marker, length = struct.unpack_from(">BBH", view, at)
        if lead != 0xFF:
            return
        # A marker may be preceded by any number of 0xFF bytes.
        if marker != 0xFF:
            yield marker, view[at + 4 : at + 2 + length]
        at += 1 if marker == 0xFF else 2 + length


def _tiff_orientation(tiff: memoryview) -> int:
    order = {b"II": "<", b"MM": ">"}.get(bytes(tiff[:2]))
    if order is None:
        return 1
    (directory,) = struct.unpack_from(order + "I", tiff, 4)
    (count,) = struct.unpack_from(order + "H", tiff, directory)
    for entry in range(directory + 2, directory + 2 + 12 * count, 12):
        tag, kind = struct.unpack_from(order + "HH", tiff, entry)
        if tag == ORIENTATION_TAG:
            value: int = struct.unpack_from(order + ("I" if kind == 4 else "H"), tiff, entry + 8)[0]
            return value if 1 <= value <= 8 else 1
    return 1
