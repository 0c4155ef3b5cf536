"""The operations that change a frame's colours. Each function takes H x W x C uint8, grey or RGB."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from sdcore.errors import UsageError
from sdcore.extras import opencv
from sdcore.pipelines.images.geometry import in_floats

_LUMA = 0.2989, 0.587, 0.114
_TO_GREY = np.array([_LUMA] * 3, np.float32)
_TO_COLOUR = np.eye(3, dtype=np.float32) - _TO_GREY
# How far a bicubic resize may take floats beyond black and white.
_OVERSHOOT = 0.3
# So many floats stay in the CPU's cache.
_HUES_AT_ONCE = 1 << 16
Change = Callable[[np.ndarray, Any], np.ndarray]


class Recolour(NamedTuple):
    """Floats go through uint8, so they give what the fast path gives. Alpha stays as it is."""

    step: str
    function: Change
    amount: Any = None

    def size_from(self, height: int, width: int) -> tuple[int, int]:
        return height, width

    def __call__(self, pixels: np.ndarray, out: np.ndarray | None) -> np.ndarray:
        shape = pixels.shape
        if self.function is blur or (pixels.dtype == np.uint8 and shape[2] in (1, 3)):
            return self.function(pixels, self.amount).reshape(shape)
        if shape[2] in (2, 4):
            return np.dstack([self(np.ascontiguousarray(pixels[..., :-1]), None), pixels[..., -1]])
        if shape[2] > 4:
            raise UsageError(f"{self.step}: the picture has {shape[2]} channels", "give it grey or RGB")
        low, high = pixels.min(), pixels.max()
        if pixels.dtype.kind != "f" or not -_OVERSHOOT <= low <= high <= 1 + _OVERSHOOT:
            raise UsageError(
                f"{self.step}: the picture is {pixels.dtype} from {low:.3g} to {high:.3g}",
                "it takes uint8, or floats from 0 to 1: put it before Normalize and RandomErasing",
            )
        levels = np.rint(pixels.clip(0, 1) * 255).astype(np.uint8, order="C")
        return self(levels, None).astype(pixels.dtype) / 255


def recolour_rows(
    step: str, function: Change, pixels: np.ndarray, rows: np.ndarray, amounts: list[Any]
) -> None:
    """In place, on some pictures of N x H x W x C uint8."""
    if function is hue and pixels.shape[3] == 3:
        turns, count = (np.array(amounts) % 1).astype(np.float32), _HUES_AT_ONCE // pixels[0].size + 1
        for start in range(0, len(rows), count):
            some = pixels[at := rows[start : start + count]]
            pixels[at] = _hues(some, turns[start : start + count, None, None]).reshape(some.shape)
        return
    is_plain = pixels.shape[3] in (1, 3)
    for row, amount in zip(rows.tolist(), amounts, strict=True):
        picture = pixels[row]
        changed = function(picture, amount) if is_plain else Recolour(step, function, amount)(picture, None)
        picture[:] = changed.reshape(picture.shape)


def _in_one_row(pixels: np.ndarray) -> np.ndarray:
    """OpenCV's vector code never gets going on the short rows of a small picture."""
    return pixels.reshape(1, -1, pixels.shape[2])


def brightness(pixels: np.ndarray, factor: float) -> Any:
    return opencv().convertScaleAbs(pixels, None, factor)


def contrast(pixels: np.ndarray, factor: float) -> Any:
    cv2 = opencv()
    red, green, blue, _ = cv2.mean(pixels)
    mean = red if pixels.shape[2] == 1 else _LUMA[0] * red + _LUMA[1] * green + _LUMA[2] * blue
    return cv2.addWeighted(pixels, factor, pixels, 0, (1 - factor) * mean)


def saturation(pixels: np.ndarray, factor: float) -> Any:
    if pixels.shape[2] == 1:
        return pixels
    if not factor:
        cv2 = opencv()
        return cv2.cvtColor(cv2.cvtColor(_in_one_row(pixels), cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    return opencv().transform(_in_one_row(pixels), _TO_GREY + factor * _TO_COLOUR)


def hue(pixels: np.ndarray, turns: float) -> Any:
    return pixels if pixels.shape[2] == 1 else _hues(pixels[None], turns % 1)


def _hues(pictures: np.ndarray, turns: float | np.ndarray) -> Any:
    """In floats. In uint8, OpenCV divides the circle by 256 one way and by 255 back: up to 11 levels off."""
    cv2, (count, height, width, _) = opencv(), pictures.shape
    cylinder = pictures.reshape(count, -1, 3).astype(np.float32, order="C")
    cv2.cvtColor(cylinder, cv2.COLOR_RGB2HSV, cylinder)
    # Whole rows, as NumPy adds to every third number slowly. OpenCV takes degrees beyond 360.
    rows = cylinder.reshape(count, height, -1)
    rows += _whole_turn(width) * turns
    return cv2.convertScaleAbs(cv2.cvtColor(cylinder, cv2.COLOR_HSV2RGB, cylinder))


@lru_cache(16)
def _whole_turn(width: int) -> np.ndarray:
    return np.tile(np.array([360, 0, 0], np.float32), width)


def blur(pixels: np.ndarray, amount: tuple[tuple[int, int], float]) -> Any:
    """Of any type and any number of channels. The sides of the kernel are for x and y."""
    cv2, (sides, sigma) = opencv(), amount
    if pixels.dtype not in (np.uint8, np.uint16, np.float32):
        return in_floats(lambda floats: blur(floats, amount), pixels)
    # Further out, all weights together are less than half a level.
    across, down = (
        cv2.getGaussianKernel(min(side, 2 * math.ceil(3 * sigma) + 1), sigma, cv2.CV_32F) for side in sides
    )
    return cv2.sepFilter2D(pixels, -1, across, down)


def sharpness(pixels: np.ndarray, factor: float) -> Any:
    """A blend with a smoothed copy. The outermost pixels stay as they are."""
    kernel = np.full((3, 3), (1 - factor) / 13, np.float32)
    kernel[1, 1] = factor + (1 - factor) * 5 / 13
    sharp = opencv().filter2D(pixels, -1, kernel).reshape(pixels.shape)
    sharp[[0, -1]], sharp[:, [0, -1]] = pixels[[0, -1]], pixels[:, [0, -1]]
    return sharp


def solarize(pixels: np.ndarray, threshold: float) -> Any:
    # Bits are flipped where the comparison gives 255, which is quicker than a table.
    return pixels ^ -(pixels >= math.ceil(round(threshold, 6))).view(np.uint8)


def posterize(pixels: np.ndarray, bits: int) -> Any:
    return pixels & (0xFF00 >> bits & 0xFF)


def autocontrast(pixels: np.ndarray, _: None) -> Any:
    cv2 = opencv()

    def stretched(plane: np.ndarray) -> Any:
        low, high = cv2.minMaxLoc(plane)[:2]
        return (
            plane
            if low == high
            else cv2.convertScaleAbs(plane, None, 255 / (high - low), -low * 255 / (high - low))
        )

    return cv2.merge([stretched(plane) for plane in cv2.split(pixels)])


def equalize(pixels: np.ndarray, _: None) -> Any:
    """Pillow's way, which leaves the brightest level out of the count. OpenCV's leaves out the darkest."""
    cv2 = opencv()

    def evened(plane: np.ndarray) -> Any:
        counts = cv2.calcHist([plane], [0], None, [256], [0, 256]).ravel().astype(np.int64)
        if not (per_level := (plane.size - counts[counts.nonzero()[0][-1]]) // 255):
            return plane
        darker = counts.cumsum() - counts
        return cv2.LUT(plane, np.minimum((darker + per_level // 2) // per_level, 255).astype(np.uint8))

    return cv2.merge([evened(plane) for plane in cv2.split(pixels)])
