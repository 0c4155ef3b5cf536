"""Pictures whose pixels are whole numbers, such as class ids or depths, and so are never converted."""

import reprlib
from typing import Any

import numpy as np

from sdcore.errors import BadInput
from sdcore.features.image.decoding import (
    damage_as_bad_input,
    load_picture,
    open_picture,
    picture_orientation,
    pillow,
)
from sdcore.features.image.encoding import FILES, file_bytes, png, stored_size
from sdcore.features.image.jpeg import Bytes
from sdcore.features.image.tiff import check_tiff, check_tiff_picture, is_tiff
from sdcore.features.motion import Drawn, Placement

_PLAIN_MODES = ("1", "L", "P", "I;16")
# Of these, only WebP's first chunk, VP8L, tells that a file is lossless.
_LOSSY = ("WEBP", "AVIF", "HEIF")


def given_plane(value: Any) -> tuple[np.ndarray, bytes | None]:
    """H x W uint8 or uint16, and the given file if it is a PNG that holds just those."""
    if isinstance(value, FILES):
        data = file_bytes(value)
        if is_tiff(data):
            check_tiff(data, as_numbers=True)
        with damage_as_bad_input():
            _check_exact(open_picture(data), data)
        picture = load_picture(data)
        plain = picture.format == "PNG" and picture.mode in _PLAIN_MODES and picture_orientation(picture) == 1
        return _of_picture(picture), data if plain else None
    if isinstance(value, pillow().Image):
        with damage_as_bad_input():
            if hasattr(value, "tag_v2"):
                check_tiff_picture(value, as_numbers=True)
            _check_exact(value)
            return _of_picture(value), None
    if not hasattr(value, "__array__") and not isinstance(value, list):
        raise BadInput(f"expected a file's bytes or path, a PIL image or an array, got {reprlib.repr(value)}")
    try:
        return _narrowed(np.asarray(value)), None
    except ValueError as error:
        raise BadInput(f"expected H x W numbers, got {reprlib.repr(value)}") from error


def way_of(drawn: Drawn, size: Any, picture: Placement) -> Placement:
    """A file that has its picture's EXIF orientation too has been turned by `given_plane` already."""
    value, turn = drawn.value, picture.orientation
    if turn != 1 and stored_size(file_bytes(value) if isinstance(value, FILES) else value)[1] == turn:
        return picture.of(size, "upright")
    return picture.of(size, drawn.on)


def stored_plane(data: Bytes) -> np.ndarray:
    return _narrowed(np.array(load_picture(data)))


def plane_file(plane: np.ndarray, original: bytes | None, placement: Placement | None) -> bytes:
    if placement and placement.moves:
        return png(placement.planes(plane))
    return original or png(plane)


def _check_exact(picture: Any, data: bytes = b"") -> None:
    """Refuse a file that was not written, or would not be read, number for number."""
    # Until it is loaded, a picture tells its decoder and the layout of its samples.
    decoder, _, _, samples = next(iter(getattr(picture, "tile", None) or ()), ("", 0, 0, ""))
    is_jpeg = picture.format in ("JPEG", "MPO") or "jpeg" in str(picture.info.get("compression"))
    if is_jpeg or (picture.format in _LOSSY and data[12:16] != b"VP8L"):
        problem = (
            "a JPEG, whose compression has" if is_jpeg else f"{picture.format}, whose compression may have"
        )
        problem += " changed the numbers in it"
    elif ";16" in str(samples) and not picture.mode.startswith("I"):
        problem = "16-bit colour, of which only 8 bits can be read"
    elif decoder.startswith("ppm") and picture.mode != "1" and samples[-1] not in (255, 65535):
        problem = f"a PGM whose numbers would be stretched, as its maximum is {samples[-1]}"
    elif data and not is_tiff(data) and getattr(picture, "n_frames", 1) > 1:
        problem = f"a file of {picture.n_frames} pictures"
    else:
        return
    raise BadInput(f"it is {problem}", "export it again as a grey PNG of 8 or 16 bits")


def _of_picture(picture: Any) -> np.ndarray:
    values = np.array(picture)
    if picture.mode in ("LA", "RGBA") and (values[..., -1] == 255).all():
        values = values[..., :-1]
    if values.ndim == 3 and not (values == values[..., :1]).all():
        raise BadInput(
            f"it has colours or transparency ({picture.mode}), not one number for each pixel",
            "save it as a grey or palette PNG, or turn its colours into numbers in a recipe",
        )
    plane = _narrowed(values[..., 0] if values.ndim == 3 else values)
    way = Placement(plane.shape, picture_orientation(picture), plane.shape)
    return way._replace(after=way.upright).planes(plane)


def _narrowed(values: np.ndarray) -> np.ndarray:
    if values.ndim == 3 and values.shape[2] == 1:
        values = values[..., 0]
    if values.ndim != 2 or not values.size or values.dtype.kind not in "biuf":
        raise BadInput(f"expected H x W numbers, got {values.dtype} of the shape {values.shape}")
    if values.dtype in (np.uint8, np.uint16):
        return values
    with np.errstate(invalid="ignore"):
        narrow = values.astype(np.uint8 if values.max() < 256 else np.uint16)
    if not np.array_equal(narrow, values):
        raise BadInput(
            f"it has values from {values.min()} to {values.max()}, not all whole numbers from 0 to 65535",
            "store such values in an Array column of a recipe",
        )
    return narrow
