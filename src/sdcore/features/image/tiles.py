"""JPEG files in which any rectangle of small tiles decodes without the rest.

They are ordinary baseline files. A restart marker ends each tile, so a tile starts on a byte and owes nothing
to those before it, and the tiles under a crop, put behind the header, are a JPEG file again.
"""

import io
import struct
from typing import NamedTuple, Self

import numpy as np

from sdcore.features.image.decoding import pillow
from sdcore.features.image.jpeg import Bytes, segments

MAX_SIDE = 65_500
# Narrower tiles spare a crop more pixels, but each takes four bytes.
_WIDEST_TILE = 32
_COMMENT, _BASELINE_FRAME, _RESTART_INTERVAL = 0xFE, 0xC0, 0xDD
_RESTARTS, _END = bytes(range(0xD0, 0xD8)), b"\xd9"
# The side of the blocks that are coded together, by each channel's sampling factors: grey and 4:2:0.
_UNITS = {b"\x11": 8, b"\x22\x11\x11": 16}
_SIGNATURE = b"sd tiles, quality "


def tiled_jpeg(pixels: np.ndarray, quality: int) -> bytes:
    """Of H x W or H x W x 3 pixels."""
    unit, subsampling = (8, "4:4:4") if pixels.ndim == 2 else (16, "4:2:0")
    across = -(-pixels.shape[1] // unit)
    units = max(count for count in range(1, _WIDEST_TILE // unit + 1) if across % count == 0)
    file, comment = io.BytesIO(), _SIGNATURE + b"%d" % quality
    pillow().fromarray(pixels).save(
        file, "JPEG", quality=quality, subsampling=subsampling, restart_marker_blocks=units, comment=comment
    )
    return file.getvalue()


class Tiles(NamedTuple):
    """The layout of a file that `tiled_jpeg` wrote. `size_at` and `scan_at` are offsets into `data`."""

    data: Bytes
    quality: int
    height: int
    width: int
    tile_height: int
    tile_width: int
    size_at: int
    scan_at: int

    @classmethod
    def of(cls, data: Bytes) -> Self | None:
        """None for any other file, whose restart markers may come with faults that only the whole shows."""
        if _SIGNATURE not in bytes(data[:48]):
            return None
        contents, starts, at = {}, {}, 2
        for marker, content in segments(data):
            contents[marker], starts[marker] = bytes(content), at + 4
            at += 4 + len(content)
        try:
            frame, quality = contents[_BASELINE_FRAME], int(contents[_COMMENT].removeprefix(_SIGNATURE))
            (height, width), unit = struct.unpack_from(">HH", frame, 1), _UNITS[frame[7::3]]
            units = int.from_bytes(contents[_RESTART_INTERVAL])
        except (KeyError, ValueError, struct.error):  # Another program wrote it again, and kept the comment.
            return None
        if not units or -(-width // unit) % units:
            return None
        return cls(data, quality, height, width, unit, unit * units, starts[_BASELINE_FRAME] + 1, at)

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

    def cut(self, rows: range, columns: range) -> bytearray | None:
        """A file of these tiles alone. None if a marker is lost or astray, and tiles could be mistaken."""
        down, across = map(len, self.under(0, 0, self.height, self.width))
        view = memoryview(self.data)
        scan = np.frombuffer(view, np.uint8, offset=self.scan_at)
        # Within a tile, every 0xFF is followed by a zero.
        codes = (scan[:-1] == 0xFF).nonzero()[0] + 1
        codes = codes[scan[codes] != 0]
        if scan[codes].tobytes() != _markers(down * across):
            return None
        # Tile n, with the marker that ends it, lies from edges[n] to edges[n + 1].
        edges = np.concatenate(([0], codes + 1)) + self.scan_at
        starts, ends = (
            each.reshape(down, across)[rows.start : rows.stop, columns.start : columns.stop]
            for each in (edges[:-1], edges[1:])
        )
        spans = zip(starts[:, 0].tolist(), ends[:, -1].tolist(), strict=True)
        file = bytearray().join([view[: self.scan_at], *[view[start:end] for start, end in spans]])
        struct.pack_into(">HH", file, self.size_at, *self.size(rows, columns))
        new_codes = (ends - starts).cumsum() + (self.scan_at - 1)
        np.frombuffer(file, np.uint8)[new_codes] = np.frombuffer(_markers(len(new_codes)), np.uint8)
        return file


def _markers(tiles: int) -> bytes:
    return (_RESTARTS * (tiles // 8 + 1))[: tiles - 1] + _END
