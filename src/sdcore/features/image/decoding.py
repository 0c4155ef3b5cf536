"""From an image file to upright 8-bit pixels: H x W for "L", H x W x 3 for "RGB", H x W x 4 for "RGBA"."""

from __future__ import annotations

import io
import struct
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from sdcore.errors import BadInput
from sdcore.features.image.jpeg import ORIENTATION_TAG, Bytes, JpegHeader, decode_jpeg, is_jpeg, jpeg_header

if TYPE_CHECKING:
    import PIL.Image

MAX_PIXELS = 300_000_000
MAX_FILE_BYTES = 1 << 30
CHANNELS: dict[str, tuple[int, ...]] = {"L": (), "RGB": (3,), "RGBA": (4,)}
# Pillow knows more, but some of those start other programs.
_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "PPM", "WEBP", "TIFF", "JPEG2000", "AVIF")
# What Pillow's parsers and decoders raise on damaged files. RuntimeError is that of AVIF.
_DAMAGE = (OSError, ValueError, SyntaxError, EOFError, IndexError, OverflowError, RuntimeError, struct.error)
# It uses the same types for a codec that it was built without, and for a codec's failed allocation.
_NOT_DAMAGE = ("not available", "out of memory")
_TOO_LARGE = f"over the limit of {MAX_PIXELS:,} pixels"


@cache
def pillow() -> Any:
    """`PIL.Image`, with a pixel limit no lower than ours: its default refuses a 200-megapixel photo."""
    import PIL.Image

    if PIL.Image.MAX_IMAGE_PIXELS is not None:
        PIL.Image.MAX_IMAGE_PIXELS = max(PIL.Image.MAX_IMAGE_PIXELS, MAX_PIXELS)
    return PIL.Image


def plain_jpeg_size(data: Bytes) -> tuple[int, int] | None:
    """(height, width) of a JPEG that needs neither rotation nor CMYK handling; else None."""
    header = jpeg_header(data)
    return (header.height, header.width) if header and header.orientation == 1 else None


def decode_image(data: Bytes, mode: str | None = None, shorter_side: int = 0) -> np.ndarray:
    """Without a `mode`, the one of the three that loses least.

    With `shorter_side`, a JPEG may come at a reduced scale, though no smaller than that.
    """
    if header := _checked_header(data):
        scale = shorter_side / min(header.height, header.width)
        at_least = (int(header.height * scale), int(header.width * scale)) if scale < 1 else (0, 0)
        # libjpeg's grey is the luma plane, which differs from Pillow's conversion only by rounding.
        pixels = decode_jpeg(data, mode or header.mode, at_least)
        if pixels is not None:
            return _upright(pixels, header.orientation)
    return picture_pixels(load_picture(data), mode)


def decode_images(files: Sequence[Bytes], mode: str | None) -> np.ndarray | list[np.ndarray]:
    """One array for pictures of one shape, else a list. JPEGs are decoded straight into the array."""
    if not files:
        return []
    first = decode_image(files[0], mode)
    batch = np.empty((len(files), *first.shape), np.uint8) if _alike(files, first) else None
    if batch is None:
        return [first, *(decode_image(data, mode) for data in files[1:])]
    batch[0] = first
    for index in range(1, len(files)):
        data = files[index]
        if (header := jpeg_header(data)) and header.orientation == 1:
            wanted = mode or header.mode
            fits = (header.height, header.width, *CHANNELS[wanted]) == first.shape
            if fits and decode_jpeg(data, wanted, buffer=batch[index]) is not None:
                continue
        pixels = decode_image(data, mode)
        if pixels.shape != first.shape:
            return [*batch[:index], pixels, *(decode_image(rest, mode) for rest in files[index + 1 :])]
        batch[index] = pixels
    return batch


def _alike(files: Sequence[Bytes], first: np.ndarray) -> bool:
    """A cheap look at the last file, which spares most batches of mixed photos a large allocation."""
    return plain_jpeg_size(files[-1]) in (None, first.shape[:2])


def check_image(data: Bytes) -> tuple[int, int]:
    """Decode a file to its end as cheaply as its format allows, and return its upright (height, width)."""
    if (header := _checked_header(data)) and decode_jpeg(data, "L", (1, 1)) is not None:
        return upright_size(header)
    with warnings.catch_warnings():
        # Pillow warns of broken metadata, which does not harm the picture.
        warnings.simplefilter("ignore")
        picture = load_picture(data)
        if picture.format == "JPEG" and picture.mode == "CMYK":
            # Pillow would fill lost rows with grey and say nothing.
            decode_jpeg(data, "CMYK", (1, 1))
        if picture.mode in ("I", "F"):
            _eight_bits(picture)
        return picture.size if picture_orientation(picture) > 4 else (picture.height, picture.width)


def upright_size(header: JpegHeader) -> tuple[int, int]:
    return (header.width, header.height) if header.orientation > 4 else (header.height, header.width)


def picture_pixels(picture: PIL.Image.Image, mode: str | None) -> np.ndarray:
    orientation = picture_orientation(picture)
    if picture.mode.startswith(("I", "F")):
        picture = pillow().fromarray(_eight_bits(picture))
    opaque = "L" if picture.mode in ("1", "L") else "RGB"
    natural = "RGBA" if picture.has_transparency_data else opaque
    for step in (natural, mode or natural):
        if picture.mode != step:
            picture = picture.convert(step)
    return _upright(np.array(picture), orientation)


def _checked_header(data: Bytes) -> JpegHeader | None:
    if not len(data):
        raise BadInput("the file is empty")
    header = jpeg_header(data)
    if header:
        check_pixels(header.height, header.width)
    return header


def check_pixels(height: int, width: int) -> None:
    if height * width > MAX_PIXELS:
        raise BadInput(f"the image is {width} x {height}, {_TOO_LARGE}")


@contextmanager
def damage_as_bad_input() -> Iterator[None]:
    """Any other failure is the library's own, and passes."""
    try:
        yield
    except _DAMAGE as error:
        if any(words in str(error).lower() for words in _NOT_DAMAGE):
            raise
        raise BadInput(f"the image is truncated or corrupt ({str(error).strip()})") from error


@damage_as_bad_input()
def load_picture(data: Bytes) -> PIL.Image.Image:
    picture = open_picture(data)
    picture.load()
    return picture


@damage_as_bad_input()
def open_picture(data: Bytes) -> PIL.Image.Image:
    """Reads only the header."""
    try:
        picture: PIL.Image.Image = pillow().open(io.BytesIO(data), formats=_FORMATS)
        check_pixels(picture.height, picture.width)
    except pillow().DecompressionBombError as error:
        raise BadInput(f"the image is {_TOO_LARGE}") from error
    except pillow().UnidentifiedImageError as error:
        if is_jpeg(data):
            raise BadInput("the JPEG is truncated or corrupt (its header does not parse)") from error
        raise BadInput(f"not an image in a known format; it starts with {bytes(data[:16])!r}") from error
    return picture


def _eight_bits(picture: PIL.Image.Image) -> np.ndarray:
    """Deep grey, scaled by the range of its type. Pillow's own conversion clips at 255."""
    values = np.asarray(picture)
    top = 1 if picture.mode == "F" else 65535
    if not 0 <= values.min() <= values.max() <= top:
        raise BadInput(
            f"the image has values from {values.min()} to {values.max()}, outside 0 to {top}",
            "store such measurements in an Array column of a recipe",
        )
    return np.asarray(np.rint(values * 255) if picture.mode == "F" else values >> 8).astype(np.uint8)


def picture_orientation(picture: PIL.Image.Image) -> int:
    # A TIFF is turned while it loads, and then no longer has the tag.
    picture.load()
    if "exif" not in picture.info:
        return 1
    try:
        orientation = picture.getexif().get(ORIENTATION_TAG)
    except _DAMAGE:  # Broken EXIF alone does not lose the picture.
        return 1
    return orientation if isinstance(orientation, int) and 1 <= orientation <= 8 else 1


def _upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    if orientation == 1:
        return pixels
    turn = pillow().Transpose
    step = {
        2: turn.FLIP_LEFT_RIGHT,
        3: turn.ROTATE_180,
        4: turn.FLIP_TOP_BOTTOM,
        5: turn.TRANSPOSE,
        6: turn.ROTATE_270,
        7: turn.TRANSVERSE,
        8: turn.ROTATE_90,
    }[orientation]
    return np.array(pillow().fromarray(pixels).transpose(step))


def to_picture(pixels: np.ndarray) -> Any:
    """A PIL image, or the array itself where Pillow cannot hold it."""
    channels = pixels.shape[2] if pixels.ndim == 3 else 0
    if channels > 4 or pixels.dtype != np.uint8:
        return pixels
    return pillow().fromarray(pixels[..., 0] if channels == 1 else pixels)
