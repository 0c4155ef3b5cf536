"""The steps that crop, resize, pad and flip, with torchvision's names and arguments."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sdcore import arguments
from sdcore.arguments import Keys, Size
from sdcore.events import Caution, silent
from sdcore.pipelines.core.batch_runs import RunsAtOnce
from sdcore.pipelines.core.randomness import Run
from sdcore.pipelines.core.registry import built_in, recent
from sdcore.pipelines.images.geometry import (
    Border,
    Crop,
    Mirror,
    Operation,
    Scale,
    UpsideDown,
    interpolation_name,
)
from sdcore.pipelines.images.planning import Planned, fill_values

_PADDING_MODES = ("constant", "edge", "reflect", "symmetric")


@built_in
class Resize(Planned):
    """One number is the shorter side, with the longer one at most `max_size`; two are (height, width)."""

    def __init__(
        self,
        size: Size,
        interpolation: str = "bilinear",
        max_size: int | None = None,
        antialias: bool = True,
        *,
        keys: Keys | None = None,
        layout: str | None = None,
        enable: bool = True,
    ) -> None:
        super().__init__(keys, layout, enable)
        self.size = arguments.sides("size", size)
        self.output_size = (self.size[0], self.size[1]) if len(self.size) == 2 else None
        if max_size is not None and self.output_size:
            raise arguments.wrong("size", size, "one number for the shorter side, or drop max_size")
        self.max_size = None if max_size is None else arguments.whole("max_size", max_size, self.size[0])
        self.interpolation = interpolation_name(interpolation)
        self.antialias = arguments.flag("antialias", antialias)

    def plan(self, height: int, width: int, run: Run) -> list[Operation]:
        size = self.output_size
        if size is None:
            short = self.size[0]
            long = short * max(height, width) // min(height, width)
            if self.max_size and long > self.max_size:
                short, long = max(self.max_size * short // long, 1), self.max_size
            size = (short, long) if height <= width else (long, short)
        return [] if size == (height, width) else [Scale(*size, self.interpolation, self.antialias)]


@built_in
class CenterCrop(Planned):
    """A picture that is too small is padded with zeros."""

    def __init__(
        self, size: Size, *, keys: Keys | None = None, layout: str | None = None, enable: bool = True
    ) -> None:
        super().__init__(keys, layout, enable)
        self.size = self.output_size = arguments.height_and_width("size", size)

    def plan(self, height: int, width: int, run: Run) -> list[Operation]:
        rows, columns = max(self.size[0] - height, 0), max(self.size[1] - width, 0)
        top, left = round(max(height - self.size[0], 0) / 2), round(max(width - self.size[1], 0) / 2)
        crop = Crop(top, left, *self.size)
        if rows or columns:
            return [Border(columns // 2, rows // 2, (columns + 1) // 2, (rows + 1) // 2), crop]
        return [] if self.size == (height, width) else [crop]


@built_in
class RandomCrop(Planned):
    """`padding` is one number, (left and right, top and bottom), or (left, top, right, bottom)."""

    random = True

    def __init__(
        self,
        size: Size,
        padding: int | Sequence[int] | None = None,
        pad_if_needed: bool = False,
        fill: float | Sequence[float] = 0,
        padding_mode: str = "constant",
        *,
        keys: Keys | None = None,
        layout: str | None = None,
        enable: bool = True,
    ) -> None:
        super().__init__(keys, layout, enable)
        self.size = self.output_size = arguments.height_and_width("size", size)
        self.padding = _margins(0 if padding is None else padding)
        self.pad_if_needed = arguments.flag("pad_if_needed", pad_if_needed)
        self.fill = fill_values(fill)
        self.padding_mode = arguments.choice("padding_mode", padding_mode, _PADDING_MODES)

    def plan(self, height: int, width: int, run: Run) -> list[Operation]:
        border, crop = self._drawn(height, width, run)
        return [border, crop] if border else [crop]

    def all_at_once(self, pixels: np.ndarray, runs: RunsAtOnce) -> np.ndarray:
        border, crops = self._drawn(pixels.shape[1], pixels.shape[2], runs)
        padded = border(pixels, None) if border else pixels
        count, height, _, channels = padded.shape
        # A row of pixels as one axis, so that NumPy copies it whole.
        windows = sliding_window_view(
            padded.reshape(count, height, -1), (crops.height, crops.width * channels), (1, 2)
        )
        return windows[np.arange(count), crops.top, crops.left * channels].reshape(
            count, *self.size, channels
        )

    def _drawn(self, height: int, width: int, run: Any) -> tuple[Border | None, Crop]:
        left, top, right, bottom = self.padding
        spare_rows, spare_columns = top + height + bottom - self.size[0], left + width + right - self.size[1]
        if (spare_rows < 0 or spare_columns < 0) and not self.pad_if_needed:
            raise self.refuse(
                f"a crop of {self.size} does not fit into a picture of {(height, width)}",
                "set pad_if_needed, or put Resize before it",
            )
        # What is lacking is added on both sides, so that the picture may land anywhere in the crop.
        rows, columns = max(-spare_rows, 0), max(-spare_columns, 0)
        margins = left + columns, top + rows, right + columns, bottom + rows
        crop = Crop(run.up_to(abs(spare_rows)), run.up_to(abs(spare_columns)), *self.size)
        return Border(*margins, self.filling(run), self.padding_mode) if any(margins) else None, crop


@recent
class Pad(Planned):
    """`padding` is one number, (left and right, top and bottom), or (left, top, right, bottom)."""

    def __init__(
        self,
        padding: int | Sequence[int],
        fill: float | Sequence[float] = 0,
        padding_mode: str = "constant",
        *,
        keys: Keys | None = None,
        layout: str | None = None,
        enable: bool = True,
    ) -> None:
        super().__init__(keys, layout, enable)
        self.padding, self.fill = _margins(padding), fill_values(fill)
        self.padding_mode = arguments.choice("padding_mode", padding_mode, _PADDING_MODES)

    def plan(self, height: int, width: int, run: Any) -> list[Operation]:
        left, top, right, bottom = self.padding
        return [Border(left, top, right, bottom, self.filling(run), self.padding_mode)]

    def all_at_once(self, pixels: np.ndarray, runs: RunsAtOnce) -> np.ndarray:
        return self.plan(0, 0, runs)[0](pixels, None)


def _margins(padding: int | Sequence[int]) -> list[int]:
    if len(margins := arguments.listed(padding)) not in (1, 2, 4):
        raise arguments.wrong("padding", padding, "one, two or four numbers")
    return [arguments.whole("padding", n, 0, arguments.MAX_SIDE) for n in (margins * 4)[:4]]


@built_in
class RandomResizedCrop(Planned):
    """Resizes a crop that has a share of the area in `scale` and a width-to-height ratio in `ratio`."""

    random = True

    def __init__(
        self,
        size: Size,
        scale: Sequence[float] = (0.08, 1.0),
        ratio: Sequence[float] = (3 / 4, 4 / 3),
        interpolation: str = "bilinear",
        antialias: bool = True,
        *,
        keys: Keys | None = None,
        layout: str | None = None,
        enable: bool = True,
    ) -> None:
        super().__init__(keys, layout, enable)
        self.size = self.output_size = arguments.height_and_width("size", size)
        self.scale, self.ratio = arguments.interval("scale", scale), arguments.interval("ratio", ratio)
        # A little above 1 is common, and only makes whole pictures likelier.
        if self.scale[1] > 2:
            told = f"scale is {self.scale}, so hardly any crop fits; give shares of the area, from 0 to 1"
            silent(Caution(f"{self.name}: {told}"))
        if not self.ratio[0]:
            raise arguments.wrong("ratio", ratio, "numbers above 0")
        self.interpolation = interpolation_name(interpolation)
        self.antialias = arguments.flag("antialias", antialias)

    def plan(self, height: int, width: int, run: Run) -> list[Operation]:
        return [self._crop(height, width, run), Scale(*self.size, self.interpolation, self.antialias)]

    def _crop(self, height: int, width: int, run: Run) -> Crop:
        (least, most), (narrowest, widest), draw = self.scale, self.ratio, run.random.random
        for _ in range(10):
            area = height * width * (least + (most - least) * draw())
            ratio = narrowest * (widest / narrowest) ** draw()
            rows, columns = round(math.sqrt(area / ratio)), round(math.sqrt(area * ratio))
            if 0 < rows <= height and 0 < columns <= width:
                return Crop(run.up_to(height - rows), run.up_to(width - columns), rows, columns)
        return self._central(height, width)

    def all_at_once(self, pixels: np.ndarray, runs: RunsAtOnce) -> np.ndarray:
        count, height, width, channels = pixels.shape
        (least, most), (narrowest, widest) = self.scale, self.ratio
        crops, left = np.tile(self._central(height, width), (count, 1)), np.arange(count)
        for _ in range(10):
            area = height * width * (least + (most - least) * runs.among(left).random())
            ratio = narrowest * (widest / narrowest) ** runs.among(left).random()
            rows, columns = np.rint(np.sqrt(area / ratio)), np.rint(np.sqrt(area * ratio))
            fits = (rows > 0) & (rows <= height) & (columns > 0) & (columns <= width)
            rows, columns, placing = rows[fits], columns[fits], runs.among(left[fits])
            corners = placing.up_to(height - rows), placing.up_to(width - columns)
            crops[left[fits]] = np.column_stack([*corners, rows, columns])
            if not len(left := left[~fits]):
                break
        scale = Scale(*self.size, self.interpolation, self.antialias)
        resized = np.empty((count, *self.size, channels), pixels.dtype)
        for picture, (y, x, tall, wide), out in zip(pixels, crops.tolist(), resized, strict=True):
            if (scaled := scale(picture[y : y + tall, x : x + wide], out)) is not out:
                out[:] = scaled
        return resized

    def _central(self, height: int, width: int) -> Crop:
        """Where no draw fits: the largest central crop of an allowed ratio."""
        narrowest, widest = self.ratio
        rows = min(height, max(round(width / narrowest), 1))
        columns = min(width, max(round(height * widest), 1))
        return Crop((height - rows) // 2, (width - columns) // 2, rows, columns)


class RandomFlip(Planned):
    random = True
    flip: Operation

    def __init__(
        self, p: float = 0.5, *, keys: Keys | None = None, layout: str | None = None, enable: bool = True
    ) -> None:
        super().__init__(keys, layout, enable)
        self.p = arguments.number("p", p, 0, 1)

    def plan(self, height: int, width: int, run: Run) -> list[Operation]:
        return [self.flip] if run.happens(self.p) else []

    def all_at_once(self, pixels: np.ndarray, runs: RunsAtOnce) -> np.ndarray:
        chosen = np.flatnonzero(runs.happens(self.p))
        if not len(chosen):
            return pixels
        # They are flipped as one tall picture, which upside down also has them in reverse.
        tall = self.flip(pixels[chosen].reshape(-1, *pixels.shape[2:]), None)
        pixels[chosen[::-1] if isinstance(self.flip, UpsideDown) else chosen] = tall.reshape(
            -1, *pixels.shape[1:]
        )
        return pixels


@built_in
class RandomHorizontalFlip(RandomFlip):
    flip = Mirror()


@recent
class RandomVerticalFlip(RandomFlip):
    flip = UpsideDown()
