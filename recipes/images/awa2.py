"""Animals with 85 attributes a class. `all` is one split; `zero-shot` holds ten classes out as `test`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from sdcore.errors import BadInput, SourceError
from sdcore.features import Array
from sdcore.recipes.base import BaseDatasetBuilder, Split, class_names
from sdcore.schema import DatasetInfo, DatasetSource, DownloadInfo
from sdcore.sources.formats.index_files import IndexFile, index_files
from sdcore.sources.labels.class_folders import content, pictures_under
from sdcore.sources.labels.listed_files import Routed
from sdrecipes.images._photos import photo_info

_ATTRIBUTES = 85
_UNKNOWN = -1


class AwA2(BaseDatasetBuilder):
    NAME = "awa2"
    SOURCE = DatasetSource(
        title="Animals with Attributes 2",
        homepage="https://cvml.ista.ac.at/AwA2/",
        citation="Yongqin Xian, Christoph H. Lampert, Bernt Schiele, Zeynep Akata. Zero-Shot Learning - A "
        "Comprehensive Evaluation of the Good, the Bad and the Ugly. IEEE TPAMI 41(9), 2019.",
        assets={
            "images": DownloadInfo(
                url="https://cvml.ista.ac.at/AwA2/AwA2-data.zip",
                fallbacks=["https://cvml.ist.ac.at/AwA2/AwA2-data.zip"],
                checksum="md5:eaa27cf799d5cf55af372356d7281b5e",
            )
        },
    )
    CONFIGS = ("all", "zero-shot")
    DEFAULT_CONFIG = "all"

    def _splits(self) -> Mapping[str, Split]:
        return {"train": Split(37_322)} if self.config == "all" else {"train": Split(), "test": Split()}

    def _info(self) -> DatasetInfo:
        info = photo_info(
            class_names(__file__, "awa2.txt"),
            attributes=Array((_ATTRIBUTES,), "bool"),
            attribute_strengths=Array((_ATTRIBUTES,), "float32"),
        )
        names = ", ".join(class_names(__file__, "awa2_attributes.txt"))
        return replace(info, description=f"An unknown strength is NaN. The attributes are: {names}.")

    def _generate_routed(self, splits: Sequence[str]) -> Routed:
        path = self.files["images"]
        binary, continuous, held_out = index_files(
            path, "predicate-matrix-binary.txt", "predicate-matrix-continuous.txt", "testclasses.txt"
        )
        flags, strengths = self._by_class(binary), self._by_class(continuous)
        test_classes = held_out.lines() if self.config == "zero-shot" else []
        for (_, name), member in pictures_under(path, ["JPEGImages"]):
            split = "test" if name in test_classes else "train"
            if name not in flags:
                yield split, member.name, BadInput(f"its folder {name!r} is not one of the classes")
            elif split in splits:
                known = np.where(strengths[name] == _UNKNOWN, np.nan, strengths[name])
                columns = {"label": name, "attributes": flags[name] == 1, "attribute_strengths": known}
                yield split, member.name, {"image": content(member), **columns}

    @staticmethod
    def _by_class(matrix: IndexFile) -> dict[str, np.ndarray]:
        names = class_names(__file__, "awa2.txt")
        rows = np.array(list(matrix.rows(*[float] * _ATTRIBUTES)), np.float32)
        if len(rows) != len(names):
            raise SourceError(f"{matrix.where} has {len(rows)} rows for {len(names)} classes")
        return dict(zip(names, rows, strict=True))
