"""Masks that were painted in black and white, or in greys, where others hold class ids."""

from collections.abc import Collection
from itertools import pairwise

import numpy as np

from sdcore.errors import BadInput
from sdcore.features.image.decoding import load_picture, picture_orientation
from sdcore.features.image.jpeg import is_jpeg

# Ids count up from 0. Greys that are meant for the eye lie at least this far apart.
_STEP = 32
# JPEG's ripples beside an edge stay this close to black or white, or are narrower than a patch.
_RIPPLE = 24
_PATCH = 6


def are_levels(values: Collection[int]) -> bool:
    """Such as 0, 128 and 255."""
    return max(values, default=0) == 255 and all(b - a >= _STEP for a, b in pairwise(sorted({0, *values})))


def are_blurred(values: Collection[int]) -> bool:
    """Whether there are greys just short of white, which no list of ids that ends at 255 has."""
    return max(values, default=0) == 255 and any(255 - _STEP < value < 255 for value in values)


def black_or_white(data: bytes) -> np.ndarray | None:
    """0 and 255 for a JPEG of two tones, which its compression cannot confuse. None for another file."""
    if not is_jpeg(data) or picture_orientation(picture := load_picture(data)) != 1:
        return None
    grey = np.asarray(picture.convert("L"))
    between = (grey > _RIPPLE) & (grey < 255 - _RIPPLE)
    for _ in range(_PATCH - 1):
        between = between[1:, 1:] & between[:-1, 1:] & between[1:, :-1] & between[:-1, :-1]
    # Ids such as 0, 1 and 2 would all turn black.
    if between.any() or 0 < grey.max() < 128:
        raise BadInput(
            "its mask is a JPEG that is not black and white, so its compression has changed the classes",
            "export it again as a grey or palette PNG",
        )
    return (grey > 127).astype(np.uint8) * np.uint8(255)
