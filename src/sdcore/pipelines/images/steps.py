"""The steps on images and clips, with torchvision's names and arguments."""

import math
from collections.abc import Sequence

import numpy as np

from sdcore import arguments
from sdcore.arguments import Keys, Size
from sdcore.arrays import like
from sdcore.pipelines.core.randomness import Run
from sdcore.pipelines.core.registry import built_in
from sdcore.pipelines.core.step import Results
from sdcore.pipelines.images.geometry import (
    Crop,
    Geometric,
    Mirror,
    Operation,
    Pad,
    Scale,
    interpolation_name,
)
from sdcore.pipelines.images.pictures import PictureStep

_PADDING_MODES = ("constant", "edge", "reflect", "symmetric")


def _up_to(highest: int, run: Run) -> int:
    # Of all its methods, Python promises only `random()` to give the same numbers in every release.
    return int(run.random.random() * (highest + 1))


@built_in
class Resize(Geometric):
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
class CenterCrop(Geometric):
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
            return [Pad(columns // 2, rows // 2, (columns + 1) // 2, (rows + 1) // 2), crop]
        return [] if self.size == (height, width) else [crop]


@built_in
class RandomCrop(Geometric):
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
        margins = arguments.listed(0 if padding is None else padding)
        if len(margins) not in (1, 2, 4):
            raise arguments.wrong("padding", padding, "one, two or four numbers")
        self.padding = [arguments.whole("padding", n, 0, arguments.MAX_SIDE) for n in (margins * 4)[:4]]
        self.pad_if_needed = arguments.flag("pad_if_needed", pad_if_needed)
        self.fill = tuple(arguments.number("fill", value) for value in arguments.listed(fill))
        self.padding_mode = arguments.choice("padding_mode", padding_mode, _PADDING_MODES)

    @property
    def fills(self) -> bool:
        return self.fill != (0,)

    def plan(self, height: int, width: int, run: Run) -> list[Operation]:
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
        crop = Crop(_up_to(abs(spare_rows), run), _up_to(abs(spare_columns), run), *self.size)
        return [Pad(*margins, self.fill, self.padding_mode), crop] if any(margins) else [crop]


@built_in
class RandomResizedCrop(Geometric):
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
                return Crop(_up_to(height - rows, run), _up_to(width - columns, run), rows, columns)
        # No draw fitted: the largest central crop of an allowed ratio.
        rows = min(height, max(round(width / narrowest), 1))
        columns = min(width, max(round(height * widest), 1))
        return Crop((height - rows) // 2, (width - columns) // 2, rows, columns)


@built_in
class RandomHorizontalFlip(Geometric):
    random = True

    def __init__(
        self, p: float = 0.5, *, keys: Keys | None = None, layout: str | None = None, enable: bool = True
    ) -> None:
        super().__init__(keys, layout, enable)
        self.p = arguments.number("p", p, 0, 1)

    def plan(self, height: int, width: int, run: Run) -> list[Operation]:
        return [Mirror()] if run.random.random() < self.p else []


@built_in
class Normalize(PictureStep):
    """(pixels - mean) / std for each channel, as float32. uint8 pixels are first scaled to [0, 1].

    `inplace` is accepted as torchvision has it; the input is never written to.
    """

    def __init__(
        self,
        mean: float | Sequence[float],
        std: float | Sequence[float],
        inplace: bool = False,
        *,
        keys: Keys | None = None,
        layout: str | None = None,
        enable: bool = True,
    ) -> None:
        super().__init__(keys, layout, enable)
        self.mean = [arguments.number("mean", value) for value in arguments.listed(mean)]
        self.std = [arguments.number("std", value, low=1e-30) for value in arguments.listed(std)]

    def apply(self, results: Results) -> None:
        for key in self.pictures(results):
            array, layout = self.pixels(results, key)
            floats = array.astype(np.float32, order="C")
            if array.dtype == np.uint8:
                floats /= 255
            self.standardise(floats, layout)
            results[key] = like(results[key], floats)

    def standardise(self, floats: np.ndarray, layout: str) -> None:
        """Work in place on a contiguous array whose last axes are `layout`."""
        axis = layout.index("C") - len(layout) if "C" in layout else None
        channels = floats.shape[axis] if axis else 1
        if not {len(self.mean), len(self.std)} <= {1, channels}:
            raise self.refuse(
                f"it has {len(self.mean)} means and {len(self.std)} deviations for {channels} channels",
                "give one of each, or one for each channel",
            )
        mean, std = (np.resize(np.array(values, np.float32), channels) for values in (self.mean, self.std))
        if axis == -1:
            # Whole rows of pixels, because broadcasting over an innermost axis of three is slow.
            mean, std = np.tile(mean, floats.shape[-2]), np.tile(std, floats.shape[-2])
            floats = floats.reshape(-1, len(mean))
        elif axis:
            mean, std = (values.reshape(-1, *[1] * (-1 - axis)) for values in (mean, std))
        floats -= mean
        floats /= std
