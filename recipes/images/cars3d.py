"""Renderings of 183 cars from 4 elevations and 24 azimuths. Cars are numbered as the makers list them."""

from pathlib import Path

import numpy as np

from sdcore.features import Image, Value
from sdcore.recipes.base import BaseDatasetBuilder, Columns, Examples, Split
from sdcore.schema import DatasetInfo, DatasetSource, DownloadInfo, Features
from sdcore.sources.archives import find_member
from sdcore.sources.archives.picking import in_order
from sdcore.sources.formats.mat_arrays import read_mat


class Cars3D(BaseDatasetBuilder):
    NAME = "cars3d"
    SOURCE = DatasetSource(
        title="Cars3D",
        homepage="http://www.scottreed.info/",
        citation="Scott Reed, Yi Zhang, Yuting Zhang, Honglak Lee. Deep Visual Analogy-Making. NIPS, 2015.",
        assets={
            "archive": DownloadInfo(
                "http://www.scottreed.info/files/nips2015-analogy-data.tar.gz",
                checksum="md5:4e866a7919c1beedf53964e6f7a23686",
            )
        },
    )
    SPLITS = {"train": Split(17_568)}

    def _info(self) -> DatasetInfo:
        factors = dict.fromkeys(["car_type", "elevation", "azimuth"], Value("int64"))
        return DatasetInfo(Features({"image": Image(shape=(128, 128, 3)), **factors}))

    def _generate_examples(self, data_path: Path, split: str) -> Examples:
        # The archive holds other datasets too, but the folder of cars may be given on its own.
        folder = "" if (data_path / "list.txt").is_file() else "cars/"
        models = find_member(data_path, f"{folder}list.txt").text().split()
        files = in_order(data_path, {split: [f"{folder}{model}.mat" for model in models]})
        for car, (_, file) in enumerate(files):
            views = read_mat(file, "im").expect(128, 128, 3, 24).transposed(3, 0, 1, 2).whole()
            elevation, azimuth = np.indices(views.shape[:2]).reshape(2, -1)
            images = views.reshape(-1, 128, 128, 3)
            yield (
                file.where,
                Columns(
                    image=images, car_type=np.full(len(images), car), elevation=elevation, azimuth=azimuth
                ),
            )
