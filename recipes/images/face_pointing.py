"""Head poses in degrees. `face_box` is centre x, centre y, width and height.

There is no official split. Neighbouring poses are near duplicates, so split by `person_id` or `series`.
"""

import re
from pathlib import Path

from sdcore.errors import BadInput
from sdcore.features import Array, Image, Value
from sdcore.recipes.base import BaseDatasetBuilder, Examples, Split
from sdcore.schema import DatasetInfo, DatasetSource, DownloadInfo, Features
from sdcore.sources.archives import members
from sdcore.sources.labels.class_folders import content
from sdcore.sources.labels.named_files import named_files

# The frontal poses come again as `Front/personne*`, which this does not match.
_STEM = r"person(\d\d)(\d)\d\d([+-]\d+)([+-]\d+)"
_NUMBERS = ("person_id", "series", "tilt", "pan")


class FacePointing(BaseDatasetBuilder):
    NAME = "face-pointing"
    SOURCE = DatasetSource(
        title="Pointing'04 Head Pose Image Database",
        homepage="http://crowley-coutaz.fr/HeadPoseDataSet/",
        citation="Nicolas Gourier, Daniela Hall, James L. Crowley. Estimating Face Orientation from Robust "
        "Detection of Salient Facial Features. ICPR International Workshop on Visual Observation of "
        "Deictic Gestures, 2004.",
        license="Any use, provided the paper is cited",
        assets={
            "train": DownloadInfo(url="http://crowley-coutaz.fr/HeadPoseDataSet/HeadPoseImageDatabase.tar.gz")
        },
    )
    SPLITS = {"train": Split(2790)}

    def _info(self) -> DatasetInfo:
        numbers = dict.fromkeys(_NUMBERS, Value("int64"))
        return DatasetInfo(Features(image=Image(mode="RGB"), **numbers, face_box=Array((4,), "int32")))

    def _generate_examples(self, data_path: Path, split: str) -> Examples:
        notes = {m.stem: m.text().split() for _, m in named_files(members(data_path), rf"{_STEM}\.txt")}
        for numbers, member in named_files(members(data_path), rf"{_STEM}\.jpg"):
            box = notes.pop(member.stem, [])[-4:]
            if len(box) == 4 and all(re.fullmatch(r"-?\d+", number) for number in box):
                pose = dict(zip(_NUMBERS, map(int, numbers), strict=True))
                yield member.name, {"image": content(member), **pose, "face_box": list(map(int, box))}
            else:
                yield member.name, BadInput(f"{member.stem}.txt is missing or does not end in a face box")
        for stem in notes:
            yield f"{stem}.jpg", BadInput(f"{stem}.txt describes it, but there is no such file")
