"""Class folders are the last resort. This stops them where the source shows signs of meaning more."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, permutations
from typing import NamedTuple

from sdcore.errors import BadInput, SourceError
from sdcore.events import Caution, first_few
from sdcore.features.image.decoding import load_picture
from sdcore.recipes.own.listing import Listing, as_text, content
from sdcore.recipes.own.names import (
    DEPTH_WORDS,
    MASK_WORDS,
    is_just_pictures,
    is_just_split,
    is_never_a_class,
    is_plain_pictures,
    is_submission,
    split_folders,
    split_named,
    without_roles,
    words,
)
from sdcore.recipes.own.same_scenes import same_scene_cautions
from sdcore.recipes.own.scan import Scan, is_metadata
from sdcore.recipes.own.tables import TABLE_ENDINGS
from sdcore.recipes.own.tree import SPLITS, FolderTree
from sdcore.sources.archives.split_folders import SPLIT_OF_FOLDER

# What is to be predicted from a picture.
_TARGETS = MASK_WORDS | DEPTH_WORDS | {"target", "targets", "output", "outputs", "ground", "truth"}
# These are often classes as well, so it takes a look at the pictures.
_MAYBE_TARGETS = {"mask", "label", "target", "depth", "y", "alpha", "matte", "disparity"}
_OPPOSITES = [
    set(sides.split())
    for sides in ("source target", "lr hr", "lq hq", "noisy clean", "blur sharp", "hazy clear", "low high")
]
_LAST_WORD = re.compile(r"(.+)[-_. ]([A-Za-z]+)")
_MOST_SIDES = 16
_MOST_IDS = 32
_PAIRS_ADVICE = "pass --read-as masks for masks with their pictures' names, or list pairs for --read-as table"

_LABELS = re.compile("label|annot|truth", re.I)
_READER_OF_SIDECAR = {".txt": "yolo or captions", ".xml": "voc"}
_SIDECARS = (".txt", ".xml", ".json", ".csv", ".npy", ".npz", ".mat", ".pts", ".cls", ".lab", ".textgrid")
_TEXT_TABLES = (".csv", ".tsv", ".jsonl", ".json", ".txt", ".xml")
_BINARY_TABLES = (".parquet", ".xlsx", ".xls", ".mat", ".npy", ".npz", ".h5", ".pkl")
_CELL = re.compile(r"""[^,;\t|"'/\\\r\n<>]+""")
_HEAD = 1 << 16
_LOOKED_AT = 100

# A sign, and what to do about it.
Doubts = Iterator[tuple[str, str]]
# The signs that are too weak to stop a build.
Weak = list[str | Caution]


def check_class_folders(scan: Scan, listing: Listing, tree: FolderTree) -> Weak:
    weak: Weak = []
    doubts = chain(_folder_doubts(scan, listing, tree, weak), _file_doubts(scan, listing, tree, weak))
    _stop(scan, doubts, "classes")
    return weak


def check_captioned_folders(scan: Scan, listing: Listing, tree: FolderTree) -> Weak:
    """Captions do not make classes of `input` and `target`."""
    weak: Weak = []
    _stop(scan, _folder_doubts(scan, listing, tree, weak), "captions")
    return weak


def _folder_doubts(scan: Scan, listing: Listing, tree: FolderTree, weak: Weak) -> Doubts:
    return chain(_role_doubts(listing), _split_doubts(tree), _pair_doubts(scan, listing, tree, weak))


def _stop(scan: Scan, doubts: Doubts, reader: str) -> None:
    for sign, advice in doubts:
        raise SourceError(
            f"{scan.source} does not look like plain class folders: {sign}",
            f"{advice}; or pass --read-as {reader} to take the folders as they are and ignore the rest",
        )


def _stem(name: str) -> str:
    return posixpath.splitext(name.rpartition("/")[2])[0]


def _split_doubts(tree: FolderTree) -> Doubts:
    splits = split_folders(tree.classes)
    if len(set(splits.values())) > 1:
        yield (
            f"the classes {first_few(sorted(splits))} look like splits",
            "put the folders of the classes into train, val and test",
        )
    for split, names in tree.folders_of_splits.items():
        if len(names) > 1 and not all(name.lower() in SPLIT_OF_FOLDER for name in names):
            yield f"{first_few(sorted(names))} would all be {split}", "prepare them one at a time"


def _role_doubts(listing: Listing) -> Doubts:
    """`images` beside `masks`, whatever their files are called."""
    children = defaultdict(set)
    for steps in (folder.split("/") for folder in set(listing.folders)):
        for level, name in enumerate(steps):
            children[tuple(steps[:level])].add(name)
    for _, names in sorted(children.items()):
        targets = sorted(filter(_is_target, names))
        # `photo` beside `mask` may be classes; beside `masks` it is not.
        is_clear = any(name.lower() not in _MAYBE_TARGETS for name in targets)
        pictures = sorted(n for n in names if is_plain_pictures(n) or (is_clear and is_just_pictures(n)))
        if pictures and targets:
            shown = first_few([as_text(name) for name in pictures + targets])
            yield f"{shown} look like the parts of one example", _PAIRS_ADVICE


def _is_target(name: str) -> bool:
    return not _TARGETS.isdisjoint(words(name)) and set(without_roles(name)) <= _TARGETS | {*SPLITS}


class _Side(NamedTuple):
    """What all masks, or all their pictures, would have in common."""

    label: str
    last_word: str
    suffix: str


def _pair_doubts(scan: Scan, listing: Listing, tree: FolderTree, weak: Weak) -> Doubts:
    """Two sets of files with the same names may be pairs, or classes that both count from 1."""
    found: dict[tuple[str, str, str], dict[tuple[str, str], str]] = defaultdict(dict)
    for name, folder in zip(listing.names, listing.folders, strict=True):
        if place := tree.places.get(folder):
            stem, _, suffix = name.rpartition("/")[2].lower().rpartition(".")
            match = stem[-1:].isalpha() and _LAST_WORD.fullmatch(stem)
            stem, word = match.groups() if match else (stem, "")
            found[place.label or "", word, suffix][place.split, stem] = name
        if len(found) > _MOST_SIDES:
            return
    sides = {_Side(*side): names for side, names in found.items()}
    examples = {}
    for one, other in permutations(sides, 2):
        if 2 * len(shared := sides[one].keys() & sides[other].keys()) > len(sides[other]):
            examples[one, other] = sides[one][min(shared)], sides[other][min(shared)]
    looks = _looks(scan, sorted({name for pair in examples.values() for name in pair}))
    for (one, other), (first, second) in examples.items():
        are_opposites = {one.label.lower(), other.label.lower()} in _OPPOSITES
        if (are_opposites and sides[one].keys() == sides[other].keys()) or _are_pairs(
            one, other, looks.get(first), looks.get(second)
        ):
            shown = f"{as_text(first)} and {as_text(second)}"
            yield f"files such as {shown} look like the parts of one example", _PAIRS_ADVICE
    if of_two_classes := [(sides[one], sides[other]) for one, other in examples if one.label != other.label]:
        these, those = of_two_classes[0]
        pairs = {key[1]: (name, those[key]) for key, name in these.items() if key in those}
        weak.extend(same_scene_cautions(scan, pairs))


def _are_pairs(one: _Side, other: _Side, look: str | None, other_look: str | None) -> bool:
    """Whether `other` seems to be what is predicted from `one`."""
    if other_look == "ids" != look:
        return True
    if one.label == other.label:
        return other.last_word in _TARGETS and one.last_word not in _TARGETS
    first, second = one.label.lower(), other.label.lower()
    if is_never_a_class(one.label):
        return True
    # `masks` beside `no_masks` are classes.
    if second in first:
        return False
    return bool(other_look and not look) if second in _MAYBE_TARGETS else _is_target(other.label)


def _looks(scan: Scan, names: list[str]) -> dict[str, str]:
    """For the pictures of one band: "ids" if they have a few values or 16 bits, else "grey"."""
    looks = {}
    lossless = [name for name in names if not name.lower().endswith((".jpg", ".jpeg"))]
    for entry in scan.open(lossless if scan.kind == "image" else ()):
        # The build meets a bad one again, and reports it by name.
        with suppress(BadInput):
            data = content(entry, "image")
            if isinstance(data, bytes) and len((picture := load_picture(data)).getbands()) == 1:
                is_ids = picture.mode not in ("1", "L", "P") or len(picture.getcolors(_MOST_IDS) or ()) > 1
                looks[entry.name] = "ids" if is_ids else "grey"
    return looks


def _file_doubts(scan: Scan, listing: Listing, tree: FolderTree, weak: Weak) -> Doubts:
    others = [
        name for name in scan.named(*_SIDECARS, *_TEXT_TABLES, *_BINARY_TABLES) if not is_metadata(name)
    ]
    if not others:
        return
    known = {key for name in listing.names for key in (_stem(name), name.rpartition("/")[2])}
    if beside := [name for name in others if name.lower().endswith(_SIDECARS) and _own_stem(name) in known]:
        reader = _READER_OF_SIDECAR.get(posixpath.splitext(beside[0])[1].lower())
        advice = "list what they say in a CSV for --read-as table"
        advice = f"pass --read-as {reader} if they are that, or {advice}" if reader else advice
        found = f"{len(beside):,}, such as {as_text(beside[0])}"
        folder = posixpath.dirname(beside[0])
        if 2 * len(beside) >= len(listing) or (_LABELS.search(folder) and folder not in tree.places):
            yield f"files that have the names of its media would be ignored: {found}", advice
        weak.append(f"ignored files that have the names of media: {found}; to read them, {advice}")
    has_classes = len(tree.classes) > 1
    rest = [name for name in others if _own_stem(name) not in known]
    for entry in scan.open([name for name in rest if name.lower().endswith(_TEXT_TABLES)][:_LOOKED_AT]):
        said = words(_stem(entry.name))
        # Beside true classes, a plain list of files or of their checksums adds nothing.
        is_plain = entry.member.suffix == ".txt" and not split_named(_stem(entry.name))
        if has_classes and is_submission(entry.name):
            continue
        if {"readme", "license"} & set(said) or (has_classes and is_plain and MASK_WORDS.isdisjoint(said)):
            continue
        cells = _CELL.findall(entry.member.open().read(_HEAD).decode("utf-8-sig", "replace"))
        named = {part for cell in cells for part in (cell.strip(), *cell.split()) if part in known}
        # Any table has small numbers.
        if 2 * sum(len(part) > 4 or not part.isdigit() for part in named) >= min(len(listing), 8):
            yield f"{as_text(entry.name)} names its media, and would be ignored", _table_advice(entry.name)
    for name in () if has_classes else rest:
        stem = _stem(name)
        if is_just_split(stem) or _LABELS.search(name) or not MASK_WORDS.isdisjoint(words(stem)):
            yield f"{as_text(name)} seems to hold the labels, and would be ignored", _table_advice(name)


def _table_advice(name: str) -> str:
    if name.lower().endswith((*TABLE_ENDINGS, ".txt")):
        return "pass --read-as table to read it"
    return "save it as a CSV or JSONL table with a column of file names"


def _own_stem(name: str) -> str:
    """Without a word such as `_mask` or `gt_`."""
    return "_".join(part for part in _stem(name).split("_") if part.lower() not in MASK_WORDS)
