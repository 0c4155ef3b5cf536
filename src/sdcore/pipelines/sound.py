"""What the steps on audio and series share."""

from typing import Any

import numpy as np

from sdcore.pipelines.arguments import Keys, key_list
from sdcore.pipelines.arrays import as_array, is_tensor
from sdcore.pipelines.randomness import current_run
from sdcore.pipelines.step import Results, Step, media_keys


def rate_key(column: str) -> str:
    """The key under which a row gives the sample rate of an Audio column."""
    return "sample_rate" if column in ("series", "audio") else f"{column}_sample_rate"


class SoundStep(Step):
    """A step on values whose last axis is time."""

    def __init__(self, keys: Keys | None, enable: bool) -> None:
        super().__init__(enable)
        self.keys = None if keys is None else key_list(keys)

    def targets(self, results: Results) -> list[str]:
        return (
            media_keys(results, current_run().layouts, ("series", "audio"), "S")
            if self.keys is None
            else self.keys
        )

    def samples(self, results: Results, key: str) -> np.ndarray:
        value: Any = self.get(results, key)
        if not (isinstance(value, np.ndarray) or is_tensor(value)) or not value.ndim:
            raise self.refuse(f"{key!r} is a {type(value).__name__}, not samples", "check its `keys`")
        return as_array(value)
