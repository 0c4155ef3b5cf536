"""What the name of a folder or a file says of its split, and of the role of what it holds."""

import re

from sdcore.sources.archives.split_folders import SPLIT_OF_FOLDER

_SPLIT_OF_WORD = SPLIT_OF_FOLDER | {
    "training": "train",
    "trainset": "train",
    "validating": "validation",
    "validate": "validation",
    "valset": "validation",
    "validset": "validation",
    "dev": "validation",
    "eval": "validation",
    "evaluation": "validation",
    "testing": "test",
    "testset": "test",
}
PICTURE_WORDS = frozenset(
    "image images img imgs jpegimages pngimages picture pictures pics photo photos rgb frames input inputs "
    "original originals leftimg".split()
)
MASK_WORDS = frozenset(
    "mask masks label labels labelids annotation annotations ann anns annot annots gt gts groundtruth truth "
    "gtfine gtcoarse seg segs segmentation segmentations segmentationclass segmentationobject semantic "
    "trimap trimaps".split()
)
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+|[^\W\d_A-Za-z]+")


def words(name: str) -> list[str]:
    """In lower case: `segTrain_2017` has seg, train and 2017."""
    return [word.lower() for word in _WORD.findall(name)]


def split_named(name: str) -> str | None:
    """The one split that a name mentions, in any common spelling: train2017, Training, seg_train, val_set."""
    said = words(name)
    splits = {_SPLIT_OF_WORD[word] for word in said if word in _SPLIT_OF_WORD}
    if "test" in splits and "dev" in said:
        # COCO's test-dev.
        return "test"
    return splits.pop() if len(splits) == 1 else None
