"""What ties a mask, a depth map or boxes to a picture: where they were drawn, and how the picture moves."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

from sdcore.errors import BadInput

Size = tuple[int, int]

# For each EXIF orientation, what makes the stored pixels upright: a transposition, then flips in y and x.
_TURNS = {
    1: (False, 1, 1),
    2: (False, 1, -1),
    3: (False, -1, -1),
    4: (False, -1, 1),
    5: (True, 1, 1),
    6: (True, 1, -1),
    7: (True, -1, -1),
    8: (True, -1, 1),
}


class Motion(Protocol):
    """What happened to a picture of the size `before`, for the columns that follow it to repeat."""

    @property
    def before(self) -> Size: ...

    def planes(self, planes: np.ndarray, fill: int) -> np.ndarray:
        """H x W or N x H x W values, each copied from the nearest pixel. New ground has `fill`."""

    def boxes(self, boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """N x 4 boxes, moved and cut to the picture, and for each whether it is still in it."""


@dataclass(frozen=True)
class Drawn:
    """An annotation, and whether it was drawn `on` its picture turned "upright" or on the "stored" pixels.

    The two differ for a picture with an EXIF orientation. With None, the annotation's size must tell.
    """

    value: Any
    on: Literal["upright", "stored"] | None


class Placement(NamedTuple):
    """A picture on its way into a cache: `before` is its size in its file, `after` as it will be read."""

    before: Size
    orientation: int
    after: Size

    @property
    def upright(self) -> Size:
        return self.before[::-1] if self.orientation > 4 else self.before

    @property
    def moves(self) -> bool:
        return self.orientation != 1 or self.before != self.after

    def of(self, size: Size | None, on: str | None) -> "Placement":
        """The way of an annotation that was drawn on a picture of `size`, if it says so."""
        ways = {"stored": self, "upright": Placement(self.upright, 1, self.after)}
        if on is not None and on not in ways:
            raise BadInput(f"an annotation is drawn on 'upright' or 'stored' pixels, not on {on!r}")
        fitting = {way for name, way in ways.items() if on in (None, name) and size in (None, way.before)}
        if size and not fitting:
            raise other_size(size, ways[on or "upright"].before)
        if len(fitting) > 1:
            raise BadInput(
                f"its picture has the EXIF orientation {self.orientation}, and nothing tells whether it was "
                "drawn on the picture turned upright or on the pixels as they are stored",
                "say which with --drawn-on upright or --drawn-on stored; a recipe yields sdcore.Drawn",
            )
        return fitting.pop()

    def planes(self, planes: np.ndarray, fill: int = 0) -> np.ndarray:
        transposed, down, across = _TURNS[self.orientation]
        planes = (planes.swapaxes(-1, -2) if transposed else planes)[..., ::down, ::across]
        return np.ascontiguousarray(nearest(planes, self.after))

    def boxes(self, boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        transposed, down, across = _TURNS[self.orientation]
        (height, width), (new_height, new_width) = self.upright, self.after
        boxes = boxes[:, [1, 0, 3, 2]] if transposed else boxes.copy()
        if across < 0:
            boxes[:, [0, 2]] = width - boxes[:, [2, 0]]
        if down < 0:
            boxes[:, [1, 3]] = height - boxes[:, [3, 1]]
        return boxes * ([new_width, new_height] * 2) / ([width, height] * 2), np.ones(len(boxes), bool)


def nearest(planes: np.ndarray, size: Size) -> np.ndarray:
    """The last two axes at `size`. Each pixel takes the value under its centre, as a filter weighs it."""
    for axis, new in zip((-2, -1), size, strict=True):
        if (old := planes.shape[axis]) != new:
            planes = planes.take((2 * np.arange(new) + 1) * old // (2 * new), axis)
    return planes


def other_size(size: tuple[int, ...], picture: Size) -> BadInput:
    return BadInput(
        f"it is for {size[1]} x {size[0]} pixels, and its picture has {picture[1]} x {picture[0]}"
    )
