"""Predominant instruments in music: one in each train clip, one or more in each test clip."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from sdcore.errors import BadInput
from sdcore.features import Audio, ClassLabel, Sequence as ListOf, Value
from sdcore.recipes.base import BaseDatasetBuilder, Examples, Split
from sdcore.schema import DatasetInfo, DatasetSource, Features
from sdcore.sources.archives import members
from sdcore.sources.labels.clips import named_clips
from sdrecipes.timeseries._audio import zenodo

_INSTRUMENTS = ("cel", "cla", "flu", "gac", "gel", "org", "pia", "sax", "tru", "vio", "voi")
_TEST_PARTS = ("TestingData-Part1", "TestingData-Part2", "TestingData-Part3")


class IRMAS(BaseDatasetBuilder):
    NAME = "irmas"
    SPLITS: ClassVar = {"train": Split(6705, ["TrainingData"]), "test": Split(2874, _TEST_PARTS)}
    SOURCE = DatasetSource(
        title="IRMAS",
        homepage="https://www.upf.edu/web/mtg/irmas",
        license="CC BY-NC-SA 3.0",
        citation="Bosch, Janer, Fuhrmann, Herrera. "
        "A Comparison of Sound Segregation Techniques for Predominant "
        "Instrument Recognition in Musical Audio Signals. ISMIR, 2012. doi:10.5281/zenodo.1290750",
        assets={
            part: zenodo(1290750, f"IRMAS-{part}.zip", checksum=f"md5:{md5}")
            for part, md5 in [
                ("TrainingData", "4fd9f5ed5a18d8e2687e6360b5f60afe"),
                ("TestingData-Part1", "5a2e65520dcedada565dff2050bb2a56"),
                ("TestingData-Part2", "afb0c8ea92f34ee653693106be95c895"),
                ("TestingData-Part3", "9b3fb2d0c89cdc98037121c25bd5b556"),
            ]
        },
    )

    def _info(self) -> DatasetInfo:
        columns = {
            "series": Audio(),
            "labels": ListOf(ClassLabel(names=_INSTRUMENTS)),
            "filename": Value("string"),
        }
        return DatasetInfo(Features(columns), supervised_keys=("series", "labels"))

    def _generate_examples(self, data_path: Path, split: str) -> Examples:
        if split == "train":
            # The tags in a name are no guide: "cla" is a genre there as well as an instrument.
            pattern = "IRMAS-TrainingData/([^/]+)/[^/]+"
            yield from named_clips(
                data_path,
                pattern,
                lambda code: {"labels": [code]},
                with_filename=True,
                scope="IRMAS-TrainingData/.+",
            )
            return
        for path in dict.fromkeys(self.files[part] for part in _TEST_PARTS):
            codes = {
                member.stem: member.text().split() for member in members(path) if member.suffix == ".txt"
            }
            pattern = r"IRMAS-TestingData-Part\d/(?:[^/]+/)*([^/]+)"
            yield from named_clips(
                path, pattern, partial(_test_columns, codes), scope=pattern, with_filename=True
            )


def _test_columns(codes: Mapping[str, list[str]], name: str) -> dict[str, Any]:
    if not codes.get(name):
        raise BadInput(f"{name}.txt, which lists its instruments, is missing or empty")
    return {"labels": codes[name]}
