"""Singers performing vocal techniques. The label is the technique."""

import re
from pathlib import Path
from typing import ClassVar

from sdcore.features import Value
from sdcore.recipes.base import BaseDatasetBuilder, Examples, Split
from sdcore.schema import DatasetInfo, DatasetSource, DownloadInfo
from sdcore.sources.labels.clips import clip_folders, named_clips
from sdrecipes.timeseries._audio import audio_info

# A second take is marked after the vowel, as in "_a(1)".
_VOWEL = re.compile(r"_([aeiou])[\d()_ ]*$")


class VocalSet(BaseDatasetBuilder):
    NAME = "vocalset"
    SPLITS: ClassVar = {"train": Split()}
    SOURCE = DatasetSource(
        title="VocalSet 1.1",
        homepage="https://zenodo.org/records/1442513",
        license="CC BY 4.0",
        citation="Wilkins, Seetharaman, Wahl, Pardo. VocalSet: A Singing Voice Dataset. ISMIR, 2018. "
        "doi:10.5281/zenodo.1442513",
        assets={
            "clips": DownloadInfo(
                "https://zenodo.org/records/1442513/files/VocalSet11.zip",
                ["https://zenodo.org/records/1203819/files/VocalSet11.zip"],
                size=2_077_243_579,
                checksum="md5:0c09396242f946e7111ad7d8fc649b81",
            )
        },
    )

    def _info(self) -> DatasetInfo:
        text = Value("string")
        return audio_info(
            clip_folders(self.files["clips"]), singer=text, context=text, technique=text, vowel=text
        )

    def _generate_examples(self, data_path: Path, split: str) -> Examples:
        return named_clips(data_path, r"((?:fe)?male\d+)/([^/]+)/([^/]+)/([^/]+)", _columns)


def _columns(singer: str, context: str, technique: str, name: str) -> dict[str, str]:
    found = context != "excerpts" and _VOWEL.search(name)
    vowel = found[1] if found else ""
    return {"label": technique, "singer": singer, "context": context, "technique": technique, "vowel": vowel}
