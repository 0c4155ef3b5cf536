"""The steps that turn and shear, with torchvision's names and arguments."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from sdcore import arguments
from sdcore.arguments import Keys
from sdcore.errors import UsageError
from sdcore.features.motion import Size
from sdcore.pipelines.core.randomness import Run
from sdcore.pipelines.core.registry import recent
from sdcore.pipelines.images.geometry import WARP_FILTERS, Operation, Warp, affine, interpolation_name
from sdcore.pipelines.images.planning import Planned, fill_values

Fill = float | Sequence[float] | None


class Warping(Planned):
    random = True

    def __init__(
        self, interpolation: str, fill: Fill, keys: Keys | None, layout: str | None, enable: bool
    ) -> None:
        super().__init__(keys, layout, enable)
        self.interpolation, self.fill = interpolation_name(interpolation, WARP_FILTERS), fill_values(fill)

    def warp(self, matrix: np.ndarray, size: Size, run: Run) -> Warp:
        return Warp(matrix, size, self.interpolation, self.filling(run))


@recent
class RandomRotation(Warping):
    """Counter-clockwise. With `expand`, the picture grows to hold its corners."""

    def __init__(
        self,
        degrees: float | Sequence[float],
        interpolation: str = "nearest",
        expand: bool = False,
        center: Sequence[float] | None = None,
        fill: Fill = 0,
        *,
        keys: Keys | None = None,
        layout: str | None = None,
        enable: bool = True,
    ) -> None:
        super().__init__(interpolation, fill, keys, layout, enable)
        self.degrees, self.expand = arguments.spread("degrees", degrees, 0), arguments.flag("expand", expand)
        self.center = _pair("center", center)
        if self.expand and self.center:
            raise UsageError("expand fits the picture around its own centre", "leave out center or expand")

    def plan(self, height: int, width: int, run: Run) -> list[Operation]:
        size, angle = (height, width), run.between(*self.degrees)
        matrix = affine(size, -angle, centre=self.center)
        if self.expand:
            whole = np.array([[0, 0, width, height]])
            left, top, right, bottom = self.warp(matrix, size, run).boxes(whole, size)[0].round(4)
            size = math.ceil(bottom) - math.floor(top), math.ceil(right) - math.floor(left)
            if angle % 180 == 90:
                # Its corners may land on half pixels, which must not add a row.
                size = width, height
            matrix[:, 2] += (size[1] - width) / 2, (size[0] - height) / 2
        return [self.warp(matrix, size, run)]


@recent
class RandomAffine(Warping):
    """Clockwise. `translate` is the most in x and y, as shares; `shear` the range in x, then that in y."""

    def __init__(
        self,
        degrees: float | Sequence[float],
        translate: Sequence[float] | None = None,
        scale: Sequence[float] | None = None,
        shear: float | Sequence[float] | None = None,
        interpolation: str = "nearest",
        fill: Fill = 0,
        center: Sequence[float] | None = None,
        *,
        keys: Keys | None = None,
        layout: str | None = None,
        enable: bool = True,
    ) -> None:
        super().__init__(interpolation, fill, keys, layout, enable)
        self.degrees = arguments.spread("degrees", degrees, 0)
        self.translate, self.center = _pair("translate", translate, 0, 1) or (0, 0), _pair("center", center)
        self.scale = (1.0, 1.0) if scale is None else arguments.interval("scale", scale)
        if not self.scale[0]:
            raise arguments.wrong("scale", scale, "numbers above 0")
        angles = arguments.listed(0 if shear is None else shear)
        if len(angles) not in (1, 2, 4):
            raise arguments.wrong("shear", shear, "one, two or four numbers")
        self.shear = [
            arguments.spread("shear", ends, 0, -89.9, 89.9) for ends in (angles[:2], angles[2:] or 0)
        ]

    def plan(self, height: int, width: int, run: Run) -> list[Operation]:
        size, angle = (height, width), run.between(*self.degrees)
        across, down = self.translate[0] * width, self.translate[1] * height
        shift = round(run.between(-across, across)), round(run.between(-down, down))
        scale, shear = run.between(*self.scale), [run.between(*ends) for ends in self.shear]
        return [self.warp(affine(size, angle, shift, scale, shear, self.center), size, run)]


def _pair(name: str, value: Any, low: float = -1e30, high: float = 1e30) -> list[float] | None:
    if value is not None and len(arguments.listed(value)) != 2:
        raise arguments.wrong(name, value, "[x, y]")
    return None if value is None else [arguments.number(name, n, low, high) for n in arguments.listed(value)]
