"""Class folders are the last resort. This stops them where the source shows signs of meaning more."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator

from sdcore.errors import SourceError
from sdcore.events import first_few
from sdcore.recipes.own.listing import Listing, as_text
from sdcore.recipes.own.names import (
    MASK_WORDS,
    PICTURE_WORDS,
    ROLE_WORDS,
    is_just_split,
    split_folders,
    split_named,
    without_roles,
    words,
)
from sdcore.recipes.own.scan import Scan, is_metadata
from sdcore.recipes.own.tree import FolderTree

# The two sides of pairs that no reader takes by the names of folders.
_SIDES = [
    set(sides.split())
    for sides in ("source target", "lr hr", "lq hq", "noisy clean", "blur sharp", "hazy clear", "low high")
]
_TARGETS = {"target", "targets", "output", "outputs", "ground", "truth"}
_READER_OF_SIDECAR = {".txt": "yolo or captions", ".xml": "voc"}
_SIDECARS = (".txt", ".xml", ".json", ".csv", ".npy", ".npz", ".mat", ".pts", ".cls", ".lab", ".textgrid")
_TEXT_TABLES = (".csv", ".tsv", ".jsonl", ".json", ".txt", ".xml")
_BINARY_TABLES = (".parquet", ".xlsx", ".xls", ".mat", ".npy", ".npz", ".h5", ".pkl")
_CELL = re.compile(r"""[^,;\t|"'/\\\r\n<>]+""")
_HEAD = 1 << 16
_LOOKED_AT = 100


def check_class_folders(scan: Scan, listing: Listing, tree: FolderTree) -> None:
    for sign, advice in (*_folder_doubts(listing, tree), *_file_doubts(scan, listing, tree)):
        raise SourceError(
            f"{scan.source} does not look like plain class folders: {sign}",
            f"{advice}; or pass --read-as classes to take the folders as they are and ignore the rest",
        )


def _stem(name: str) -> str:
    return posixpath.splitext(name.rpartition("/")[2])[0]


def _folder_doubts(listing: Listing, tree: FolderTree) -> Iterator[tuple[str, str]]:
    classes = tree.classes
    splits = split_folders(classes)
    if len(set(splits.values())) > 1:
        yield (
            f"the classes {first_few(sorted(splits))} look like splits",
            "put the folders of the classes into train, val and test",
        )
    for split, names in tree.folders_of_splits.items():
        if len({tuple(without_roles(name)) for name in names}) > 1 or len(set(map(_roles, names))) > 2:
            yield f"{first_few(sorted(names))} would all be {split}", "prepare them one at a time"
    stems = defaultdict(set)
    for name, folder in zip(listing.names, listing.folders, strict=True):
        if place := tree.places.get(folder):
            stems[place.label].add(_stem(name))
        if len(stems) > 8:
            return
    names = {*classes, *(name for names in tree.folders_of_splits.values() for name in names)}
    roles = sorted(name for name in names if _roles(name) and set(without_roles(name)) <= _NO_CLASS)
    said = {word for name in roles for word in _roles(name)}
    # `photo` beside `sketch` and `mask` beside `no_mask` are classes; `images` beside `masks` are not.
    are_roles = said & PICTURE_WORDS and said - PICTURE_WORDS
    are_sides = {name.lower() for name in classes} in _SIDES or (
        any(name.lower() in (MASK_WORDS | _TARGETS) - {"mask"} for name in classes) and len(classes) > 1
    )
    if are_roles or (are_sides and stems[classes[0]] & stems[classes[1]]):
        yield (
            f"{first_few(roles if are_roles else classes)} look like the parts of one example",
            "name masks as their pictures for --read-as masks, or list the pairs for --read-as table",
        )


_NO_CLASS = _TARGETS | {"train", "validation", "test"}


def _roles(name: str) -> frozenset[str]:
    return frozenset(words(name)) & (ROLE_WORDS | _TARGETS)


def _file_doubts(scan: Scan, listing: Listing, tree: FolderTree) -> Iterator[tuple[str, str]]:
    others = [
        name for name in scan.named(*_SIDECARS, *_TEXT_TABLES, *_BINARY_TABLES) if not is_metadata(name)
    ]
    if not others:
        return
    known = {key for name in listing.names for key in (_stem(name), name.rpartition("/")[2])}
    beside = [name for name in others if name.lower().endswith(_SIDECARS) and _own_stem(name) in known]
    if 2 * len(beside) >= len(listing):
        reader = _READER_OF_SIDECAR.get(posixpath.splitext(beside[0])[1].lower())
        yield (
            f"most media have a file of their name, such as {as_text(beside[0])}, which would be ignored",
            f"pass --read-as {reader}" if reader else "list what they say in a CSV file for --read-as table",
        )
    has_classes = len(tree.classes) > 1
    rest = [name for name in others if _own_stem(name) not in known]
    advice = "pass --read-as table for a CSV, TSV, JSONL or Parquet table"
    for name in () if has_classes else rest:
        is_labels = is_just_split(_stem(name)) or not MASK_WORDS.isdisjoint(words(_stem(name)))
        if is_labels and not name.lower().endswith(".txt"):
            yield f"{as_text(name)} seems to hold the labels, and would be ignored", advice
    for entry in scan.open([name for name in rest if name.lower().endswith(_TEXT_TABLES)][:_LOOKED_AT]):
        said = words(_stem(entry.name))
        # Beside true classes, a plain list of files or of their checksums adds nothing.
        is_plain = entry.member.suffix == ".txt" and not split_named(_stem(entry.name))
        if {"readme", "license"} & set(said) or (has_classes and is_plain and MASK_WORDS.isdisjoint(said)):
            continue
        cells = _CELL.findall(entry.member.open().read(_HEAD).decode("utf-8-sig", "replace"))
        named = {part for cell in cells for part in (cell.strip(), *cell.split()) if part in known}
        # Any table has small numbers.
        if 2 * sum(len(part) > 4 or not part.isdigit() for part in named) >= min(len(listing), 8):
            yield f"{as_text(entry.name)} names its media, and would be ignored", advice


def _own_stem(name: str) -> str:
    """Without a word such as `_mask` or `gt_`."""
    return "_".join(part for part in _stem(name).split("_") if part.lower() not in MASK_WORDS)
