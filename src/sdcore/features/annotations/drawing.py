"""Paints masks and boxes on the picture of a preview."""

from __future__ import annotations

import colorsys
from collections.abc import Iterable

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from sdcore.features.motion import nearest

_OPACITY = 120
# Steps of the golden ratio keep the hues of neighbouring ids far apart.
_HUE_STEP = 0.618


def colour(number: int) -> tuple[int, ...]:
    return tuple(round(255 * part) for part in colorsys.hsv_to_rgb((number - 1) * _HUE_STEP % 1, 0.85, 1))


def tint(picture: Image.Image, where: np.ndarray, shade: tuple[int, ...]) -> None:
    """`where` is a mask of the whole picture, at any size."""
    opacity = nearest(where, (picture.height, picture.width)).astype(np.uint8) * np.uint8(_OPACITY)
    picture.paste(shade, mask=Image.fromarray(opacity))


def frame(picture: Image.Image, boxes: np.ndarray, labels: Iterable[int], names: Iterable[str]) -> None:
    """`boxes` are in the pixels of `picture`."""
    pen, font = ImageDraw.Draw(picture), ImageFont.load_default(10)
    for (left, top, right, bottom), label, name in zip(boxes.round().tolist(), labels, names, strict=True):
        pen.rectangle((left, top, max(right - 1, left), max(bottom - 1, top)), outline=colour(label))
        # A name wider than its box would hide the neighbours.
        if pen.textlength(name, font) + 2 <= right - left:
            pen.rectangle((left, top, left + pen.textlength(name, font) + 2, top + 11), colour(label))
            pen.text((left + 1, top), name, "black", font)
