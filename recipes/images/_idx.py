"""What MNIST shares with the datasets that copy its four files."""

from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

from sdcore.recipes.base import BaseDatasetBuilder, Examples, Split
from sdcore.schema import DatasetInfo, DownloadInfo
from sdcore.sources.archives.picking import asset_file
from sdcore.sources.formats.idx import read_idx
from sdcore.sources.formats.npy import read_npz
from sdcore.sources.formats.raw_arrays import RawArray, examples
from sdrecipes.images._arrays import labelled_images

_FILES = {
    "train_images": "train-images-idx3-ubyte",
    "train_labels": "train-labels-idx1-ubyte",
    "test_images": "t10k-images-idx3-ubyte",
    "test_labels": "t10k-labels-idx1-ubyte",
}


def idx_asset(
    key: str,
    hosts: Sequence[str],
    checksum: Sequence[str] = (),
    size: int | None = None,
    npz: str | None = None,
) -> dict[str, DownloadInfo]:
    name = _FILES[key]
    url, *fallbacks = (f"{host}{name}.gz" for host in hosts)
    # gunzip drops the suffix; unpackers that use the name inside the stream give the dotted form.
    others = [DownloadInfo(filename=name), DownloadInfo(filename=name.replace("-idx", ".idx"))]
    others += [DownloadInfo(npz)] if npz else []
    return {key: DownloadInfo(url, fallbacks, checksum, size=size, alternatives=others)}


class IdxImages(BaseDatasetBuilder):
    CLASSES: ClassVar[Sequence[str]]
    SPLITS = {
        "train": Split(60_000, ["train_images", "train_labels"]),
        "test": Split(10_000, ["test_images", "test_labels"]),
    }

    def _info(self) -> DatasetInfo:
        return labelled_images((28, 28), self.CLASSES)

    def _generate_examples(self, data_path: Path, split: str) -> Examples:
        images, labels = self._array(f"{split}_images"), self._array(f"{split}_labels")
        return examples({"image": images.expect(28, 28), "label": labels.labels()})

    def _array(self, key: str) -> RawArray:
        asset = self.SOURCE.assets[key]
        file = asset_file(self.files[key], asset.name, *(other.name for other in asset.alternatives))
        return read_npz(file, "arr_0") if file.suffix == ".npz" else read_idx(file)
