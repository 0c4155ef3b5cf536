"""What the recipes of audio files share."""

from collections.abc import Sequence
from typing import Any

from sdcore.features import Audio, ClassLabel, Feature
from sdcore.schema import DatasetInfo, DownloadInfo, Features

DIGITS = tuple("0123456789")


def audio_info(names: Sequence[str], **more: Feature) -> DatasetInfo:
    features = Features({"series": Audio(), "label": ClassLabel(names=names), **more})
    return DatasetInfo(features, supervised_keys=("series", "label"))


def zenodo(record: int, filename: str, **facts: Any) -> DownloadInfo:
    return DownloadInfo(
        f"https://zenodo.org/records/{record}/files/{filename}",
        [f"https://zenodo.org/record/{record}/files/{filename}?download=1"],
        **facts,
    )
