"""The three training sets of the Bird Audio Detection challenge."""

from pathlib import Path
from typing import ClassVar

from sdcore.features import Value
from sdcore.recipes.base import BaseDatasetBuilder, Examples, Split
from sdcore.schema import DatasetInfo, DatasetSource, DownloadInfo
from sdcore.sources.formats.index_files import index_file
from sdcore.sources.labels.clips import listed_clips
from sdrecipes.timeseries._audio import audio_info, zenodo

_CHALLENGE = "http://machine-listening.eecs.qmul.ac.uk/bird-audio-detection-challenge/"
_LICENSE = "CC BY 4.0; one index of datasets lists it as non-commercial"


def _figshare(number: int, filename: str, *editions: DownloadInfo) -> DownloadInfo:
    return DownloadInfo(
        f"https://ndownloader.figshare.com/files/{number}", filename=filename, alternatives=editions
    )


class _BirdDetection(BaseDatasetBuilder):
    def _info(self) -> DatasetInfo:
        return audio_info(["no_bird", "bird"], itemid=Value("string"))

    def _generate_examples(self, data_path: Path, split: str) -> Examples:
        table = index_file(self.files["table"], self.SOURCE.assets["table"].name)
        rows = table.records(itemid=str, hasbird=int)
        return listed_clips(
            [data_path], {f"{item}.wav": {"label": bird, "itemid": item} for item, bird in rows}
        )


class BirdVoxDCASE20k(_BirdDetection):
    NAME = "birdvox-dcase-20k"
    SPLITS: ClassVar = {"train": Split(20_000)}
    SOURCE = DatasetSource(
        title="BirdVox-DCASE-20k",
        homepage="https://wp.nyu.edu/birdvox/birdvox-dcase-20k/",
        license=_LICENSE,
        citation="Lostanlen, Salamon, Farnsworth, Kelling, Bello. "
        "BirdVox-full-night: a dataset and benchmark for avian flight call detection. ICASSP, 2018.",
        assets={
            "clips": zenodo(1208080, "BirdVox-DCASE-20k.zip"),
            "table": _figshare(10853300, "BirdVoxDCASE20k_csvpublic.csv"),
        },
    )


class Freefield1010(_BirdDetection):
    NAME = "freefield1010"
    SPLITS: ClassVar = {"train": Split(7690)}
    SOURCE = DatasetSource(
        title="freefield1010, with bird detection labels",
        homepage=_CHALLENGE,
        license=_LICENSE,
        citation="Stowell, Plumbley. An open dataset for research on audio field recording archives: "
        "freefield1010. "
        "AES 53rd Conference on Semantic Audio, 2014.",
        assets={
            "clips": DownloadInfo("https://archive.org/download/ff1010bird/ff1010bird_wav.zip"),
            "table": _figshare(
                6035814, "ff1010bird_metadata.csv", _figshare(10853303, "ff1010bird_metadata_2018.csv")
            ),
        },
    )


class Warblr(_BirdDetection):
    NAME = "warblr"
    SPLITS: ClassVar = {"train": Split(8000)}
    SOURCE = DatasetSource(
        title="Warblr (the labelled part of warblrb10k)",
        homepage=_CHALLENGE,
        license=_LICENSE,
        citation="Stowell, Wood, Pamuła, Stylianou, Glotin. "
        "Automatic acoustic detection of birds through deep learning: the first Bird Audio Detection "
        "challenge. "
        "Methods in Ecology and Evolution, 2018. doi:10.1111/2041-210X.13103",
        assets={
            "clips": DownloadInfo("https://archive.org/download/warblrb10k_public/warblrb10k_public_wav.zip"),
            "table": _figshare(6035817, "warblrb10k_public_metadata.csv"),
        },
    )
