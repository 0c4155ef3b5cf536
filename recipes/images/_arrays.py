"""What the recipes of images that arrive as arrays share."""

from collections.abc import Sequence

from sdcore.features import ClassLabel, Feature, Image
from sdcore.schema import DatasetInfo, Features

DIGITS = list("0123456789")


def labelled_images(
    shape: tuple[int, ...], names: Sequence[str], *, unlabelled: bool = False, **more: Feature
) -> DatasetInfo:
    label = ClassLabel(names=names, unlabelled=unlabelled)
    features = Features({"image": Image(shape=shape), "label": label, **more})
    return DatasetInfo(features, supervised_keys=("image", "label"))
