"""Crops, resizes and flips. A step plans operations from the size alone; they then run on every frame.

Each operation is also a `Motion`, by which masks, depths and boxes follow the picture.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from sdcore.arguments import choice
from sdcore.arrays import is_picture, like
from sdcore.errors import UsageError
from sdcore.extras import opencv
from sdcore.features.image.decoding import to_picture
from sdcore.features.image.resizing import INTERPOLATIONS, Box, resize
from sdcore.features.motion import Size, nearest
from sdcore.pipelines.core.randomness import Run, current_run, followers_in
from sdcore.pipelines.core.step import Results, is_built_in
from sdcore.pipelines.images.following import carried, follow, warn_of_strays
from sdcore.pipelines.images.pictures import PictureStep

# torchvision also takes Pillow's numbers for the filters.
_PILLOW_FILTERS = {0: "nearest", 1: "lanczos", 2: "bilinear", 3: "bicubic", 4: "box"}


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


class Pad(NamedTuple):
    left: int
    top: int
    right: int
    bottom: int
    fill: tuple[float, ...] = (0,)
    mode: Any = "constant"

    def size_from(self, height: int, width: int) -> tuple[int, int]:
        return self.top + height + self.bottom, self.left + width + self.right

    def __call__(self, pixels: np.ndarray, out: np.ndarray | None) -> np.ndarray:
        if self.mode != "constant":
            return np.pad(pixels, ((self.top, self.bottom), (self.left, self.right), (0, 0)), self.mode)
        height, width, channels = pixels.shape
        padded = np.zeros((*self.size_from(height, width), channels), pixels.dtype)
        if any(self.fill):
            padded[:] = self.fill
        padded[self.top : self.top + height, self.left : self.left + width] = pixels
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


Operation = Crop | Pad | Scale | Mirror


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


def interpolation_name(value: Any) -> str:
    plain = getattr(value, "value", value)
    name = _PILLOW_FILTERS.get(plain, plain) if isinstance(plain, int) else plain
    return choice("interpolation", name.lower() if isinstance(name, str) else name, INTERPOLATIONS)


class Geometric(PictureStep):
    # The height and width that it gives whatever it gets, if there are such.
    output_size: tuple[int, int] | None = None

    @property
    def fills(self) -> bool:
        """Whether it pads with a value that means one thing in uint8 pixels and another in floats."""
        return False

    def plan(self, height: int, width: int, run: Run) -> list[Operation]:
        raise NotImplementedError

    def fused_onto(self, stages: list[Any]) -> list[Any]:
        if stages and is_built_in(last := stages[-1], Geometric) and last.joins(self):
            return [*stages[:-1], GeometryChain([*getattr(last, "steps", [last]), self])]
        return [*stages, self]

    def apply(self, results: Results) -> None:
        run, followers = current_run(), followers_in(results)
        leaders = carried(self.targets(results), results, followers)
        # Every key gets the same draw, so that the two pictures of a pair stay aligned.
        state = run.random.getstate() if self.random and len(leaders) > 1 else None
        for key, others in leaders.items():
            if state:
                run.random.setstate(state)
            if key in followers:
                size, others = self._own_size(results, key), [key, *others]
                operations = self.plan(*size, run)
            else:
                array, layout = self.pixels(results, key)
                size = array.shape[layout.index("H")], array.shape[layout.index("W")]
                if operations := self.plan(*size, run):
                    moved, value = self._on_frames(array, layout, operations), results[key]
                    results[key] = to_picture(moved) if is_picture(value) else like(value, moved)
                    if self.keys is None:
                        warn_of_strays(self, results, {*leaders, *followers, *run.axes}, size)
            follow(self, results, others, followers, size, operations)

    def _own_size(self, results: Results, key: str) -> Size:
        """Of a mask or a depth that moves without a picture."""
        shape: tuple[int, ...] = getattr(self.get(results, key), "shape", ())
        if len(shape) < 2:
            raise self.refuse(
                f"{key!r} has no pixels that tell its size",
                "name its picture in `keys`, and leave decoding on",
            )
        return shape[-2], shape[-1]

    def _on_frames(self, array: np.ndarray, layout: str, operations: list[Operation]) -> np.ndarray:
        fill = max(
            (operation.fill for operation in operations if isinstance(operation, Pad)), key=len, default=()
        )
        if len(fill) > 1:
            channel = layout.find("C")
            if channel < 0 or array.shape[channel] != len(fill):
                raise self.refuse(f"fill has {len(fill)} values for the shape {array.shape}", "give one")
            if not layout.endswith("C"):
                last = self._on_frames(
                    np.moveaxis(array, channel, -1), f"{layout}C".replace("C", "", 1), operations
                )
                return np.ascontiguousarray(np.moveaxis(last, -1, channel))
        # With channels first, each plane is a frame of one channel.
        at = layout.index("H")
        before, (height, width), after = array.shape[:at], array.shape[at : at + 2], array.shape[at + 2 :]
        frames = array.reshape(-1, height, width, *(after or (1,)))
        size = size_after(operations, height, width)
        out = np.empty((len(frames), *size, frames.shape[3]), array.dtype)
        for frame, target in zip(frames, out, strict=True):
            transform(frame, operations, target)
        return out.reshape(*before, *size, *after)


class GeometryChain(Geometric):
    """Crops, resizes and flips of one key, with one conversion to pixels and back."""

    built_in = True

    def __init__(self, steps: Sequence[Geometric]) -> None:
        super().__init__(steps[0].keys, steps[0].layout)
        self.steps = list(steps)

    @property
    def name(self) -> str:
        return self.steps[0].name

    @property
    def fills(self) -> bool:
        return any(step.fills for step in self.steps)

    def apply(self, results: Results) -> None:
        if len(self.targets(results)) == 1:
            super().apply(results)
        else:
            for step in self.steps:
                step.apply(results)

    def plan(self, height: int, width: int, run: Run) -> list[Operation]:
        operations: list[Operation] = []
        for step in self.steps:
            for operation in step.plan(height, width, run):
                height, width = operation.size_from(height, width)
                operations.append(operation)
        return operations
