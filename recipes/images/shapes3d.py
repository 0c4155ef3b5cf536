"""Rendered scenes with every combination of six factors. Rows are sorted by factor."""

import numpy as np

from sdcore.features import Array, Image
from sdcore.recipes.base import Columns, Split
from sdcore.schema import DatasetInfo, DatasetSource, DownloadInfo, Features
from sdrecipes.images._hdf5 import Hdf5Rows

_FACTORS = {"floor_hue": 10, "wall_hue": 10, "object_hue": 10, "scale": 8, "shape": 4, "orientation": 15}


class Shapes3D(Hdf5Rows):
    NAME = "shapes3d"
    SOURCE = DatasetSource(
        title="3D Shapes",
        homepage="https://github.com/google-deepmind/3d-shapes",
        citation="Chris Burgess, Hyunjik Kim. 3D Shapes Dataset. 2018.",
        license="Apache-2.0",
        assets={
            "train": DownloadInfo(
                "https://storage.googleapis.com/3d-shapes/3dshapes.h5",
                checksum=[
                    "sha256:0a0f6ed98baff276a50f3a081a7434d788da63cb135a98189b2a5b5769be1785",
                    "md5:099a2078d58cec4daad0702c55d06868",
                ],
                size=267_573_662,
                alternatives=[
                    DownloadInfo(
                        "https://huggingface.co/datasets/randall-lab/shapes3d/resolve/main/shapes3d.npz"
                    )
                ],
            )
        },
    )
    SPLITS = {"train": Split(480_000)}
    DATASETS = {"image": ("images", (64, 64, 3)), "factor_values": ("labels", (6,))}

    def _info(self) -> DatasetInfo:
        factors = {"factor_values": Array((6,), "float64"), "factor_classes": Array((6,), "int64")}
        features = Features({"image": Image(shape=(64, 64, 3)), **factors})
        return DatasetInfo(features, description=f"The factors are {', '.join(_FACTORS)}.")

    def _finish(self, columns: Columns, rows: range, split: str) -> None:
        # The file has no classes, but its last factor changes fastest, so they are the row number's digits.
        columns["factor_classes"] = np.stack(np.unravel_index(rows, tuple(_FACTORS.values())), axis=1)
