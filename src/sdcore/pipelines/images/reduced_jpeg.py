"""Decodes a JPEG at the smallest scale that a crop and a resize allow, and if it can only under the crop."""

import math

import numpy as np

from sdcore.features.image.decoding import CHANNELS
from sdcore.features.image.jpeg import COLORSPACES, Bytes, JpegHeader, segments
from sdcore.features.image.resizing import filters
from sdcore.features.image.tiles import Tiles
from sdcore.pipelines.images.geometry import Crop, Operation, Scale

# libjpeg's own shrinking is a poor filter. With this much left for the resize, its errors average out.
_LEFT_FOR_RESIZE = 2
_QUANTISATION = 0xDB
# In a tiny picture libjpeg spreads the colours in another way, and two scales give one size.
_LEAST_SIDE = 16


class ReducedJpeg:
    """`decode` gives pixels of `shape`. Each list of `operations` turns them into what its plan asked for."""

    __slots__ = ("_colorspace", "_data", "_fast", "_tiles", "operations", "shape")

    def __init__(self, data: Bytes, header: JpegHeader, mode: str, plans: list[list[Operation]]) -> None:
        parts = [_taken_apart(header, plan) for plan in plans]
        factor = min(_reduction(crop, scale) if scale else 1 for crop, scale, _ in parts)
        # The fast inverse DCT is within 43 dB of the exact one, but for files of a quality over 95.
        self._fast = all(scale for _, scale, _ in parts) and _first_step(data) > 1
        self._data, self._colorspace = data, COLORSPACES[mode]
        self._tiles = _tiles_under(data, [crop for crop, _, _ in parts], factor)
        size, above, before = (header.height, header.width), 0, 0
        if self._tiles:
            tiles, rows, columns = self._tiles
            size = tiles.size(rows, columns)
            above, before = rows.start * tiles.tile_height, columns.start * tiles.tile_width
        self.shape = (math.ceil(size[0] / factor), math.ceil(size[1] / factor), *CHANNELS[mode])
        self.operations: list[list[Operation]] = []
        for crop, scale, rest in parts:
            crop = Crop(crop.top - above, crop.left - before, crop.height, crop.width)
            if scale and factor > 1:
                top, left, height, width = (side / factor for side in crop)
                rest[0] = scale._replace(box=(left % 1, top % 1, width, height))
                crop = Crop(int(top), int(left), math.ceil(top % 1 + height), math.ceil(left % 1 + width))
            self.operations.append([crop, *rest])

    def decode(self, scratch: np.ndarray) -> np.ndarray | None:
        """The pixels, in `scratch`. None if libjpeg complains, which leaves the file to the plain path."""
        import simplejpeg

        data = Tiles.cut(*self._tiles) if self._tiles else self._data
        height, width = self.shape[:2]
        try:
            simplejpeg.decode_jpeg(
                data, self._colorspace, self._fast, min_height=height, min_width=width, buffer=scratch
            )
        except ValueError:
            return None
        return np.ndarray(self.shape, np.uint8, scratch)


def _taken_apart(header: JpegHeader, plan: list[Operation]) -> tuple[Crop, Scale | None, list[Operation]]:
    """The first crops as one, the resize that comes next if one does, and all that follows the crops."""
    crop, rest = Crop(0, 0, header.height, header.width), list(plan)
    while rest and isinstance(inner := rest[0], Crop):
        crop = Crop(crop.top + inner.top, crop.left + inner.left, inner.height, inner.width)
        del rest[0]
    return crop, rest[0] if rest and isinstance(rest[0], Scale) else None, rest


def _tiles_under(data: Bytes, crops: list[Crop], factor: int) -> tuple[Tiles, range, range] | None:
    """The tiles that give the crops the very pixels that the whole file would. None to decode the whole."""
    if not (tiles := Tiles.of(data)) or not tiles.lengths:
        return None
    # A decoded pixel takes some of its colour from its neighbours. It stands for `factor` stored ones.
    rows, columns = tiles.under(
        min(crop.top for crop in crops) - factor,
        min(crop.left for crop in crops) - factor,
        max(crop.top + crop.height for crop in crops) + factor,
        max(crop.left + crop.width for crop in crops) + factor,
    )
    size = tiles.size(rows, columns)
    return None if min(size) < _LEAST_SIDE or size == (tiles.height, tiles.width) else (tiles, rows, columns)


def _reduction(crop: Crop, scale: Scale) -> int:
    if not filters(scale.interpolation, scale.antialias):
        return 1
    room = min(crop.height / max(scale.height, _LEAST_SIDE), crop.width / max(scale.width, _LEAST_SIDE))
    return next((factor for factor in (8, 4, 2) if factor * _LEFT_FOR_RESIZE <= room), 1)


def _first_step(data: Bytes) -> int:
    """The step by which the first quantisation table rounds a block's mean."""
    return next(
        (table[1] for marker, table in segments(data) if marker == _QUANTISATION and len(table) > 1), 0
    )
