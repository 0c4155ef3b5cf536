"""Freesound clips in 41 classes. The train labels that were not verified are noisy."""

from pathlib import Path
from typing import ClassVar

from sdcore.features import Value
from sdcore.recipes.base import BaseDatasetBuilder, Examples, Split, class_names
from sdcore.schema import DatasetInfo, DatasetSource
from sdcore.sources.formats.index_files import index_files
from sdcore.sources.labels.clips import listed_clips
from sdrecipes.timeseries._audio import audio_info, zenodo

_TABLES = {"train": "train_post_competition.csv", "test": "test_post_competition_scoring_clips.csv"}


class FSDKaggle2018(BaseDatasetBuilder):
    NAME = "fsd-kaggle-2018"
    SPLITS: ClassVar = {"train": Split(9473, ["train", "meta"]), "test": Split(1600, ["test", "meta"])}
    SOURCE = DatasetSource(
        title="FSDKaggle2018",
        homepage="https://zenodo.org/records/2552860",
        license="CC0, CC BY or CC BY-NC; see each row's license",
        citation="Fonseca, Plakal, Font, Ellis, Serra. FSDKaggle2018. Zenodo, 2019. "
        "doi:10.5281/zenodo.2552860",
        assets={
            key: zenodo(2552860, f"FSDKaggle2018.{part}.zip", checksum=f"md5:{md5}")
            for key, part, md5 in [
                ("train", "audio_train", "a8b47ff4b52022c178f88fa5c6f080d0"),
                ("test", "audio_test", "f85c8665c3fc39311ea1b748e194a81d"),
                ("meta", "meta", "f16828ac8be0e5285b9175a12f90d784"),
            ]
        },
    )

    def _info(self) -> DatasetInfo:
        names, text = class_names(__file__, "fsd_kaggle_2018.txt"), Value("string")
        return audio_info(
            names,
            fname=text,
            manually_verified=Value("int8"),
            usage=text,
            freesound_id=Value("int64"),
            license=text,
        )

    def _generate_examples(self, data_path: Path, split: str) -> Examples:
        (table,) = index_files(self.files["meta"], _TABLES[split])
        own: dict[str, type] = {"manually_verified": int} if split == "train" else {"usage": str}
        columns = {"fname": str, "label": str, "freesound_id": int, "license": str, **own}
        rows = (
            {"manually_verified": -1, "usage": "", **dict(zip(columns, cells, strict=True))}
            for cells in table.records(**columns)
        )
        return listed_clips([data_path], {f"FSDKaggle2018.audio_{split}/{row['fname']}": row for row in rows})
