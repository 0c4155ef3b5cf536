"""A recipe of random images, as large as its config says: `sd prepare filler.py:ROWSxSIDE`."""

import numpy as np

from sdcore import BaseDatasetBuilder, ClassLabel, DatasetInfo, Features, Image


class Filler(BaseDatasetBuilder):
    CONFIGS = ["220x1024", "2200x1024", "60000x28", "600000x28"]

    def _shape(self):
        rows, side = map(int, self.config.split("x"))
        return rows, (side, side)

    def _info(self):
        return DatasetInfo(Features(image=Image(shape=self._shape()[1]), label=ClassLabel(num_classes=10)))

    def _generate_examples(self, data_path, split):
        rows, shape = self._shape()
        pool = np.random.default_rng(0).integers(256, size=(61, *shape), dtype=np.uint8)
        for row in range(rows):
            yield row, {"image": pool[row % len(pool)] + np.uint8(row // len(pool) % 256), "label": row % 10}
