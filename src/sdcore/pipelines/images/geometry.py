"""The operations that move a picture's pixels, on one H x W x C frame.

Each is also a `Motion`, by which masks, depths and boxes follow the picture.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from sdcore.arguments import choice
from sdcore.errors import UsageError
from sdcore.extras import opencv
from sdcore.features.image.resizing import INTERPOLATIONS, Box, resize
from sdcore.features.motion import Size, nearest

WARP_FILTERS = {"nearest": "INTER_NEAREST", "bilinear": "INTER_LINEAR", "bicubic": "INTER_CUBIC"}
# torchvision also takes Pillow's numbers for the filters.
_PILLOW_FILTERS = {0: "nearest", 1: "lanczos", 2: "bilinear", 3: "bicubic", 4: "box"}
# A point midway between two pixels takes the later one, as in Pillow. OpenCV 5 would take the even one, which
# halves the detail of a quarter turn, or go by rounding errors that differ between a picture and its mask.
_NUDGE = 2**-12


class Operation(Protocol):
    def size_from(self, height: int, width: int) -> Size: ...

    def __call__(self, pixels: np.ndarray, out: np.ndarray | None) -> np.ndarray:
        """It never writes to `pixels`. It may put its result into `out`."""


class Crop(NamedTuple):
    top: int
    left: int
    height: int
    width: int

    def size_from(self, height: int, width: int) -> tuple[int, int]:
        return self.height, self.width

    def __call__(self, pixels: np.ndarray, out: np.ndarray | None) -> np.ndarray:
        return pixels[self.top : self.top + self.height, self.left : self.left + self.width]

    def planes(self, planes: np.ndarray, fill: int) -> np.ndarray:
        return planes[..., self.top : self.top + self.height, self.left : self.left + self.width]

    def boxes(self, boxes: np.ndarray, size: Size) -> np.ndarray:
        return boxes - (self.left, self.top) * 2


class Border(NamedTuple):
    left: int
    top: int
    right: int
    bottom: int
    fill: tuple[float, ...] = (0,)
    mode: Any = "constant"

    def size_from(self, height: int, width: int) -> tuple[int, int]:
        return self.top + height + self.bottom, self.left + width + self.right

    def __call__(self, pixels: np.ndarray, out: np.ndarray | None) -> np.ndarray:
        """It also takes a batch of frames."""
        *frames, height, width, channels = pixels.shape
        if self.mode != "constant":
            margins = *[(0, 0)] * len(frames), (self.top, self.bottom), (self.left, self.right), (0, 0)
            return np.pad(pixels, margins, self.mode)
        padded = np.zeros((*frames, *self.size_from(height, width), channels), pixels.dtype)
        if any(self.fill):
            padded[:] = self.fill
        padded[..., self.top : self.top + height, self.left : self.left + width, :] = pixels
        return padded

    def planes(self, planes: np.ndarray, fill: int) -> np.ndarray:
        margins = [*[(0, 0)] * (planes.ndim - 2), (self.top, self.bottom), (self.left, self.right)]
        if self.mode == "constant":
            return np.pad(planes, margins, constant_values=fill)
        return np.pad(planes, margins, self.mode)

    def boxes(self, boxes: np.ndarray, size: Size) -> np.ndarray:
        if self.mode != "constant":
            raise UsageError(
                f"padding_mode={self.mode!r} would show copies of objects that have no box",
                'use "constant", or remove the column',
            )
        return boxes + (self.left, self.top) * 2


class Scale(NamedTuple):
    height: int
    width: int
    interpolation: str
    antialias: bool
    box: Box | None = None

    def size_from(self, height: int, width: int) -> tuple[int, int]:
        return self.height, self.width

    def __call__(self, pixels: np.ndarray, out: np.ndarray | None) -> np.ndarray:
        size = self.height, self.width
        if pixels.shape[:2] == size and not self.box:
            return pixels
        return resize(pixels, size, self.interpolation, self.antialias, out, self.box)

    def planes(self, planes: np.ndarray, fill: int) -> np.ndarray:
        # "nearest" shifts the picture by up to half a pixel, and so must shift its mask.
        return nearest(planes, (self.height, self.width), centred=self.interpolation != "nearest")

    def boxes(self, boxes: np.ndarray, size: Size) -> np.ndarray:
        return boxes * ((self.width, self.height) * 2) / (size[::-1] * 2)


class Mirror:
    def size_from(self, height: int, width: int) -> tuple[int, int]:
        return height, width

    def __call__(self, pixels: np.ndarray, out: np.ndarray | None) -> np.ndarray:
        if pixels.dtype != np.uint8 or pixels.shape[2] not in (3, 4):
            return pixels[:, ::-1]
        # NumPy copies reversed pixels a byte at a time, 40 times slower.
        flipped: np.ndarray = opencv().flip(pixels, 1, out)
        return flipped

    def planes(self, planes: np.ndarray, fill: int) -> np.ndarray:
        return planes[..., ::-1]

    def boxes(self, boxes: np.ndarray, size: Size) -> np.ndarray:
        return boxes[:, [2, 1, 0, 3]] * (-1, 1, -1, 1) + (size[1], 0) * 2


class UpsideDown:
    def size_from(self, height: int, width: int) -> tuple[int, int]:
        return height, width

    def __call__(self, pixels: np.ndarray, out: np.ndarray | None) -> np.ndarray:
        return pixels[::-1]

    def planes(self, planes: np.ndarray, fill: int) -> np.ndarray:
        return planes[..., ::-1, :]

    def boxes(self, boxes: np.ndarray, size: Size) -> np.ndarray:
        return boxes[:, [0, 3, 2, 1]] * (1, -1, 1, -1) + (0, size[0]) * 2


class Warp(NamedTuple):
    """The 2 x 3 `matrix` takes a point's x and y, counted from the picture's corner, to where it lands."""

    matrix: np.ndarray
    size: Size
    interpolation: str
    fill: tuple[float, ...]

    def size_from(self, height: int, width: int) -> tuple[int, int]:
        return self.size

    def __call__(self, pixels: np.ndarray, out: np.ndarray | None) -> np.ndarray:
        cv2, channels = opencv(), pixels.shape[2]
        fill = self.fill * channels if len(self.fill) == 1 else self.fill
        # OpenCV 5 rounds positions otherwise for two channels.
        if channels not in (1, 3, 4):
            planes = (
                self._replace(fill=fill[n : n + 1])(pixels[..., n : n + 1], None) for n in range(channels)
            )
            return np.dstack(list(planes))
        if pixels.dtype not in (np.uint8, np.uint16, np.float32):
            return in_floats(lambda floats: self(floats, None), pixels)
        # OpenCV counts from the centre of the first pixel.
        matrix, centre = self.matrix.copy(), 0.5 - _NUDGE * (self.interpolation == "nearest")
        matrix[:, 2] += (matrix[:, 0] + matrix[:, 1]) * centre - 0.5
        method = getattr(cv2, WARP_FILTERS[self.interpolation])
        moved: np.ndarray = cv2.warpAffine(pixels, matrix, self.size[::-1], flags=method, borderValue=fill)
        return moved.reshape(*self.size, channels)

    def planes(self, planes: np.ndarray, fill: int) -> np.ndarray:
        moved = np.empty((*planes.shape[:-2], *self.size), planes.dtype)
        exact = self._replace(interpolation="nearest", fill=(fill,))
        for at in np.ndindex(planes.shape[:-2]):
            moved[at] = exact(np.ascontiguousarray(planes[at])[..., None], None)[..., 0]
        return moved

    def boxes(self, boxes: np.ndarray, size: Size) -> np.ndarray:
        corners = boxes[:, [[0, 1], [2, 1], [0, 3], [2, 3]]] @ self.matrix[:, :2].T + self.matrix[:, 2]
        return np.hstack([corners.min(1), corners.max(1)])


def affine(
    size: Size,
    angle: float = 0,
    shift: Sequence[float] = (0, 0),
    scale: float = 1,
    shear: Sequence[float] = (0, 0),
    centre: Sequence[float] | None = None,
) -> np.ndarray:
    """Shear in x and then in y, scale, and turn clockwise, all around `centre`; then shift. In degrees."""
    cos, sin = math.cos(math.radians(angle)) * scale, math.sin(math.radians(angle)) * scale
    across, down = (-math.tan(math.radians(degrees)) for degrees in shear)
    linear = np.array([[cos, -sin], [sin, cos]]) @ [[1, across], [down, 1 + across * down]]
    pivot = np.array((size[1] / 2, size[0] / 2) if centre is None else centre)
    return np.column_stack([linear, pivot + shift - linear @ pivot])


def in_floats(function: Callable[[np.ndarray], np.ndarray], pixels: np.ndarray) -> np.ndarray:
    """For the types that OpenCV lacks."""
    floats = function(pixels.astype(np.float32))
    if pixels.dtype.kind in "iu":
        # Bicubic overshoots, and what is beyond the type's ends would wrap around.
        floats = floats.astype(np.float64).clip(np.iinfo(pixels.dtype).min, np.iinfo(pixels.dtype).max)
    return (floats if pixels.dtype.kind == "f" else floats.round()).astype(pixels.dtype)


def size_after(operations: list[Operation], height: int, width: int) -> tuple[int, int]:
    for operation in operations:
        height, width = operation.size_from(height, width)
    return height, width


def transform(pixels: np.ndarray, operations: list[Operation], out: np.ndarray) -> None:
    """Fill the contiguous `out` from `pixels`; both are H x W x C. The last operation may write into it."""
    for number, operation in enumerate(operations, 1):
        pixels = operation(pixels, out if number == len(operations) else None)
    if pixels is not out:
        out[:] = pixels


def interpolation_name(value: Any, known: Iterable[str] = INTERPOLATIONS) -> str:
    plain = getattr(value, "value", value)
    name = _PILLOW_FILTERS.get(plain, plain) if isinstance(plain, int) else plain
    return choice("interpolation", name.lower() if isinstance(name, str) else name, known)
