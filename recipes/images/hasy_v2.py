"""Handwritten symbols, named by their LaTeX. Each config is one fold of the same 168,233 pictures."""

import posixpath
from collections.abc import Sequence

from sdcore.features import Value
from sdcore.recipes.base import BaseDatasetBuilder, Split, class_names
from sdcore.schema import DatasetInfo, DatasetSource, DownloadInfo
from sdcore.sources.archives import members
from sdcore.sources.formats.index_files import index_files
from sdcore.sources.labels.listed_files import Listed, Routed, listed_examples
from sdrecipes.images._photos import photo_info


class HASYv2(BaseDatasetBuilder):
    NAME = "hasy-v2"
    SOURCE = DatasetSource(
        title="HASYv2 handwritten symbols",
        homepage="https://github.com/MartinThoma/HASY",
        citation="Martin Thoma. The HASYv2 dataset. arXiv:1701.08380, 2017.",
        assets={
            "images": DownloadInfo(
                url="https://zenodo.org/record/259444/files/HASYv2.tar.bz2",
                checksum="md5:fddf23f36e24b5236f6b3a0880c778e3",
            )
        },
    )
    CONFIGS = tuple(f"fold-{fold}" for fold in range(1, 11))
    DEFAULT_CONFIG = "fold-1"
    SPLITS = {"train": Split(), "test": Split()}

    def _info(self) -> DatasetInfo:
        return photo_info(
            class_names(__file__, "hasy_v2.txt"), symbol_id=Value("int64"), user_id=Value("int64")
        )

    def _generate_routed(self, splits: Sequence[str]) -> Routed:
        path = self.files["images"]
        symbols = class_names(__file__, "hasy_v2_symbol_ids.txt")
        label_of = {symbol: label for label, symbol in enumerate(symbols)}
        tables = index_files(path, *(f"classification-task/{self.config}/{split}.csv" for split in splits))
        listed = {}
        for split, table in zip(splits, tables, strict=True):
            for name, label, user in table.records(path=str, symbol_id=label_of.__getitem__, user_id=int):
                columns = {"label": label, "symbol_id": int(symbols[label]), "user_id": user}
                # The paths climb out of the table's own folder.
                listed[posixpath.normpath(f"classification-task/{self.config}/{name}")] = Listed(
                    split, columns
                )
        yield from listed_examples(members(path), listed)
