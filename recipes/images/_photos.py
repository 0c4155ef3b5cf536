"""What the recipes of labelled image files share."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import ClassVar

from sdcore.features import ClassLabel, Feature, Image
from sdcore.recipes.base import BaseDatasetBuilder
from sdcore.schema import DatasetInfo, Features
from sdcore.sources.labels.class_folders import content, pictures_under
from sdcore.sources.labels.listed_files import Routed


def photo_info(names: Sequence[str], *, unlabelled: bool = False, **more: Feature) -> DatasetInfo:
    """Files are kept as they are and read as RGB, so that grey, CMYK and RGBA ones batch with the rest."""
    label = ClassLabel(names=names, unlabelled=unlabelled)
    features = Features({"image": Image(mode="RGB"), "label": label, **more})
    return DatasetInfo(features, supervised_keys=("image", "label"))


class ClassFolders(BaseDatasetBuilder):
    """Pictures at `<split>/<class>/<file>`, in one archive or in one named after each split."""

    CLASSES: ClassVar[Sequence[str]]
    # The splits whose folders are not named after them.
    FOLDERS: ClassVar[Mapping[str, str]] = {}

    def _info(self) -> DatasetInfo:
        return photo_info(self.CLASSES)

    def _archive(self, split: str) -> Path:
        return self.files.get(split) or self.files["images"]

    def _generate_routed(self, splits: Sequence[str]) -> Routed:
        for archive in dict.fromkeys(map(self._archive, splits)):
            split_of = {self.FOLDERS.get(s, s): s for s in splits if self._archive(s) == archive}
            for (top, label), member in pictures_under(archive, split_of):
                yield split_of[top], member.name, {"image": content(member), "label": label}
