"""What ties a mask, a depth map or boxes to a picture: where they were drawn, and how the picture moves."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

from sdcore.arrays import as_array, like
from sdcore.errors import BadInput, UsageError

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
    """One geometric operation on a picture, for the columns that follow it to repeat.

    A step's operation needs only these three to carry masks, depths and boxes along.
    """

    def size_from(self, height: int, width: int) -> Size: ...

    def planes(self, planes: np.ndarray, fill: int) -> np.ndarray:
        """... x H x W values, each copied from one pixel, perhaps as a view. New ground has `fill`."""

    def boxes(self, boxes: np.ndarray, size: Size) -> np.ndarray:
        """Where N x 4 boxes on a picture of `size` land, even if that is outside it. It makes a new array."""


def moved_planes(value: Any, size: Size, motions: Sequence[Motion], fill: int) -> Any:
    """An array or a tensor, moved."""
    planes = planes_on(value, size)
    for motion in motions:
        planes = motion.planes(planes, fill)
    return like(value, np.array(planes, order="C"))


def planes_on(value: Any, size: Size) -> np.ndarray:
    if not hasattr(value, "shape"):
        raise undecoded(value)
    if tuple(value.shape[-2:]) != size:
        raise UsageError(
            f"it has the shape {tuple(value.shape)}, and its picture is {size[0]} high and {size[1]} wide",
            "first give it that size with a Resize whose `keys` names only it, or remove the column",
        )
    return as_array(value)


def undecoded(value: Any) -> UsageError:
    return UsageError(
        f"it is a {type(value).__name__} that is not decoded",
        "leave decoding on, in a format other than raw, or remove the column",
    )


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

    def planes(self, planes: np.ndarray) -> np.ndarray:
        transposed, down, across = _TURNS[self.orientation]
        planes = (planes.swapaxes(-1, -2) if transposed else planes)[..., ::down, ::across]
        return np.ascontiguousarray(nearest(planes, self.after))

    def boxes(self, boxes: np.ndarray) -> np.ndarray:
        transposed, down, across = _TURNS[self.orientation]
        (height, width), (new_height, new_width) = self.upright, self.after
        boxes = boxes[:, [1, 0, 3, 2]] if transposed else boxes.copy()
        if across < 0:
            boxes[:, [0, 2]] = width - boxes[:, [2, 0]]
        if down < 0:
            boxes[:, [1, 3]] = height - boxes[:, [3, 1]]
        return boxes * ([new_width, new_height] * 2) / ([width, height] * 2)


def nearest(planes: np.ndarray, size: Size, centred: bool = True) -> np.ndarray:
    """The last two axes at `size`. Each pixel takes the value under its centre, or else under its corner."""
    for axis, new in zip((-2, -1), size, strict=True):
        if (old := planes.shape[axis]) != new:
            planes = planes.take((2 * np.arange(new) + centred) * old // (2 * new), axis)
    return planes


def other_size(size: tuple[int, ...], picture: Size) -> BadInput:
    return BadInput(
        f"it is for {size[1]} x {size[0]} pixels, and its picture has {picture[1]} x {picture[0]}"
    )
