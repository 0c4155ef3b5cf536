"""Eighteen sets of medical images. `pathmnist` is at 28 pixels; `pathmnist-64` and the like are larger."""

import tomllib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from sdcore.features import Array, Array3D, ClassLabel, Image
from sdcore.recipes.base import BaseDatasetBuilder, Examples, Split
from sdcore.schema import DatasetInfo, DatasetSource, DownloadInfo, Features
from sdcore.sources.archives.picking import asset_file
from sdcore.sources.formats.npy import read_npz
from sdcore.sources.formats.raw_arrays import examples

_SETS = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
_CONFIGS: dict[str, tuple[dict[str, Any], str]] = {
    name if side == "28" else f"{name}-{side}": (facts, side)
    for name, facts in _SETS.items()
    for side in facts["files"]
}
_KEYS = {"train": "train", "validation": "val", "test": "test"}


class MedMNIST(BaseDatasetBuilder):
    NAME = "medmnist"
    SOURCE = DatasetSource(
        title="MedMNIST v2 and MedMNIST+",
        homepage="https://medmnist.com/",
        citation="Jiancheng Yang, Rui Shi, Donglai Wei, Zequan Liu, Lin Zhao, Bilian Ke, Hanspeter "
        "Pfister, Bingbing Ni. MedMNIST v2 - A large-scale lightweight benchmark for 2D and 3D "
        "biomedical image classification. Scientific Data 10, 41, 2023.",
        license="CC-BY-4.0, except dermamnist: CC-BY-NC-4.0",
    )
    CONFIGS = list(_CONFIGS)

    @property
    def _facts(self) -> dict[str, Any]:
        return _CONFIGS[str(self.config)][0]

    @property
    def _side(self) -> str:
        return _CONFIGS[str(self.config)][1]

    @property
    def _filename(self) -> str:
        return f"{self.config}.npz".replace("-", "_")

    @property
    def _shape(self) -> tuple[int, ...]:
        return tuple(int(self._side) if side == 28 else side for side in self._facts["shape"])

    def _source(self) -> DatasetSource:
        known = self._facts["files"][self._side]
        asset = DownloadInfo(
            f"https://zenodo.org/records/10519652/files/{self._filename}?download=1",
            checksum=[f"{kind}:{known[kind]}" for kind in ("sha256", "md5") if kind in known],
            size=known.get("size"),
        )
        return replace(self.SOURCE, assets={"arrays": asset}, license=self._facts.get("license", "CC-BY-4.0"))

    def _splits(self) -> Mapping[str, Split]:
        return dict(zip(_KEYS, map(Split, self._facts["rows"]), strict=True))

    def _info(self) -> DatasetInfo:
        classes, is_volume = self._facts["classes"], self._facts["shape"] == [28, 28, 28]
        features = Features(image=Array3D(self._shape) if is_volume else Image(shape=self._shape))
        description = ""
        if self._facts.get("multi_label"):
            features["label"] = Array((len(classes),))
            description = f"The label has a flag of 0 or 1 for each of: {', '.join(classes)}."
        else:
            features["label"] = ClassLabel(names=classes)
        return DatasetInfo(features, description, supervised_keys=("image", "label"))

    def _generate_examples(self, data_path: Path, split: str) -> Examples:
        file = asset_file(data_path, self._filename)
        images, labels = (read_npz(file, f"{_KEYS[split]}_{kind}") for kind in ("images", "labels"))
        labels = (
            labels.expect(len(self._facts["classes"])) if self._facts.get("multi_label") else labels.labels()
        )
        return examples({"image": images.expect(*self._shape), "label": labels})
