"""From what a recipe yields to the image file or the pixels that a cache stores."""

import io
import os
import reprlib
from typing import Any

import numpy as np

from sdcore.errors import BadInput
from sdcore.features.image.decoding import (
    MAX_FILE_BYTES,
    check_image,
    damage_as_bad_input,
    decode_image,
    open_picture,
    picture_orientation,
    picture_pixels,
    pillow,
    upright_size,
)
from sdcore.features.image.heic import heic_pixels, is_heic
from sdcore.features.image.jpeg import ORIENTATION_TAG, is_jpeg, jpeg_header
from sdcore.features.image.resizing import Shrink, shrunk, shrunk_size
from sdcore.features.image.tiff import check_tiff, check_tiff_picture, is_tiff
from sdcore.features.numbers import cast_numbers

RESIZED_JPEG_QUALITY = 95
FILES = (bytes, bytearray, memoryview, str, os.PathLike)


def image_file(value: Any, shorter_side: int | None, shrink: Shrink = shrunk) -> bytes:
    """A file that decodes to its end. A given file is kept as it is, unless it is HEIC or has to shrink."""
    data = file_bytes(value) if isinstance(value, FILES) else png(_lossless_pixels(value))
    if is_heic(data):
        # As PNG, so that no job needs the extra.
        pixels = heic_pixels(data, None)
        return png(shrink(pixels, shrunk_size(pixels.shape, shorter_side)))
    header = jpeg_header(data) if shorter_side else None
    # A JPEG that must shrink is checked by the decoding that this takes.
    size = upright_size(header) if header else check_tiff(data) if is_tiff(data) else check_image(data)
    target = shrunk_size(size, shorter_side)
    if target == size:
        if header:
            check_image(data)
        return data
    # Decoding at twice the target leaves the filter enough pixels to work with.
    pixels = shrink(decode_image(data, None, 2 * min(target)), target)
    if not is_jpeg(data):
        return png(pixels)
    file = io.BytesIO()
    pillow().fromarray(pixels).save(file, "JPEG", quality=RESIZED_JPEG_QUALITY)
    return file.getvalue()


def image_pixels(value: Any, mode: str | None) -> np.ndarray:
    """The pixels of a file or a PIL image in `mode`; an array as it is."""
    if isinstance(value, FILES):
        data = file_bytes(value)
        if is_tiff(data):
            check_tiff(data)
        return heic_pixels(data, mode) if is_heic(data) else decode_image(data, mode)
    if not isinstance(value, np.ndarray) and isinstance(value, pillow().Image):
        return _pixels_of_picture(value, mode)
    return cast_numbers(value, np.dtype(np.uint8))


def stored_size(value: Any) -> tuple[tuple[int, int], int]:
    """The height and width of a checked file's, a PIL image's or an array's pixels, and their orientation."""
    if isinstance(value, bytes):
        if header := jpeg_header(value):
            return (header.height, header.width), header.orientation
        if is_heic(value):
            return heic_pixels(value, None).shape[:2], 1
        picture = open_picture(value)
        if picture.format == "TIFF":
            # Pillow turns a TIFF as it loads, and then drops the tag.
            turn: Any = picture.getexif().get(ORIENTATION_TAG)
            picture.load()
            turn = turn if turn in range(1, 9) else 1
            return picture.size if turn > 4 else picture.size[::-1], turn
        if picture.format == "PNG" and b"eXIf" not in value and b"exif" not in value:
            # To look for EXIF, Pillow would decode it all again.
            return (picture.height, picture.width), 1
        value = picture
    if isinstance(value, pillow().Image):
        orientation = picture_orientation(value)
        return (value.height, value.width), orientation
    return np.shape(value)[:2], 1


def png(pixels: np.ndarray) -> bytes:
    if pixels.ndim == 3 and pixels.shape[2] == 1:
        pixels = pixels[..., 0]
    if not pixels.size or not (pixels.ndim == 2 or (pixels.ndim == 3 and pixels.shape[2] <= 4)):
        raise BadInput(f"expected H x W or H x W x C pixels with up to 4 channels, got {pixels.shape}")
    file = io.BytesIO()
    # Higher levels take three times as long for a few percent.
    pillow().fromarray(pixels).save(file, "PNG", compress_level=3)
    return file.getvalue()


def _lossless_pixels(value: Any) -> np.ndarray:
    if isinstance(value, pillow().Image):
        pixels = _pixels_of_picture(value, None)
        return np.asarray(value) if value.mode == "I;16" else pixels
    if not hasattr(value, "__array__") and not isinstance(value, list):
        raise BadInput(
            f"expected an image's bytes or path, a PIL image or an array, got {reprlib.repr(value)}"
        )
    if isinstance(value, np.ndarray) and value.ndim == 2 and value.dtype in (np.uint16, np.bool_):
        return value
    return cast_numbers(value, np.dtype(np.uint8))


def _pixels_of_picture(picture: Any, mode: str | None) -> np.ndarray:
    # `PIL.Image.open` reads only the header, so the damage shows here.
    with damage_as_bad_input():
        if hasattr(picture, "tag_v2"):
            check_tiff_picture(picture)
        return picture_pixels(picture, mode)


def file_bytes(value: Any) -> bytes:
    if not isinstance(value, str | os.PathLike):
        _check_size(len(value))
        return bytes(value)
    try:
        with io.FileIO(os.fspath(value)) as file:
            _check_size(os.fstat(file.fileno()).st_size)
            return file.readall()
    except OSError as error:
        raise BadInput(f"cannot read {value}: {error.strerror}") from error


def _check_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise BadInput(f"the file has {size:,} bytes, over the limit of {MAX_FILE_BYTES:,} for an image")
