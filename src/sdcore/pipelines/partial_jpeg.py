"""Decodes only as much of a JPEG as a crop and a resize need."""

import math
import struct

import numpy as np

from sdcore.features.image_decoding import CHANNELS
from sdcore.features.image_jpeg import Bytes, JpegHeader, decode_jpeg
from sdcore.pipelines.geometry import Crop, Operation, Scale
from sdcore.pipelines.resizing import filters

# libjpeg's own shrinking is a poor filter. With this much left for the resize, its errors average out.
_LEFT_FOR_RESIZE = 1.5
_BASELINE_FRAME, _RESTART_INTERVAL, _START_OF_SCAN = 0xC0, 0xDD, 0xDA
_COLORSPACES = {"L": "GRAY", "RGB": "RGB", "RGBA": "RGBA"}
_BLOCK_ROWS = 16


def decode_for(
    data: Bytes, header: JpegHeader, mode: str, operations: list[Operation]
) -> tuple[np.ndarray, list[Operation]] | None:
    """H x W x C pixels, and what turns them into the result of `operations`. None leaves it to Pillow."""
    crop, rest = Crop(0, 0, header.height, header.width), list(operations)
    while rest and isinstance(inner := rest[0], Crop):
        crop = Crop(crop.top + inner.top, crop.left + inner.left, inner.height, inner.width)
        del rest[0]
    scale = rest[0] if rest and isinstance(rest[0], Scale) else None
    factor = _reduction(crop, scale) if scale else 1
    # Colour is interpolated from the next row of chroma samples, so that row must be decoded too.
    needed = crop.top + crop.height + 2 * factor
    pixels = _top_rows(data, header, mode, math.ceil(needed / _BLOCK_ROWS) * _BLOCK_ROWS, factor)
    if pixels is None:
        at_least = math.ceil(header.height / factor), math.ceil(header.width / factor)
        pixels = decode_jpeg(data, mode, at_least)
        if pixels is None or pixels.shape[:2] != at_least:
            return None
        pixels = np.atleast_3d(pixels)
    if scale is None or factor == 1:
        return pixels, [crop, *rest]
    top, left, height, width = (side / factor for side in crop)
    hull = pixels[int(top) : math.ceil(top + height), int(left) : math.ceil(left + width)]
    return hull, [scale._replace(box=(left % 1, top % 1, width, height)), *rest[1:]]


def _reduction(crop: Crop, scale: Scale) -> int:
    if not filters(scale.interpolation, scale.antialias):
        return 1
    room = min(crop.height / max(scale.height, 16), crop.width / max(scale.width, 16)) / _LEFT_FOR_RESIZE
    return next((factor for factor in (8, 4, 2) if factor <= room), 1)


def _top_rows(data: Bytes, header: JpegHeader, mode: str, rows: int, factor: int) -> np.ndarray | None:
    """Decode a copy whose header claims only `rows` rows: the decoder never works on those below."""
    if rows >= header.height or (frame := _frame_of_one_scan(data)) is None:
        return None
    import simplejpeg

    shortened = bytearray(data)
    struct.pack_into(">H", shortened, frame + 5, rows)
    height, width = rows // factor, math.ceil(header.width / factor)
    pixels = np.empty((height, width, *(CHANNELS[mode] or (1,))), np.uint8)
    try:
        simplejpeg.decode_jpeg(
            shortened, _COLORSPACES[mode], min_height=height, min_width=width, buffer=pixels
        )
    except ValueError as error:
        # It meets the unread rows on its way to the end marker, after the last pixel is written.
        if "extraneous bytes before marker 0xd9" not in str(error):
            return None
    return pixels


def _frame_of_one_scan(data: Bytes) -> int | None:
    """Where the frame header lies, if the file is baseline, with one scan and no restart markers."""
    at, frame = 2, None
    try:
        while True:
            lead, marker, length, first = struct.unpack_from(">BBHB", data, at)
            if lead != 0xFF or marker in (0xFF, _RESTART_INTERVAL):
                return None
            if marker == _START_OF_SCAN:
                return frame if frame and first == data[frame + 9] else None
            if marker == _BASELINE_FRAME:
                frame = at
            at += 2 + length
    except struct.error:
        return None
