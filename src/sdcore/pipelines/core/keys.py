"""The steps that work on values of any kind."""

from collections.abc import Sequence

import numpy as np

from sdcore import arguments
from sdcore.arguments import Keys
from sdcore.arrays import is_picture
from sdcore.features.base import torch_module
from sdcore.features.image.decoding import picture_pixels
from sdcore.pipelines.core.registry import built_in
from sdcore.pipelines.core.step import Results, Step


@built_in
class DeleteUseless(Step):
    """Drops those of `keys` that are present."""

    def __init__(self, keys: Keys, enable: bool = True) -> None:
        super().__init__(enable)
        self.keys = arguments.key_list(keys)

    def apply(self, results: Results) -> None:
        for key in self.keys:
            results.pop(key, None)


@built_in
class ToTensor(Step):
    """Arrays and numbers keep their shape and values. A PIL image becomes C x H x W float32 in [0, 1]."""

    def __init__(self, keys: Keys, enable: bool = True) -> None:
        super().__init__(enable)
        self.keys = arguments.key_list(keys)

    def apply(self, results: Results) -> None:
        self.convert(results, self.keys)

    def convert(self, results: Results, keys: Sequence[str]) -> None:
        torch = torch_module()
        for key in keys:
            value = self.get(results, key)
            if is_picture(value):
                planes = np.atleast_3d(picture_pixels(value, None)).transpose(2, 0, 1)
                value = planes.astype(np.float32, order="C") / 255
            elif isinstance(value, np.ndarray):
                # A later step may write to the tensor, which must not reach the cache or the scene.
                value = np.require(value, requirements=["C", "W"])
            try:
                results[key] = torch.as_tensor(value)
            except (TypeError, ValueError, RuntimeError) as error:
                problem = f"{key!r} is a {type(value).__name__}, which cannot be a tensor ({error})"
                raise self.refuse(problem, "leave it out of `keys`") from error
