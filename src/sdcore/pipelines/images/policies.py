"""The steps that choose among fourteen changes, with torchvision's names, arguments and strengths."""

import math
from typing import NamedTuple

from sdcore import arguments
from sdcore.arguments import Keys
from sdcore.features.motion import Size
from sdcore.pipelines.core.randomness import Run
from sdcore.pipelines.core.registry import recent
from sdcore.pipelines.images import colours
from sdcore.pipelines.images.colours import Recolour
from sdcore.pipelines.images.geometry import Operation, affine
from sdcore.pipelines.images.warp_steps import Fill, Warping

_BLENDS = "brightness", "saturation", "contrast", "sharpness"
_MOVES = "shear_x", "shear_y", "shift_x", "shift_y", "turn"
CHANGES = "nothing", *_MOVES, *_BLENDS, "posterize", "solarize", "autocontrast", "equalize"


class Strongest(NamedTuple):
    shear: float
    shift_x: float
    shift_y: float
    degrees: float
    blend: float
    bits_lost: int


class Policy(Warping):
    def strongest(self, height: int, width: int) -> Strongest:
        raise NotImplementedError

    def strength(self, run: Run) -> float:
        raise NotImplementedError

    def drawn(self, size: Size, run: Run) -> list[Operation]:
        name, strength = CHANGES[run.up_to(len(CHANGES) - 1)], self.strength(run)
        return self.change(name, -strength if run.happens(0.5) else strength, size, run)

    def change(self, name: str, strength: float, size: Size, run: Run) -> list[Operation]:
        """`strength` is from -1 to 1."""
        most = self.strongest(*size)
        if name == "nothing":
            return []
        if name not in _MOVES:
            amount: float | None = None
            if name in _BLENDS:
                amount = 1 + strength * most.blend
            elif name == "posterize":
                amount = round(8 - abs(strength) * most.bits_lost)
            elif name == "solarize":
                amount = 255 * (1 - abs(strength))
            return [Recolour(self.name, getattr(colours, name), amount)]
        if name == "turn":
            matrix = affine(size, -strength * most.degrees)
        elif name.startswith("shear"):
            angle = math.degrees(math.atan(strength * most.shear))
            matrix = affine(size, shear=(angle, 0) if name == "shear_x" else (0, angle), centre=(0, 0))
        else:
            shift = (
                (int(strength * most.shift_x), 0) if name == "shift_x" else (0, int(strength * most.shift_y))
            )
            matrix = affine(size, shift=shift)
        return [self.warp(matrix, size, run)]


@recent
class RandAugment(Policy):
    """`num_ops` changes in turn, each at the same `magnitude`."""

    def __init__(
        self,
        num_ops: int = 2,
        magnitude: int = 9,
        num_magnitude_bins: int = 31,
        interpolation: str = "nearest",
        fill: Fill = None,
        *,
        keys: Keys | None = None,
        layout: str | None = None,
        enable: bool = True,
    ) -> None:
        super().__init__(interpolation, fill, keys, layout, enable)
        self.num_ops = arguments.whole("num_ops", num_ops, 0, 100)
        self.num_magnitude_bins = arguments.whole("num_magnitude_bins", num_magnitude_bins, 2)
        self.magnitude = arguments.whole("magnitude", magnitude, 0, self.num_magnitude_bins - 1)

    def strongest(self, height: int, width: int) -> Strongest:
        return Strongest(0.3, 150 / 331 * width, 150 / 331 * height, 30, 0.9, 4)

    def strength(self, run: Run) -> float:
        return self.magnitude / (self.num_magnitude_bins - 1)

    def plan(self, height: int, width: int, run: Run) -> list[Operation]:
        return [each for _ in range(self.num_ops) for each in self.drawn((height, width), run)]


@recent
class TrivialAugmentWide(Policy):
    """One change, at a random magnitude."""

    def __init__(
        self,
        num_magnitude_bins: int = 31,
        interpolation: str = "nearest",
        fill: Fill = None,
        *,
        keys: Keys | None = None,
        layout: str | None = None,
        enable: bool = True,
    ) -> None:
        super().__init__(interpolation, fill, keys, layout, enable)
        self.num_magnitude_bins = arguments.whole("num_magnitude_bins", num_magnitude_bins, 2)

    def strongest(self, height: int, width: int) -> Strongest:
        return Strongest(0.99, 32, 32, 135, 0.99, 6)

    def strength(self, run: Run) -> float:
        return run.up_to(self.num_magnitude_bins - 1) / (self.num_magnitude_bins - 1)

    def plan(self, height: int, width: int, run: Run) -> list[Operation]:
        return self.drawn((height, width), run)
