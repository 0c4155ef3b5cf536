"""Acoustic scenes. Train is the development set, and `fold` says which fold evaluates a clip of it."""

from pathlib import Path
from typing import ClassVar

from sdcore.features import Value
from sdcore.recipes.base import BaseDatasetBuilder, Examples, Split, class_names
from sdcore.schema import DatasetInfo, DatasetSource
from sdcore.sources.formats.index_files import index_files
from sdcore.sources.labels.clips import listed_clips
from sdrecipes.timeseries._audio import audio_info, zenodo

_SCENES = (
    "beach bus cafe/restaurant car city_center forest_path grocery_store home library metro_station office "
    "park residential_area train tram"
)
_RECORDS = {"development": 400515, "evaluation": 1040168}
_ASSETS = {
    part: zenodo(
        _RECORDS[part.partition(".")[0]],
        f"TUT-acoustic-scenes-2017-{part}.zip",
        size=int(size),
        checksum=f"md5:{md5}",
    )
    for part, size, md5 in map(str.split, class_names(__file__, "tut_acoustic_scenes_2017.txt"))
}
_PARTS = {
    split: [part for part in _ASSETS if part.startswith(name)]
    for split, name in [("train", "development"), ("test", "evaluation")]
}
# The fold of each list. A later list overrides an earlier one, so 0 is left for clips that no fold evaluates.
_LISTS = {
    "train": {f"fold{k}_train.txt": 0 for k in range(1, 5)}
    | {f"fold{k}_evaluate.txt": k for k in range(1, 5)},
    "test": {"evaluate.txt": 0},
}


class TUTAcousticScenes2017(BaseDatasetBuilder):
    NAME = "tut-acoustic-scenes-2017"
    SPLITS: ClassVar = {split: Split(assets=parts) for split, parts in _PARTS.items()}
    SOURCE = DatasetSource(
        title="TUT Acoustic Scenes 2017",
        homepage="https://zenodo.org/records/400515",
        license="free for non-commercial use",
        citation="Mesaros, Heittola, Virtanen. TUT Acoustic Scenes 2017. Zenodo, 2017.",
        assets=_ASSETS,
    )

    def _info(self) -> DatasetInfo:
        return audio_info(_SCENES.split(), fold=Value("int32"), filename=Value("string"))

    def _generate_examples(self, data_path: Path, split: str) -> Examples:
        meta, *archives = (self.files[part] for part in _PARTS[split])
        listed = {}
        for index, fold in zip(index_files(meta, *_LISTS[split]), _LISTS[split].values(), strict=True):
            # Whatever follows the scene, such as the id of a recording, is of no use here.
            for name, scene in index.rows(str, lambda rest: rest.split()[0], spaces_in=1):
                listed[name] = {"label": scene, "fold": fold, "filename": name.rpartition("/")[2]}
        return listed_clips(archives, listed)
