"""Two digits bouncing in a box, 20 frames each. By convention the first 10 are input and the rest target.

A row is the published uint8 array, 20 x 64 x 64, so nothing is lost to a codec.
"""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from sdcore.errors import SourceError
from sdcore.features.array import Array3D
from sdcore.recipes.base import BaseDatasetBuilder, Columns, Examples, Split
from sdcore.schema import DatasetInfo, DatasetSource, DownloadInfo, Features
from sdcore.sources.archives.streams import reading
from sdcore.sources.formats.index_files import plain_file

_FILE = "mnist_test_seq.npy"
_SHAPE = (20, 64, 64)
_PART_ROWS, _BATCH_ROWS = 1000, 250


class MovingMNIST(BaseDatasetBuilder):
    NAME = "moving-mnist"
    SOURCE = DatasetSource(
        title="Moving MNIST (fixed test set)",
        homepage="http://www.cs.toronto.edu/~nitish/unsupervised_video/",
        citation="Srivastava, Mansimov, Salakhutdinov. Unsupervised Learning of Video Representations using "
        "LSTMs. ICML, 2015.",
        assets={
            "test": DownloadInfo(
                url=f"http://www.cs.toronto.edu/~nitish/unsupervised_video/{_FILE}",
                size=819_200_096,
                checksum=[
                    "sha256:c2a3e8d3939c001ab77bf543f130157424efa486bb4d0974d2cebb773b13f8b3",
                    "md5:be083ec986bfe91a449d63653c411eb2",
                ],
            )
        },
    )
    SPLITS = {"test": Split(10_000)}

    def _info(self) -> DatasetInfo:
        return DatasetInfo(Features(video=Array3D(_SHAPE)))

    def _parts(self, data_path: Path, split: str) -> Iterable[int]:
        return range(0, len(_sequences(data_path)), _PART_ROWS)

    def _generate_part(self, data_path: Path, split: str, part: int) -> Examples:
        for start in range(part, part + _PART_ROWS, _BATCH_ROWS):
            # Mapped anew for each batch, so that the pages read so far are let go.
            if len(batch := _sequences(data_path)[start : start + _BATCH_ROWS]):
                yield start, Columns(video=np.ascontiguousarray(batch))


def _sequences(data_path: Path) -> np.ndarray:
    """Sequence x time x height x width. In the file, time is the first axis."""
    file = plain_file(data_path, _FILE)
    with reading(file.where):
        stored = np.lib.format.open_memmap(file.path or data_path, "r")
    if stored.dtype != np.uint8 or (stored.shape[:1] + stored.shape[2:]) != _SHAPE:
        found = f"{stored.dtype} {stored.shape}"
        raise SourceError(f"{file.where} holds {found}, not uint8 (20, N, 64, 64)", "use the published file")
    return stored.swapaxes(0, 1)
