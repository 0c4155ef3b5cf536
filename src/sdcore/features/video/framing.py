"""Resizing and cropping, alike for every frame of a clip."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from sdcore.errors import UsageError
from sdcore.extras import opencv

Resize = int | tuple[int, int] | None
CROPS = ("none", "center", "random")


def whole_number(name: str, value: Any, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or value < least:
        raise UsageError(f"{name} is {value!r}", f"give a whole number of {least} or more")
    return int(value)


def checked_resize(resize: Any, crop: str) -> Resize:
    """`resize` as an int or a tuple, once it is known to go with `crop`."""
    if crop not in CROPS:
        raise UsageError(f"crop is {crop!r}", f"choose one of {', '.join(CROPS)}")
    if resize is None:
        if crop != "none":
            raise UsageError(f"crop={crop!r} needs a size", "set resize too, as in resize=224")
        return None
    if isinstance(resize, tuple | list) and len(resize) == 2:
        return whole_number("resize's height", resize[0], 1), whole_number("resize's width", resize[1], 1)
    return whole_number("resize", resize, 1)


def sample_rng(seed: int | None, position: int, epoch: int) -> np.random.Generator:
    """In epoch 0 this is `default_rng(seed + position)`, as in stable-datasets."""
    return np.random.default_rng(None if seed is None else [seed + position, epoch])


@dataclass(frozen=True)
class Framing:
    """Scale a picture to `scaled`, then cut out `size` at `corner`. Each is (down, across)."""

    scaled: tuple[int, int]
    size: tuple[int, int]
    corner: tuple[int, int] = (0, 0)

    @classmethod
    def plan(
        cls,
        height: int,
        width: int,
        resize: Resize,
        crop: str = "none",
        rng: np.random.Generator | None = None,
    ) -> "Framing":
        if not isinstance(resize, int):
            return cls(resize or (height, width), resize or (height, width))
        shorter = min(height, width)
        scaled = round(height * resize / shorter), round(width * resize / shorter)
        if crop == "none":
            return cls(scaled, scaled)
        top, left = (
            int(rng.integers(side - resize + 1)) if rng and crop == "random" else (side - resize) // 2
            for side in scaled
        )
        return cls(scaled, (resize, resize), (top, left))

    def apply(self, picture: np.ndarray) -> np.ndarray:
        if picture.shape[:2] != self.scaled:
            cv2 = opencv()
            picture = cv2.resize(picture, self.scaled[::-1], interpolation=cv2.INTER_AREA)
        (top, left), (height, width) = self.corner, self.size
        return picture[top : top + height, left : left + width]
