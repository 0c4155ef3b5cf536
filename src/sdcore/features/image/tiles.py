"""JPEG files in which any rectangle of small tiles decodes without the rest.

They are ordinary baseline files. A restart marker ends each tile, so a tile starts on a byte and owes nothing
to those before it, and the tiles under a crop, put behind the header, are a JPEG file again. An index, in a
segment that other programs pass over, spares each read the search for the markers.
"""

import io
import struct
import zlib
from typing import NamedTuple, Self

import numpy as np

from sdcore.features.image.decoding import pillow
from sdcore.features.image.jpeg import Bytes, segments

MAX_SIDE = 65_500
# Narrower tiles spare a crop more pixels, but each takes six bytes. Wide pictures have wider ones.
_TILE_WIDTH, _TILES_ACROSS = 32, 16
_BASELINE_FRAME, _APP9, _SIGNATURE = 0xC0, b"\xff\xe9", b"sd tiles\0"
_RESTARTS, _END = bytes(range(0xD0, 0xD8)), b"\xd9"
# The index follows the JFIF segment: marker, length, signature, and a CRC-32 of all from there to the scan.
_INDEX_AT, _OPENING = 20, struct.Struct(">2sH9sI")
# The quality, a tile's height and width, and from the index's end to: the picture's size, the scan, the end.
_LAYOUT = struct.Struct(">BBHHHI")
# Then come the bytes of each tile, with the marker that ends it.
_LENGTH = np.dtype("<u2")
_LAYOUT_AT = _INDEX_AT + _OPENING.size
_LENGTHS_AT = _LAYOUT_AT + _LAYOUT.size
_MOST_TILES, _MOST_BYTES = 32_000, 65_535


def tiled_jpeg(pixels: np.ndarray, quality: int) -> bytes:
    """Of H x W or H x W x 3 pixels."""
    # The side of the blocks that are coded together. A tile is a row of them, and no tile may wrap.
    unit, subsampling = (8, "4:4:4") if pixels.ndim == 2 else (16, "4:2:0")
    across = -(-pixels.shape[1] // unit)
    most = max(_TILE_WIDTH // unit, across // _TILES_ACROSS)
    units = max(count for count in range(1, most + 1) if across % count == 0)
    file = io.BytesIO()
    pillow().fromarray(pixels).save(
        file, "JPEG", quality=quality, subsampling=subsampling, restart_marker_blocks=units
    )
    return _indexed(file.getvalue(), quality, unit, unit * units)


def _indexed(data: bytes, quality: int, tile_height: int, tile_width: int) -> bytes:
    starts, scan_at = {}, 2
    for marker, content in segments(data):
        starts[marker], scan_at = scan_at, scan_at + 4 + len(content)
    scan = np.frombuffer(data, np.uint8, offset=scan_at)
    # Within a tile, every 0xFF is followed by a zero.
    lengths = np.diff(np.flatnonzero((scan[:-1] == 0xFF) & (scan[1:] != 0)) + 2, prepend=0)
    if len(lengths) > _MOST_TILES or lengths.max() > _MOST_BYTES:
        lengths = lengths[:0]
    offsets = (at - _INDEX_AT for at in (starts[_BASELINE_FRAME] + 5, scan_at, len(data)))
    index = _LAYOUT.pack(quality, tile_height, tile_width, *offsets) + lengths.astype(_LENGTH).tobytes()
    checksum = zlib.crc32(index + data[_INDEX_AT:scan_at])
    opening = _OPENING.pack(_APP9, _OPENING.size - 2 + len(index), _SIGNATURE, checksum)
    return b"".join([data[:_INDEX_AT], opening, index, data[_INDEX_AT:]])


class Tiles(NamedTuple):
    """A file that `tiled_jpeg` wrote. `lengths` is empty if they did not fit into the index."""

    data: memoryview
    quality: int
    height: int
    width: int
    tile_height: int
    tile_width: int
    lengths: memoryview
    size_at: int
    scan_at: int

    @classmethod
    def of(cls, data: Bytes) -> Self | None:
        """None for any other file, and for one whose index has stopped being true of it."""
        if len(data) < _LENGTHS_AT:
            return None
        _, length, signature, checksum = _OPENING.unpack_from(data, _INDEX_AT)
        if signature != _SIGNATURE:
            return None
        quality, tile_height, tile_width, size_at, scan_at, end = _LAYOUT.unpack_from(data, _LAYOUT_AT)
        view, after = memoryview(data), _INDEX_AT + 2 + length
        size_at, scan_at = after + size_at, after + scan_at
        if after + end != len(data) or zlib.crc32(view[_LAYOUT_AT:scan_at]) != checksum:
            return None
        height, width = struct.unpack_from(">HH", data, size_at)
        lengths = view[_LENGTHS_AT:after]
        return cls(view, quality, height, width, tile_height, tile_width, lengths, size_at, scan_at)

    def under(self, top: int, left: int, bottom: int, right: int) -> tuple[range, range]:
        """The rows and columns of the tiles that hold these pixels."""
        return (
            range(max(top, 0) // self.tile_height, -(-min(bottom, self.height) // self.tile_height)),
            range(max(left, 0) // self.tile_width, -(-min(right, self.width) // self.tile_width)),
        )

    def size(self, rows: range, columns: range) -> tuple[int, int]:
        return (
            min(rows.stop * self.tile_height, self.height) - rows.start * self.tile_height,
            min(columns.stop * self.tile_width, self.width) - columns.start * self.tile_width,
        )

    def cut(self, rows: range, columns: range) -> bytearray:
        """A file of these tiles alone. libjpeg finds damage within them as it would in the whole."""
        lengths = np.frombuffer(self.lengths, _LENGTH).astype(np.intp)
        grid, wanted = (-1, -(-self.width // self.tile_width)), slice(rows.start, rows.stop)
        ends = lengths.cumsum().reshape(grid)[wanted, columns.stop - 1]
        lengths = lengths.reshape(grid)[wanted, columns.start : columns.stop]
        spans, scan = zip(ends.tolist(), lengths.sum(1).tolist(), strict=True), self.data[self.scan_at :]
        file = bytearray().join([self.data[: self.scan_at], *[scan[end - size : end] for end, size in spans]])
        struct.pack_into(">HH", file, self.size_at, *self.size(rows, columns))
        # The markers count from 0 to 7 over and over, and must do so in the new file too.
        codes = (_RESTARTS * (lengths.size // 8 + 1))[: lengths.size - 1] + _END
        np.frombuffer(file, np.uint8, offset=self.scan_at - 1)[lengths.cumsum()] = np.frombuffer(
            codes, np.uint8
        )
        return file
