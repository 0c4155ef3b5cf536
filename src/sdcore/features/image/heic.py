"""HEIC photos, which only a build decodes."""

import io

import numpy as np

from sdcore.extras import require
from sdcore.features.image.decoding import check_pixels, damage_as_bad_input, picture_pixels, pillow

_BRANDS = {b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1"}


def is_heic(data: bytes) -> bool:
    if data[4:8] != b"ftyp":
        return False
    brands = {data[at : at + 4] for at in range(8, min(int.from_bytes(data[:4]), 256), 4)}
    # AVIF shares the container and its general brands, and Pillow reads it.
    return bool(brands & _BRANDS) and not brands & {b"avif", b"avis"}


def heic_pixels(data: bytes, mode: str | None) -> np.ndarray:
    """The primary picture in 8 bits. libheif turns it as the container says, which EXIF only repeats."""
    library = require("pillow_heif", "heic")
    with damage_as_bad_input():
        photo = library.open_heif(io.BytesIO(data), convert_hdr_to_8bit=True)
        check_pixels(photo.size[1], photo.size[0])
        # Decoding may correct the size, so it comes first.
        samples = photo.data
        picture = pillow().frombytes(photo.mode, photo.size, samples, "raw", photo.mode, photo.stride)
    return picture_pixels(picture.convert("RGBA") if photo.has_alpha else picture, mode)
