"""`--resize` as release 0.1.0 did it. A repair of its caches must give the very same rows."""

import numpy as np

from sdcore.extras import opencv
from sdcore.features.image import Image
from sdcore.features.image.decoding import pillow
from sdcore.features.video import Video
from sdcore.features.video.scale_and_crop import ScaleAndCrop
from sdcore.schema import Features

VERSION = "0.1.0"


class _Image(Image):
    @staticmethod
    def shrink(pixels: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
        if pixels.ndim == 3 and pixels.shape[2] not in (3, 4):
            return np.stack([_Image.shrink(plane, size) for plane in np.moveaxis(pixels, 2, 0)], axis=2)
        return np.asarray(pillow().fromarray(pixels).resize((size[1], size[0]), pillow().Resampling.BICUBIC))


class _Video(Video):
    @staticmethod
    def shrink(pixels: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
        return np.asarray(opencv().resize(pixels, size[::-1], interpolation=opencv().INTER_AREA))

    def frame_size(self, given: tuple[int, ...]) -> tuple[int, ...]:
        """It also enlarged."""
        return ScaleAndCrop.plan(given[0], given[1], self.resize).size


def with_its_resizing(features: Features) -> Features:
    earlier: dict[type, type[Image | Video]] = {Image: _Image, Video: _Video}
    return Features(
        (name, earlier[type(each)].from_json(each.settings()) if type(each) in earlier else each)
        for name, each in features.items()
    )
