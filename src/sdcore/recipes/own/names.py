"""What the name of a folder or a file says of its split, and of the role of what it holds."""

import re
from collections import defaultdict
from collections.abc import Iterable

from sdcore.sources.archives.split_folders import SPLIT_OF_FOLDER


def _each(text: str) -> frozenset[str]:
    return frozenset(text.split())


_SPLIT_OF_WORD = SPLIT_OF_FOLDER | {
    "training": "train",
    "validating": "validation",
    "validate": "validation",
    "dev": "validation",
    "eval": "validation",
    "evaluation": "validation",
    "testing": "test",
    "trn": "train",
    "tst": "test",
}
PICTURE_WORDS = _each(
    "image images img imgs jpegimages pngimages picture pictures pics photo photos rgb frames input "
    "inputs original originals leftimg8bit sat"
)
_NEVER_CLASSES = _each("images img imgs jpegimages pngimages input inputs leftimg8bit")
MASK_WORDS = _each(
    "mask masks label labels labelids annotation annotations ann anns annot annots gt gts groundtruth "
    "gtfine gtcoarse seg segs segmentation segmentations segmentationclass segmentationobject semantic "
    "trimap trimaps"
)
DEPTH_WORDS = frozenset(["depth", "depths"])
ROLE_WORDS = PICTURE_WORDS | MASK_WORDS | DEPTH_WORDS | {"xml", "xmls", "txt", "caption", "captions"}
# They may stand beside a split or a role, and add nothing to it.
_FILLERS = _each("set sets data dataset dir folder split files map maps png obj")
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+|[^\W\d_A-Za-z]+")
_KNOWN = ROLE_WORDS | _FILLERS | _SPLIT_OF_WORD.keys()
_RUN_TOGETHER = re.compile(f"({'|'.join(_SPLIT_OF_WORD)})({'|'.join(ROLE_WORDS | _FILLERS)})")


def words(name: str) -> list[str]:
    """In lower case: `segTrain_2017` has seg, train and 2017. `JPEGImages` is one word, `trainannot` two."""
    found = [word.lower() for word in _WORD.findall(name)]
    said: list[str] = []
    while found:
        count = next((n for n in (4, 2) if "".join(found[:n]) in _KNOWN), 1)
        word, found = "".join(found[:count]), found[count:]
        said += two.groups() if (two := _RUN_TOGETHER.fullmatch(word)) else [word]
    return said


def split_named(name: str) -> str | None:
    """The one split that a name mentions, in any common spelling: train2017, Training, seg_train, val_set."""
    said = words(name)
    splits = {_SPLIT_OF_WORD[word] for word in said if word in _SPLIT_OF_WORD}
    if "test" in splits and "dev" in said:
        # COCO's test-dev.
        return "test"
    return splits.pop() if len(splits) == 1 else None


def without_roles(name: str) -> list[str]:
    """The words that say neither what a folder holds nor nothing at all, with one spelling for each split."""
    return [_SPLIT_OF_WORD.get(w, w) for w in words(name) if w not in ROLE_WORDS and w not in _FILLERS]


def is_just_split(name: str) -> bool:
    """`train2017` and `test_images` are; `test_tube` and `bullet_train` are not."""
    split = split_named(name)
    return bool(split) and all(word in _SPLIT_OF_WORD or word.isdigit() for word in without_roles(name))


def split_folders(names: Iterable[str]) -> dict[str, str]:
    """Of these folders' names, those that stand for splits. `asl_train` does so only beside `asl_test`."""
    names = set(names)
    named = {name: split for name in names if (split := split_named(name))}
    rests = {name: tuple(w for w in without_roles(name) if w not in _SPLIT_OF_WORD) for name in named}
    splits_of_rest = defaultdict(set)
    for name, rest in rests.items():
        splits_of_rest[rest].add(named[name])
    found = {n: split for n, split in named.items() if is_just_split(n) or len(splits_of_rest[rests[n]]) > 1}
    if set(found.values()) == {"test"}:
        found |= {name: "train" for name in names if is_trainval(name)}
    return found


def is_trainval(name: str) -> bool:
    return "".join(words(name)) in ("trainval", "trainvalid", "trainvalidation")


def is_submission(path: str) -> bool:
    """A competition's sample of an answer, whose labels are placeholders."""
    return "submission" in path.rpartition("/")[2].lower()


def is_just_pictures(name: str) -> bool:
    """Such as `images` and `JPEGImages`."""
    return not without_roles(name) and not PICTURE_WORDS.isdisjoint(words(name))


def is_never_a_class(name: str) -> bool:
    """`images` and `train_imgs` only say that pictures lie there. `photo` and `original` may be classes."""
    said = set(words(name))
    return bool(said & _NEVER_CLASSES) and said <= PICTURE_WORDS | _FILLERS | _SPLIT_OF_WORD.keys()


def is_plain_pictures(name: str) -> bool:
    """Whether a folder of masks beside it settles that it is no class."""
    return is_never_a_class(name) or name.lower() in ("image", "rgb")
