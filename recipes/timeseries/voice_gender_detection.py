"""One utterance from each speaker of VoxCeleb2."""

from pathlib import Path
from typing import ClassVar

from sdcore.recipes.base import BaseDatasetBuilder, Examples, Split
from sdcore.schema import DatasetInfo, DatasetSource, DownloadInfo
from sdcore.sources.labels.clips import named_clips
from sdrecipes.timeseries._audio import audio_info


class VoiceGenderDetection(BaseDatasetBuilder):
    NAME = "voice-gender-detection"
    SPLITS: ClassVar = {"train": Split()}
    SOURCE = DatasetSource(
        title="Voice gender detection (VoxCeleb2 excerpt)",
        homepage="https://github.com/jim-schwoebel/voice_gender_detection",
        access_note="Download VoxCeleb_gender.zip in a browser: Google Drive asks for a confirmation first.",
        assets={
            "clips": DownloadInfo(
                "https://drive.google.com/uc?id=1HRbWocxwClGy9Fj1MQeugpR4vOaL9ebO&export=download",
                filename="VoxCeleb_gender.zip",
                manual=True,
            )
        },
    )

    def _info(self) -> DatasetInfo:
        return audio_info(["male", "female"])

    def _generate_examples(self, data_path: Path, split: str) -> Examples:
        return named_clips(data_path, "(male|female)s/[^/]+", lambda gender: {"label": gender})
