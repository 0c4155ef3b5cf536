"""Steps that make random changes."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from sdcore.pipelines import arguments
from sdcore.pipelines.arguments import Keys, Size
from sdcore.pipelines.arrays import computed, like, namespace
from sdcore.pipelines.geometry import Crop, Geometric, Mirror, Operation, Pad, Scale, interpolation_name
from sdcore.pipelines.randomness import Run, generator
from sdcore.pipelines.registry import PIPELINES
from sdcore.pipelines.step import Results, Step

_PADDING_MODES = ("constant", "edge", "reflect", "symmetric")


def _up_to(highest: int, run: Run) -> int:
    # Of all its methods, Python promises only `random()` to give the same numbers in every release.
    return int(run.random.random() * (highest + 1))


@PIPELINES.register_module()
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


@PIPELINES.register_module()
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


@PIPELINES.register_module()
class RandomHorizontalFlip(Geometric):
    random = True

    def __init__(
        self, p: float = 0.5, *, keys: Keys | None = None, layout: str | None = None, enable: bool = True
    ) -> None:
        super().__init__(keys, layout, enable)
        self.p = arguments.number("p", p, 0, 1)

    def plan(self, height: int, width: int, run: Run) -> list[Operation]:
        return [Mirror()] if run.random.random() < self.p else []


@PIPELINES.register_module()
class SelectRays(Step):
    """Keeps `sel_n` distinct pixels of `rays_o`, `rays_d` and `target_s`.

    While `iter_n < precrop_iters` they come from the central `precrop_frac` of each side.
    """

    random = True

    def __init__(
        self, enable: bool = True, sel_n: int = 1024, precrop_iters: int = 0, precrop_frac: float = 0.5
    ) -> None:
        super().__init__(enable)
        self.sel_n = arguments.whole("sel_n", sel_n)
        self.precrop_iters = arguments.whole("precrop_iters", precrop_iters, 0, 2**62)
        self.precrop_frac = arguments.number("precrop_frac", precrop_frac, 0, 1)

    def apply(self, results: Results) -> None:
        origins, directions = self.get(results, "rays_o"), self.get(results, "rays_d")
        if directions.ndim != 3:
            raise self.refuse(
                f"rays_d has the shape {tuple(directions.shape)}, not H x W x 3", "put it right after GetRays"
            )
        height, width = directions.shape[:2]
        rows, columns = self.pixels(results, height, width)
        results["rays_o"], results["rays_d"] = origins[rows, columns], directions[rows, columns]
        self.keep_colours(results, rows, columns, (height, width))

    def pixels(self, results: Results, height: int, width: int) -> tuple[np.ndarray, np.ndarray]:
        top = left = 0
        if self.precrop_iters and self.get(results, "iter_n") < self.precrop_iters:
            half_height, half_width = (int(side // 2 * self.precrop_frac) for side in (height, width))
            top, left = height // 2 - half_height, width // 2 - half_width
            height, width = 2 * half_height, 2 * half_width
        if self.sel_n > height * width:
            raise self.refuse(
                f"sel_n is {self.sel_n}, but there are only {height} x {width} pixels to choose from",
                "lower sel_n, or raise precrop_frac",
            )
        rows, columns = np.divmod(generator().choice(height * width, self.sel_n, replace=False), width)
        return rows + top, columns + left

    def keep_colours(
        self, results: Results, rows: np.ndarray, columns: np.ndarray, size: tuple[int, int]
    ) -> None:
        colours = self.get(results, "target_s")
        if tuple(colours.shape[:2]) != size:
            raise self.refuse(
                f"target_s has the shape {tuple(colours.shape)}, but the rays cover {size}",
                "give GetRays the H, W and K of these pixels",
            )
        results["target_s"] = colours[rows, columns]


@PIPELINES.register_module()
class PerturbZvals(Step):
    """Draws each of `z_vals` anew, uniformly between the midpoints to its neighbours."""

    random = True

    def apply(self, results: Results) -> None:
        depths = self.get(results, "z_vals")
        results["z_vals"] = self.drawn(depths, tuple(depths.shape))

    def drawn(self, depths: Any, shape: tuple[int, ...]) -> Any:
        """Draws of `shape`, to which `depths` broadcasts."""
        return computed(lambda values: _perturbed(values, shape), depths)


def _perturbed(depths: Any, shape: tuple[int, ...]) -> Any:
    middles = 0.5 * (depths[..., 1:] + depths[..., :-1])
    edges = namespace(depths).concatenate([depths[..., :1], middles, depths[..., -1:]], axis=-1)
    draws = like(depths, generator().random(shape, np.float32))
    return edges[..., :-1] + (edges[..., 1:] - edges[..., :-1]) * draws
