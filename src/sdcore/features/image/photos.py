"""`--codec jpeg`: stores a photo again, upright and in tiles. What is no photo stays without loss."""

from typing import Any

import numpy as np

from sdcore.features.image.decoding import check_image, decode_image, open_picture, pillow, upright_size
from sdcore.features.image.encoding import FILES, file_bytes, image_file, image_pixels
from sdcore.features.image.heic import is_heic
from sdcore.features.image.ids import MOST_IDS
from sdcore.features.image.jpeg import is_jpeg, jpeg_header
from sdcore.features.image.resizing import shrunk, shrunk_size
from sdcore.features.image.tiles import MAX_SIDE, Tiles, tiled_jpeg


def photo_file(value: Any, shorter_side: int | None, quality: int, mode: str | None) -> bytes:
    """A file that reads, in the column's `mode`, with the shape that `image_file` would give."""
    data = file_bytes(value) if isinstance(value, FILES) else image_file(value, None)
    if is_jpeg(data):
        header = jpeg_header(data)
        size = upright_size(header) if header else check_image(data)
        target = shrunk_size(size, shorter_side)
        # Otherwise each conversion, and each export that is read back, would lose a little more.
        if target == size and (tiles := Tiles.of(data)) and tiles.quality == quality:
            return image_file(data, None)
        pixels = decode_image(data, None, 2 * min(target))
    else:
        pixels = image_pixels(data, None)
        if mode in ("L", "RGB") and pixels.ndim == 3:
            pixels = pixels[..., :3]
        target = shrunk_size(pixels.shape, shorter_side)
        if not _is_photo(data, pixels) or max(target) > MAX_SIDE:
            return image_file(data, shorter_side)
    return tiled_jpeg(shrunk(pixels, target), quality)


def _is_photo(data: bytes, pixels: np.ndarray) -> bool:
    """JPEG has no alpha, and would ruin the class ids or depths of a column that is not declared as such."""
    if pixels.shape[2:] == (4,) or (not is_heic(data) and open_picture(data).mode[0] in "PIF"):
        return False
    return pillow().fromarray(pixels).getcolors(MOST_IDS) is None
