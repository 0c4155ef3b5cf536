"""`RandomErasing`, with torchvision's arguments."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sdcore import arguments
from sdcore.arguments import Keys
from sdcore.arrays import is_picture, like
from sdcore.features.image.decoding import to_picture
from sdcore.pipelines.core.randomness import Run, current_run
from sdcore.pipelines.core.registry import recent
from sdcore.pipelines.core.step import Results
from sdcore.pipelines.images.geometry import Crop
from sdcore.pipelines.images.pictures import PictureStep


class Patch(NamedTuple):
    place: Crop
    noise_seed: int


@recent
class RandomErasing(PictureStep):
    """Covers a rectangle with `value`, or for "random" with noise. The input is never written to."""

    random = True

    def __init__(
        self,
        p: float = 0.5,
        scale: Sequence[float] = (0.02, 0.33),
        ratio: Sequence[float] = (0.3, 3.3),
        value: float | Sequence[float] | str = 0.0,
        inplace: bool = False,
        *,
        keys: Keys | None = None,
        layout: str | None = None,
        enable: bool = True,
    ) -> None:
        super().__init__(keys, layout, enable)
        self.p = arguments.number("p", p, 0, 1)
        self.scale, self.ratio = arguments.interval("scale", scale), arguments.interval("ratio", ratio)
        if self.scale[1] > 1:
            raise arguments.wrong("scale", scale, "shares of the picture, from 0 to 1")
        if not self.ratio[0]:
            raise arguments.wrong("ratio", ratio, "numbers above 0")
        is_noise = isinstance(value, str) and arguments.choice("value", value, ["random"])
        self.value = None if is_noise else [arguments.number("value", n) for n in arguments.listed(value)]

    @property
    def is_black(self) -> bool:
        return self.value is not None and not any(self.value)

    def patch(self, height: int, width: int, run: Run) -> Patch | None:
        (flattest, tallest), tries = self.ratio, 10 * run.happens(self.p)
        for _ in range(tries):
            area = height * width * run.between(*self.scale)
            ratio = flattest * (tallest / flattest) ** run.between(0, 1)
            rows, columns = round(math.sqrt(area * ratio)), round(math.sqrt(area / ratio))
            if rows < height and columns < width:
                place = Crop(run.up_to(height - rows), run.up_to(width - columns), rows, columns)
                return Patch(place, run.random.getrandbits(64))
        return None

    def cover(self, array: np.ndarray, layout: str, patch: Patch) -> None:
        """In place. All frames of a clip get the same noise."""
        if "C" not in layout:
            array, layout = array[..., None], layout + "C"
        planes = np.moveaxis(array, [layout.index(axis) for axis in "CHW"], [-3, -2, -1])
        covered, is_bytes = patch.place.planes(planes, 0), array.dtype == np.uint8
        if self.value is None:
            noise, shape = np.random.default_rng(patch.noise_seed), covered.shape[-3:]
            covered[:] = (
                noise.integers(0, 256, shape) if is_bytes else noise.standard_normal(shape, np.float32)
            )
        elif len(self.value) not in (1, channels := covered.shape[-3]):
            raise self.refuse(f"value has {len(self.value)} numbers for {channels} channels", "give one")
        elif is_bytes and not all(value in range(256) for value in self.value):
            raise self.refuse(
                f"value is {self.value}, and these pixels run from 0 to 255",
                "give whole numbers, or put it after Normalize",
            )
        else:
            self.check_no_levels("value", self.value, array, channels)
            covered[:] = np.reshape(self.value, (-1, 1, 1))

    def apply(self, results: Results) -> None:
        run, keys = current_run(), self.pictures(results)
        state = run.random.getstate() if len(keys) > 1 else None
        for key in keys:
            if state is not None:
                run.random.setstate(state)
            array, layout = self.pixels(results, key)
            if patch := self.patch(array.shape[layout.index("H")], array.shape[layout.index("W")], run):
                self.cover(array := array.copy(), layout, patch)
                results[key] = to_picture(array) if is_picture(results[key]) else like(results[key], array)
