"""Calls, songs and drumming of seven woodpeckers. The classes are the folders of the archive."""

from pathlib import Path
from typing import ClassVar

from sdcore.features import Value
from sdcore.recipes.base import BaseDatasetBuilder, Examples, Split
from sdcore.schema import DatasetInfo, DatasetSource
from sdcore.sources.labels.clips import clip_folders, named_clips
from sdrecipes.timeseries._audio import audio_info, zenodo


class Picidae(BaseDatasetBuilder):
    NAME = "picidae"
    SPLITS: ClassVar = {"train": Split(1669)}
    SOURCE = DatasetSource(
        title="Picidae (woodpecker sounds)",
        homepage="https://zenodo.org/records/574438",
        assets={"clips": zenodo(574438, "PicidaeDataset.zip")},
    )

    def _info(self) -> DatasetInfo:
        return audio_info(clip_folders(self.files["clips"]), xeno_canto_id=Value("string"))

    def _generate_examples(self, data_path: Path, split: str) -> Examples:
        return named_clips(
            data_path,
            r"([^/]+)/(?:([^/-]+)-)?[^/]+",
            lambda folder, recording: {"label": folder, "xeno_canto_id": recording or ""},
        )
