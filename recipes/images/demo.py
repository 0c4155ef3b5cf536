"""Generated shapes, for trying `sd` without a download."""

from pathlib import Path

import numpy as np

from sdcore import (
    BaseDatasetBuilder,
    ClassLabel,
    Columns,
    DatasetInfo,
    DatasetSource,
    Features,
    Image,
    Split,
    Version,
)
from sdcore.recipes.base import Examples

SIDE = 32
SHAPES = ["circle", "square", "diamond", "ring"]


class Demo(BaseDatasetBuilder):
    NAME = "demo"
    VERSION = Version("1.0.0")
    SOURCE = DatasetSource(title="Generated shapes (no download)")
    SPLITS = {"train": Split(rows=2000), "test": Split(rows=400)}

    def _info(self) -> DatasetInfo:
        features = Features(image=Image(shape=(SIDE, SIDE, 3)), label=ClassLabel(names=SHAPES))
        return DatasetInfo(features, supervised_keys=("image", "label"))

    def _generate_examples(self, data_path: Path, split: str) -> Examples:
        count = self.SPLITS[split].rows or 0
        random = np.random.RandomState(list(self.SPLITS).index(split))
        labels = random.randint(len(SHAPES), size=count)
        radius, centre_y, centre_x = random.randint([6, 12, 12], [11, 21, 21], (count, 3)).T[..., None, None]
        down, across = abs(np.arange(SIDE)[:, None] - centre_y), abs(np.arange(SIDE) - centre_x)
        distance = np.hypot(down, across)
        outlines = [distance, np.maximum(down, across), down + across, 3 * abs(distance - radius)]
        inside = np.choose(labels[:, None, None], outlines) <= radius
        ink, paper = random.randint(128, 256, (count, 1, 1, 3)), random.randint(0, 64, (count, 1, 1, 3))
        yield split, Columns(image=np.where(inside[..., None], ink, paper).astype(np.uint8), label=labels)
