"""Decodes only as much of a JPEG as a crop and a resize need."""

import math
import struct

import numpy as np

from sdcore.features.image.decoding import CHANNELS
from sdcore.features.image.jpeg import Bytes, JpegHeader
from sdcore.features.image.resizing import filters
from sdcore.pipelines.images.geometry import Crop, Operation, Scale

# libjpeg's own shrinking is a poor filter. With this much left for the resize, its errors average out.
_LEFT_FOR_RESIZE = 2
_BASELINE_FRAME, _QUANTISATION, _RESTART_INTERVAL, _START_OF_SCAN = 0xC0, 0xDB, 0xDD, 0xDA
_COLORSPACES = {"L": "GRAY", "RGB": "RGB", "RGBA": "RGBA"}
_BLOCK_ROWS = 16


class PartialJpeg:
    """A plan: `decode` gives pixels of `shape`, and `operations` turn those into what was asked for."""

    __slots__ = ("_colorspace", "_data", "_fast", "_frame", "_rows", "operations", "shape")

    def __init__(self, data: Bytes, header: JpegHeader, mode: str, operations: list[Operation]) -> None:
        crop, rest = Crop(0, 0, header.height, header.width), list(operations)
        while rest and isinstance(inner := rest[0], Crop):
            crop = Crop(crop.top + inner.top, crop.left + inner.left, inner.height, inner.width)
            del rest[0]
        scale = rest[0] if rest and isinstance(rest[0], Scale) else None
        factor = _reduction(crop, scale) if scale else 1
        # Colour is interpolated from the next row of chroma samples, so that row must be decoded too.
        rows = math.ceil((crop.top + crop.height + 2 * factor) / _BLOCK_ROWS) * _BLOCK_ROWS
        frame, step = _survey(data)
        self._frame = frame if rows < header.height else None
        # The fast inverse DCT is within 43 dB of the exact one, but for files of a quality over 95.
        self._fast = scale is not None and step > 1
        self._rows = rows if self._frame else header.height
        self._data, self._colorspace = data, _COLORSPACES[mode]
        self.shape = (math.ceil(self._rows / factor), math.ceil(header.width / factor), *CHANNELS[mode])
        if scale and factor > 1:
            top, left, height, width = (side / factor for side in crop)
            rest[0] = scale._replace(box=(left % 1, top % 1, width, height))
            crop = Crop(int(top), int(left), math.ceil(top % 1 + height), math.ceil(left % 1 + width))
        self.operations = [crop, *rest]

    def decode(self, scratch: np.ndarray) -> np.ndarray | None:
        """The pixels, in `scratch`. None if libjpeg complains, which leaves the file to the plain path."""
        import simplejpeg

        data: Bytes | bytearray = self._data
        if self._frame:
            # With a header that claims fewer rows, the decoder never works on those below the crop.
            data = bytearray(data)
            struct.pack_into(">H", data, self._frame + 5, self._rows)
        height, width = self.shape[:2]
        try:
            simplejpeg.decode_jpeg(
                data, self._colorspace, self._fast, min_height=height, min_width=width, buffer=scratch
            )
        except ValueError as error:
            # It meets the unread rows on its way to the end marker, after the last pixel is written.
            if not self._frame or "extraneous bytes before marker 0xd9" not in str(error):
                return None
        return np.ndarray(self.shape, np.uint8, scratch)


def _reduction(crop: Crop, scale: Scale) -> int:
    if not filters(scale.interpolation, scale.antialias):
        return 1
    room = min(crop.height / max(scale.height, 16), crop.width / max(scale.width, 16)) / _LEFT_FOR_RESIZE
    return next((factor for factor in (8, 4, 2) if factor <= room), 1)


def _survey(data: Bytes) -> tuple[int | None, int]:
    """Where the frame header lies, and the step by which the first table rounds a block's mean.

    The first is None unless the file is baseline, with one scan and no restart markers.
    """
    at, frame, step, restarts = 2, None, 0, False
    try:
        while True:
            lead, marker, length, first, second = struct.unpack_from(">BBHBB", data, at)
            if lead != 0xFF or marker == 0xFF:
                return None, 0
            if marker == _START_OF_SCAN:
                return frame if frame and first == data[frame + 9] and not restarts else None, step
            if marker == _BASELINE_FRAME:
                frame = at
            elif marker == _QUANTISATION:
                step = step or second
            elif marker == _RESTART_INTERVAL:
                restarts = True
            at += 2 + length
    except struct.error:
        return None, 0
