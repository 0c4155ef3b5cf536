"""Handwritten Arabic characters and digits, from the CSV files: the PNG ones lack the grey levels."""

from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar

from sdcore.recipes.base import BaseDatasetBuilder, Examples, Split, class_names
from sdcore.schema import DatasetInfo, DatasetSource, DownloadInfo
from sdcore.sources.archives import find_member
from sdcore.sources.formats.csv_pixels import read_csv_pixels
from sdcore.sources.formats.raw_arrays import examples
from sdrecipes.images._arrays import DIGITS, labelled_images


class CsvHandwriting(BaseDatasetBuilder):
    SIDE: ClassVar[int]
    FIRST_LABEL: ClassVar[int]
    # Each split's images and labels.
    FILES: ClassVar[Mapping[str, tuple[str, str]]]

    def _generate_examples(self, data_path: Path, split: str) -> Examples:
        images, labels = (find_member(data_path, name) for name in self.FILES[split])
        # A line lists its image column by column.
        upright = read_csv_pixels(images, self.SIDE, self.SIDE).transposed(1, 0)
        return examples({"image": upright, "label": read_csv_pixels(labels).labels(self.FIRST_LABEL)})


class ArabicCharacters(CsvHandwriting):
    NAME = "arabic-characters"
    SOURCE = DatasetSource(
        title="Arabic Handwritten Characters Dataset (AHCD)",
        homepage="https://github.com/mloey/Arabic-Handwritten-Characters-Dataset",
        citation="Ahmed El-Sawy, Mohamed Loey, Hazem El-Bakry. Arabic Handwritten Characters Recognition "
        "using Convolutional Neural Network. WSEAS Transactions on Computer Research 5, 2017.",
        assets={
            "archive": DownloadInfo(
                "https://github.com/mloey/Arabic-Handwritten-Characters-Dataset/raw/master/"
                "Arabic%20Handwritten%20Characters%20Dataset%20CSV.zip",
                checksum=[
                    "sha256:3dcf2ed8f57a5914078929a53a6302aeb1b065ffec5f0dd92b3b463a121d0161",
                    "md5:5870ecc75a07a3117fb5becad5a7a4e6",
                ],
                size=3_181_704,
            )
        },
    )
    SPLITS = {"train": Split(13_440), "test": Split(3_360)}
    SIDE = 32
    FIRST_LABEL = 1
    FILES = {
        "train": ("csvTrainImages 13440x1024.csv", "csvTrainLabel 13440x1.csv"),
        "test": ("csvTestImages 3360x1024.csv", "csvTestLabel 3360x1.csv"),
    }

    def _info(self) -> DatasetInfo:
        return labelled_images((self.SIDE, self.SIDE), class_names(__file__, "arabic_characters.txt"))


class ArabicDigits(CsvHandwriting):
    NAME = "arabic-digits"
    SOURCE = DatasetSource(
        title="Arabic Handwritten Digits Dataset",
        homepage="https://github.com/mloey/Arabic-Handwritten-Digits-Dataset",
        citation="Ahmed El-Sawy, Hazem El-Bakry, Mohamed Loey. CNN for Handwritten Arabic Digits "
        "Recognition Based on LeNet-5. International Conference on Advanced Intelligent Systems "
        "and Informatics, 2016.",
        assets={
            "archive": DownloadInfo(
                "https://raw.githubusercontent.com/mloey/Arabic-Handwritten-Digits-Dataset/master/"
                "Arabic%20Handwritten%20Digits%20Dataset%20CSV.zip"
            )
        },
    )
    SPLITS = {"train": Split(60_000), "test": Split(10_000)}
    SIDE = 28
    FIRST_LABEL = 0
    FILES = {
        "train": ("csvTrainImages 60k x 784.csv", "csvTrainLabel 60k x 1.csv"),
        "test": ("csvTestImages.csv", "csvTestLabel 10k x 1.csv"),
    }

    def _info(self) -> DatasetInfo:
        return labelled_images((self.SIDE, self.SIDE), DIGITS)
