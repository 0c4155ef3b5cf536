"""An object's mask as COCO's compressed run lengths: down the columns, starting with a run of background.

pycocotools writes them, as only its own code draws COCO's polygons. They are read here: it leaves the
pixels that a short text does not cover as it found them in memory.
"""

import reprlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from sdcore.errors import BadInput
from sdcore.features.motion import Size
from sdcore.features.numbers import cast_numbers

# How many picture sides a polygon may reach beyond the picture. Drawing takes memory for its whole outline.
_MAX_REACH = 10


def size_of(mask: Any) -> Size | None:
    """The size that a given mask states. Polygons state none."""
    if isinstance(mask, Mapping):
        return given_size(mask.get("size"))
    return given_size(mask.shape) if hasattr(mask, "shape") else None


def given_size(size: Any) -> Size:
    sides = cast_numbers(size, np.dtype(np.int32))
    if sides.shape != (2,) or sides.min() < 1:
        raise BadInput(f"expected a height and a width, got {reprlib.repr(size)}")
    return int(sides[0]), int(sides[1])


def compressed(mask: Any, size: Size, relative: bool = False) -> str:
    """Of a list of polygons, run lengths of either kind, or an H x W array."""
    from pycocotools import mask as coco

    if isinstance(mask, Mapping):
        counts = mask.get("counts")
        if isinstance(counts, str | bytes):
            text = counts if isinstance(counts, str) else counts.decode("latin-1")
            _lengths(text, size)
            return text
        lengths = _covering(cast_numbers(counts, np.dtype(np.int64)), size)
    elif hasattr(mask, "shape"):
        pixels = np.asfortranarray(cast_numbers(mask, np.dtype(bool)))
        return str(coco.encode(pixels.view(np.uint8))["counts"].decode())
    elif polygons := _polygons(mask, size, relative):
        return str(coco.merge(coco.frPyObjects(polygons, *size))["counts"].decode())
    else:
        lengths = np.array([size[0] * size[1]])
    return str(coco.frPyObjects({"size": size, "counts": lengths.tolist()}, *size)["counts"].decode())


def bitmaps(texts: Sequence[str], size: Size) -> np.ndarray:
    """N x H x W uint8, of 0 and 1."""
    height, width = size
    masks = np.zeros((len(texts), height, width), np.uint8)
    for mask, text in zip(masks, texts, strict=True):
        lengths = _lengths(text, size)
        if len(lengths) > 1:
            # Only the columns that the object touches are filled in, as transposing is the slow part.
            first, spare = lengths[0] // height, lengths[-1] // height * (len(lengths) % 2)
            lengths[0] -= first * height
            lengths[-1] -= spare * height
            columns = (np.arange(len(lengths)) & 1).astype(np.uint8).repeat(lengths)
            mask[:, first : width - spare] = columns.reshape(-1, height).T
    return masks


def _polygons(mask: Any, size: Size, relative: bool) -> list[list[float]]:
    if mask is not None and not isinstance(mask, list | tuple):
        raise BadInput(f"expected polygons, run lengths or an array, got {reprlib.repr(mask)}")
    polygons = [cast_numbers(polygon, np.dtype(np.float64)) for polygon in mask or ()]
    if relative:
        polygons = [polygon * np.resize(size[::-1], polygon.shape) for polygon in polygons]
    for polygon in polygons:
        if polygon.ndim != 1 or len(polygon) % 2 or not (np.abs(polygon) <= _MAX_REACH * max(size)).all():
            raise BadInput(
                f"{reprlib.repr(polygon.tolist())} is not a polygon x, y, x, y, ... on the picture"
            )
    # Two points enclose nothing, and pycocotools would take them for a box.
    return [polygon.tolist() for polygon in polygons if len(polygon) > 4]


def _lengths(text: str, size: Size) -> np.ndarray:
    """A letter holds five bits of a signed number, lowest first, and a sixth that says that more follow."""
    letters = np.frombuffer(text.encode(errors="replace"), np.uint8).astype(np.int64) - ord("0")
    if not text or not text.isascii() or (letters >> 6).any() or letters[-1] >= 32:
        raise BadInput(f"{reprlib.repr(text)} is not a text of compressed run lengths")
    ends = np.flatnonzero(letters < 32) + 1
    starts = np.concatenate([[0], ends[:-1]])
    places = np.arange(len(letters)) - starts.repeat(ends - starts)
    digits = np.where(letters < 32, (letters ^ 16) - 16, letters - 32)
    numbers = np.add.reduceat(digits << 5 * places, starts)
    # From the fourth on, a number is the difference from the last run of the same colour.
    numbers[1::2] = numbers[1::2].cumsum()
    numbers[2::2] = numbers[2::2].cumsum()
    return _covering(numbers, size)


def _covering(lengths: np.ndarray, size: Size) -> np.ndarray:
    pixels = size[0] * size[1]
    if lengths.ndim != 1 or lengths.sum() != pixels or lengths.min() < 0 or lengths.max() > pixels:
        raise BadInput(f"the run lengths of a mask do not add up to its {size[1]} x {size[0]} pixels")
    return lengths
