"""EEG of 79 infants in microvolts, and for each second whether each of three experts saw a seizure."""

from collections.abc import Iterable
from pathlib import Path
from typing import ClassVar

from sdcore.errors import BadInput, SourceError
from sdcore.features import Sequence as ListOf, Series, Value
from sdcore.recipes.base import BaseDatasetBuilder, Examples, Split
from sdcore.schema import DatasetInfo, DatasetSource, Features
from sdcore.sources.formats.edf import read_edf
from sdcore.sources.formats.index_files import plain_file
from sdcore.sources.formats.mat_arrays import mat_variable
from sdrecipes.timeseries._audio import zenodo

_SUBJECTS = range(1, 80)
_ANNOTATIONS = zenodo(
    2547147,
    "annotations_2017.mat",
    size=12_889,
    checksum=[
        "sha256:a82a2a31e8f03565cb065c373c56901aedf4931591bf12dd3a03dea04b511ac6",
        "md5:f0009a921d9dacd135fff4fc2377d872",
    ],
)
_RECORDINGS = {f"eeg{n}": zenodo(2547147, f"eeg{n}.edf") for n in _SUBJECTS} | {
    "eeg4": zenodo(
        2547147,
        "eeg4.edf",
        size=36_831_232,
        checksum=[
            "sha256:6444722cf46e101381754354888194dc1402ad445cd3da3df1df212e6365c81e",
            "md5:af2f439c279204c1a61849a91c297894",
        ],
    )
}


class SeizuresNeonatal(BaseDatasetBuilder):
    NAME = "seizures-neonatal"
    SPLITS: ClassVar = {"train": Split(79)}
    SOURCE = DatasetSource(
        title="Helsinki neonatal EEG with seizure annotations",
        homepage="https://zenodo.org/records/2547147",
        license="CC BY 4.0",
        citation="Stevenson, Tapani, Lauronen, Vanhatalo. "
        "A dataset of neonatal EEG recordings with seizure annotations. Scientific Data, 2019.",
        assets={
            "annotations": _ANNOTATIONS,
            **_RECORDINGS,
        },
    )

    def _info(self) -> DatasetInfo:
        columns = {
            "series": Series("float32"),
            "annotations": Series("uint8"),
            "subject": Value("int32"),
            "sample_rate": Value("int32"),
            "channel_names": ListOf(Value("string")),
        }
        return DatasetInfo(Features(columns), supervised_keys=("series", "annotations"))

    def _parts(self, data_path: Path, split: str) -> Iterable[int]:
        return _SUBJECTS

    def _generate_part(self, data_path: Path, split: str, part: int) -> Examples:
        name = f"eeg{part}.edf"
        marks = mat_variable(plain_file(data_path, _ANNOTATIONS.name), "annotat_new")
        try:
            recording = read_edf(plain_file(self.files[f"eeg{part}"], name))
        except (BadInput, SourceError) as error:
            yield name, BadInput(error.message, error.hint)
            return
        row = {
            "series": recording.samples,
            "annotations": marks[0, part - 1],
            "subject": part,
            "sample_rate": recording.sample_rate,
            # The files spell the same channel with -Ref and with -REF.
            "channel_names": [channel.upper() for channel in recording.channel_names],
        }
        yield name, row
