"""The forms in which a step meets an image or a clip: PIL, or an array or tensor in some layout."""

from collections.abc import Container, Mapping, Sequence

import numpy as np

from sdcore.arguments import Keys, choice, key_list
from sdcore.arrays import as_array, is_picture, is_tensor
from sdcore.features.image.decoding import picture_pixels
from sdcore.pipelines.core.randomness import current_run, followers_in
from sdcore.pipelines.core.step import Results, Step, media_keys
from sdcore.pipelines.images.axes import AXIS_ORDERS, likely_layout

# No float of a picture that runs from 0 to 1, or was normalised, comes near it.
FAR_ABOVE_WHITE = 16


class PictureStep(Step):
    """A step on images and clips. `layout` is needed only where the shape does not tell it."""

    def __init__(self, keys: Keys | None = None, layout: str | None = None, enable: bool = True) -> None:
        super().__init__(enable)
        self.keys = None if keys is None else key_list(keys)
        self.layout = layout and choice("layout", layout, AXIS_ORDERS)

    def targets(self, results: Results) -> list[str]:
        """Without those in which this row of a dataset has no picture."""
        axes, followers = current_run().axes, followers_in(results)
        lacking = {key for key in (*axes, *followers) if results.get(key, 0) is None}
        return [key for key in self.targets_among(results, axes) if key not in lacking]

    def pictures(self, results: Results) -> list[str]:
        """The targets of a step on colours, which passes over masks and objects even if `keys` has them."""
        followers = followers_in(results)
        return [
            key for key in self.targets(results) if key not in followers or followers[key].feature.is_picture
        ]

    def targets_among(self, present: Container[str], axes: Mapping[str, str]) -> list[str]:
        return media_keys(present, axes, ("image", "video"), "HW") if self.keys is None else self.keys

    def joins(self, other: "PictureStep") -> bool:
        return (self.keys, self.layout) == (other.keys, other.layout)

    def check_no_levels(self, name: str, values: Sequence[float], array: np.ndarray, channels: int) -> None:
        """Refuses a level of 255 for colours that were scaled or normalised."""
        is_doubtful = max(values) > FAR_ABOVE_WHITE and channels == 3 and array.dtype.kind == "f"
        # The floats of a dark clip may be levels.
        if is_doubtful and (top := array.max()) < FAR_ABOVE_WHITE and (array % 1).any():
            raise self.refuse(
                f"{name} is {max(values):g}, and these pixels are floats up to {top:.3g}",
                "give it on their scale, or put the step where they are uint8",
            )

    def pixels(self, results: Results, key: str) -> tuple[np.ndarray, str]:
        """The value as an array, and its layout."""
        value = self.get(results, key)
        if is_picture(value):
            array = picture_pixels(value, None)
            return array, "HWC"[: array.ndim]
        if not isinstance(value, np.ndarray) and not is_tensor(value):
            raise self.refuse(
                f"{key!r} is a {type(value).__name__}, not pixels",
                "decode videos with ds.set_video_decode(...), and leave the decoding of images on",
            )
        array = as_array(value)
        layout = self.layout or likely_layout(array.shape, is_tensor(value), current_run().axes.get(key, ""))
        if not layout or len(layout) != array.ndim or not array.size:
            raise self.refuse(
                f"{key!r} has the shape {array.shape}, which is not {layout or 'plainly an image or a clip'}",
                f"give the step a `layout`: one of {', '.join(AXIS_ORDERS)}",
            )
        return array, layout
