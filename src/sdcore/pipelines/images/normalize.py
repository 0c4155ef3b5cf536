"""`Normalize`, with torchvision's arguments."""

from collections.abc import Sequence

import numpy as np

from sdcore import arguments
from sdcore.arguments import Keys
from sdcore.arrays import like
from sdcore.events import Caution, silent
from sdcore.pipelines.core.registry import built_in
from sdcore.pipelines.core.step import Results
from sdcore.pipelines.images.pictures import FAR_ABOVE_WHITE, PictureStep


@built_in
class Normalize(PictureStep):
    """(pixels - mean) / std for each channel, as float32. uint8 pixels are first scaled to [0, 1].

    `inplace` is accepted as torchvision has it; the input is never written to.
    """

    _looks_left = 4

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
        if self._looks_left > 0:
            self._looks_left -= 1
            self._warn_of_scale(float(floats.max()), channels)
        mean, std = (np.resize(np.array(values, np.float32), channels) for values in (self.mean, self.std))
        if axis == -1:
            # Whole rows of pixels, because broadcasting over an innermost axis of three is slow.
            mean, std = np.tile(mean, floats.shape[-2]), np.tile(std, floats.shape[-2])
            floats = floats.reshape(-1, len(mean))
        elif axis:
            mean, std = (values.reshape(-1, *[1] * (-1 - axis)) for values in (mean, std))
        floats -= mean
        floats /= std

    def _warn_of_scale(self, top: float, channels: int) -> None:
        if min(self.mean) > FAR_ABOVE_WHITE and 0 < top < 2:
            told = "mean and std are levels of 255, but it gets pixels from 0 to 1; divide both by 255"
        elif channels == 3 and top > FAR_ABOVE_WHITE and min(self.mean) > 0 and max(self.mean + self.std) < 1:
            told = f"mean and std are for pixels from 0 to 1, but it gets {top:.0f}; multiply both by 255"
        else:
            return
        self._looks_left = 0
        silent(Caution(f"{self.name}: {told}"))
