"""The Free Spoken Digit Dataset. Version 1.0.10 has a sixth speaker, but no published checksum."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from sdcore.features import Value
from sdcore.recipes.base import BaseDatasetBuilder, Split
from sdcore.schema import DatasetInfo, DatasetSource, DownloadInfo
from sdcore.sources.labels.clips import named_clips, routed
from sdcore.sources.labels.listed_files import Routed
from sdrecipes.timeseries._audio import DIGITS, audio_info


def _release(version: str, **facts: Any) -> DownloadInfo:
    return DownloadInfo(
        f"https://github.com/Jakobovski/free-spoken-digit-dataset/archive/v{version}.tar.gz",
        filename=f"free-spoken-digit-dataset-{version}.tar.gz",
        **facts,
    )


_RELEASES = {
    "v1.0.10": (_release("1.0.10"), 2700, 300),
    "v1.0.9": (
        _release(
            "1.0.9",
            size=11_975_353,
            checksum="sha256:8bc44cde129d505cbbb6b365c09f80c663f2aa77578afc634e6141a2f87100c0",
        ),
        2250,
        250,
    ),
}


class FSDD(BaseDatasetBuilder):
    NAME = "fsdd"
    CONFIGS = tuple(_RELEASES)
    DEFAULT_CONFIG = "v1.0.10"
    TESTED_ON = "real files"
    SOURCE = DatasetSource(
        title="Free Spoken Digit Dataset",
        homepage="https://github.com/Jakobovski/free-spoken-digit-dataset",
        license="CC BY-SA 4.0",
    )

    def _source(self) -> DatasetSource:
        return replace(self.SOURCE, assets={"clips": _RELEASES[str(self.config)][0]})

    def _splits(self) -> Mapping[str, Split]:
        _, train, test = _RELEASES[str(self.config)]
        return {"train": Split(train), "test": Split(test)}

    def _info(self) -> DatasetInfo:
        return audio_info(DIGITS, speaker=Value("string"), index=Value("int32"))

    def _generate_routed(self, splits: Sequence[str]) -> Routed:
        def columns(digit: str, speaker: str, index: str) -> dict[str, Any]:
            split = "test" if int(index) < 5 else "train"
            return {"split": split, "label": digit, "speaker": speaker, "index": int(index)}

        clips = named_clips(self.files["clips"], r"(\d)_([^/_]+)_(\d+)", columns, scope="recordings/[^/]+")
        return routed(clips, splits)
