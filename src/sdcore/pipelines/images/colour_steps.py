"""The steps that change colours, with torchvision's names and arguments."""

from collections.abc import Sequence
from itertools import permutations
from typing import Any

import numpy as np

from sdcore import arguments
from sdcore.arguments import Keys
from sdcore.pipelines.core.batch_runs import RunsAtOnce
from sdcore.pipelines.core.randomness import Run
from sdcore.pipelines.core.registry import recent
from sdcore.pipelines.images import colours
from sdcore.pipelines.images.colours import Recolour, recolour_rows
from sdcore.pipelines.images.geometry import Operation
from sdcore.pipelines.images.planning import Planned

Spread = float | Sequence[float] | None


class ColourStep(Planned):
    random = True
    moves = False


@recent
class ColorJitter(ColourStep):
    """One number is the most by which a factor strays from 1, or the hue from 0; two are a range."""

    def __init__(
        self,
        brightness: Spread = None,
        contrast: Spread = None,
        saturation: Spread = None,
        hue: Spread = None,
        *,
        keys: Keys | None = None,
        layout: str | None = None,
        enable: bool = True,
    ) -> None:
        super().__init__(keys, layout, enable)
        self.brightness = _factors("brightness", brightness)
        self.contrast = _factors("contrast", contrast)
        self.saturation = _factors("saturation", saturation)
        self.hue = arguments.spread("hue", 0 if hue is None else hue, 0, -0.5, 0.5)
        changes = [
            (colours.brightness, self.brightness, 1),
            (colours.contrast, self.contrast, 1),
            (colours.saturation, self.saturation, 1),
            (colours.hue, self.hue, 0),
        ]
        self._orders = list(permutations((change, ends) for change, ends, no in changes if ends != (no, no)))

    def plan(self, height: int, width: int, run: Run) -> list[Operation]:
        order = self._orders[run.up_to(len(self._orders) - 1)]
        return [Recolour("ColorJitter", change, run.between(*ends)) for change, ends in order]

    def all_at_once(self, pixels: np.ndarray, runs: RunsAtOnce) -> np.ndarray:
        orders, changes = runs.up_to(len(self._orders) - 1), self._orders[0]
        numbers = np.array([[changes.index(change) for change in order] for order in self._orders])
        for turn in numbers[orders].T:
            for number, (change, ends) in enumerate(changes):
                rows = np.flatnonzero(turn == number)
                recolour_rows(self.name, change, pixels, rows, runs.among(rows).between(*ends).tolist())
        return pixels


def _factors(name: str, value: Any) -> tuple[float, float]:
    if len(given := arguments.listed(0 if value is None else value)) == 1:
        most = arguments.number(name, given[0], 0)
        return max(1 - most, 0), 1 + most
    return arguments.spread(name, value, 1, 0)


@recent
class RandomGrayscale(ColourStep):
    """The picture keeps its number of channels."""

    def __init__(
        self,
        p: float = 0.1,
        *,
        keys: Keys | None = None,
        layout: str | None = None,
        enable: bool = True,
    ) -> None:
        super().__init__(keys, layout, enable)
        self.p = arguments.number("p", p, 0, 1)

    def plan(self, height: int, width: int, run: Run) -> list[Operation]:
        return [Recolour(self.name, colours.saturation, 0)] if run.happens(self.p) else []

    def all_at_once(self, pixels: np.ndarray, runs: RunsAtOnce) -> np.ndarray:
        rows = np.flatnonzero(runs.happens(self.p))
        recolour_rows(self.name, colours.saturation, pixels, rows, [0] * len(rows))
        return pixels


@recent
class GaussianBlur(ColourStep):
    """`kernel_size` is one odd number, or those for x and y."""

    def __init__(
        self,
        kernel_size: int | Sequence[int],
        sigma: float | Sequence[float] = (0.1, 2.0),
        *,
        keys: Keys | None = None,
        layout: str | None = None,
        enable: bool = True,
    ) -> None:
        super().__init__(keys, layout, enable)
        self.kernel_size = arguments.height_and_width("kernel_size", kernel_size)
        if not all(side % 2 for side in self.kernel_size):
            raise arguments.wrong("kernel_size", kernel_size, "odd numbers")
        ends = arguments.listed(sigma)
        self.sigma = arguments.interval("sigma", ends * 2 if len(ends) == 1 else sigma)
        if not self.sigma[0]:
            raise arguments.wrong("sigma", sigma, "numbers above 0")
        self.random = self.sigma[0] < self.sigma[1]

    def plan(self, height: int, width: int, run: Run) -> list[Operation]:
        return [Recolour(self.name, colours.blur, (self.kernel_size, run.between(*self.sigma)))]

    def all_at_once(self, pixels: np.ndarray, runs: RunsAtOnce) -> np.ndarray:
        amounts = [(self.kernel_size, sigma) for sigma in runs.between(*self.sigma).tolist()]
        recolour_rows(self.name, colours.blur, pixels, np.arange(len(pixels)), amounts)
        return pixels


@recent
class RandomSolarize(ColourStep):
    """Inverts what reaches `threshold`. Up to 1 that is a share of white, and above it a level of 255."""

    def __init__(
        self,
        threshold: float,
        p: float = 0.5,
        *,
        keys: Keys | None = None,
        layout: str | None = None,
        enable: bool = True,
    ) -> None:
        super().__init__(keys, layout, enable)
        self.threshold, self.p = (
            arguments.number("threshold", threshold, 0, 255),
            arguments.number("p", p, 0, 1),
        )

    @property
    def _level(self) -> float:
        return self.threshold * 255 if self.threshold <= 1 else self.threshold

    def plan(self, height: int, width: int, run: Run) -> list[Operation]:
        return [Recolour(self.name, colours.solarize, self._level)] if run.happens(self.p) else []

    def all_at_once(self, pixels: np.ndarray, runs: RunsAtOnce) -> np.ndarray:
        rows = np.flatnonzero(runs.happens(self.p))
        recolour_rows(self.name, colours.solarize, pixels, rows, [self._level] * len(rows))
        return pixels
