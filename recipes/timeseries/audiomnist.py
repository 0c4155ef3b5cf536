"""Digits spoken by 60 speakers."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar

from sdcore.errors import SourceError
from sdcore.features import Value
from sdcore.recipes.base import BaseDatasetBuilder, Examples, Split
from sdcore.schema import DatasetInfo, DatasetSource, DownloadInfo
from sdcore.sources.archives import members
from sdcore.sources.formats.index_files import IndexFile
from sdcore.sources.labels.clips import named_clips
from sdrecipes.timeseries._audio import DIGITS, audio_info

_SPEAKER_FILE = "audioMNIST_meta.txt"


class AudioMNIST(BaseDatasetBuilder):
    NAME = "audiomnist"
    TESTED_ON = "real files"
    SPLITS: ClassVar = {"train": Split(30_000)}
    SOURCE = DatasetSource(
        title="AudioMNIST",
        homepage="https://github.com/soerenab/AudioMNIST",
        license="MIT",
        citation="Becker, Vielhaben, Ackermann, Müller, Lapuschkin, Samek. "
        "AudioMNIST: Exploring Explainable Artificial Intelligence for audio analysis on a simple benchmark. "
        "Journal of the Franklin Institute, 2023. doi:10.1016/j.jfranklin.2023.11.038",
        assets={
            "clips": DownloadInfo(
                "https://github.com/soerenab/AudioMNIST/archive/master.zip", filename="AudioMNIST-master.zip"
            )
        },
    )

    def _info(self) -> DatasetInfo:
        number, text = Value("int32"), Value("string")
        return audio_info(DIGITS, speaker=number, repetition=number, gender=text, age=number, accent=text)

    def _findings(self) -> Iterator[str]:
        if self.local_sources and not any(map(self._speakers, self.local_sources)):
            yield f"There is no {_SPEAKER_FILE}, so gender and accent are empty and age is -1."

    def _speakers(self, path: Path) -> dict[str, dict[str, Any]]:
        for member in members(path):
            if member.filename == _SPEAKER_FILE:
                table = IndexFile.of(member).json()
                if not isinstance(table, dict) or not all(isinstance(row, dict) for row in table.values()):
                    raise SourceError(f"{member.where} does not describe speakers", "use the published file")
                return table
        return {}

    def _generate_examples(self, data_path: Path, split: str) -> Examples:
        speakers = self._speakers(data_path)

        def columns(digit: str, speaker: str, repetition: str) -> dict[str, Any]:
            # An early revision of the file lacks three speakers, and speaker 45 is said to be 1234 years old.
            known = speakers.get(speaker, {})
            age = str(known.get("age", ""))
            return {
                "label": digit,
                "speaker": int(speaker),
                "repetition": int(repetition),
                "gender": str(known.get("gender", "")).lower(),
                "age": int(age) if age.isdecimal() and len(age) <= 2 else -1,
                "accent": str(known.get("accent", "")).title(),
            }

        return named_clips(data_path, r"(\d)_(\d+)_(\d+)", columns, scope=r"\d\d/[^/]+", by_number=True)
