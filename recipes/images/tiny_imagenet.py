"""Tiny ImageNet. Classes are sorted by WordNet id; stable-datasets follows the lines of `wnids.txt`."""

from collections.abc import Sequence

from sdcore.recipes.base import BaseDatasetBuilder, Split, class_names
from sdcore.schema import DatasetInfo, DatasetSource, DownloadInfo
from sdcore.sources.archives import members
from sdcore.sources.formats.index_files import index_files
from sdcore.sources.labels.class_folders import content, pictures_under
from sdcore.sources.labels.listed_files import Listed, Routed, listed_examples
from sdrecipes.images._photos import photo_info


class TinyImageNet(BaseDatasetBuilder):
    NAME = "tiny-imagenet"
    SOURCE = DatasetSource(
        title="Tiny ImageNet",
        homepage="https://www.kaggle.com/c/tiny-imagenet",
        citation="Ya Le, Xuan Yang. Tiny ImageNet Visual Recognition Challenge. 2015.",
        assets={
            "images": DownloadInfo(
                url="http://cs231n.stanford.edu/tiny-imagenet-200.zip",
                size=248_100_043,
                checksum="md5:90528d7ca1a48142e341f4ef8d21d0de",
            )
        },
    )
    SPLITS = {"train": Split(100_000), "validation": Split(10_000), "test": Split(10_000)}

    def _info(self) -> DatasetInfo:
        return photo_info(class_names(__file__, "tiny_imagenet.txt"), unlabelled=True)

    def _generate_routed(self, splits: Sequence[str]) -> Routed:
        path = self.files["images"]
        if "train" in splits:
            for (_, wnid, _), member in pictures_under(path, ["train"], depth=3):
                yield "train", member.name, {"image": content(member), "label": wnid}
        if "validation" in splits:
            (annotations,) = index_files(path, "val_annotations.txt")
            listed = {
                f"images/{name}": Listed("validation", {"label": wnid.split()[0]})
                for name, wnid in annotations.rows(str, str, spaces_in=1)
            }
            yield from listed_examples(members(path), listed)
        if "test" in splits:
            for _, member in pictures_under(path, ["test"]):
                yield "test", member.name, {"image": content(member), "label": None}
