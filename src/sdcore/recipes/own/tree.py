"""Reads splits and classes from the names of folders."""

from collections.abc import Iterable
from typing import NamedTuple

from sdcore.recipes.own.listing import as_text
from sdcore.sources.archives.split_folders import SPLIT_OF_FOLDER, split_level

SPLITS = ("train", "validation", "test")


class SplitAndClass(NamedTuple):
    split: str
    label: str | None


class FolderTree:
    """The split and class of each folder that holds media. A folder outside the splits has no place.

    `wrapped` says that all lies in an archive's one top folder, which stands for the source itself.
    """

    def __init__(self, folders: Iterable[str], wrapped: bool) -> None:
        paths = {folder: folder.split("/") if folder else [] for folder in folders}
        levels = {folder: level for folder, parts in paths.items() if (level := split_level(parts)) >= 0}
        # The name of a split that is taken for a class: "train" beside "bus" and "car".
        self.class_named_like_split = _class_named_like_split(paths, levels, wrapped)
        if levels and not self.class_named_like_split:
            splits = {folder: SPLIT_OF_FOLDER[paths[folder][at].lower()] for folder, at in levels.items()}
            below = {folder: paths[folder][at + 1 :] for folder, at in levels.items()}
        else:
            splits = dict.fromkeys(paths, "train")
            below = {folder: parts[wrapped:] for folder, parts in paths.items()}
        level = _class_level([parts for parts in below.values() if parts])
        self.places = {
            folder: SplitAndClass(splits[folder], as_text(parts[level]) if parts else None)
            for folder, parts in below.items()
        }
        self.parents_of_classes = {
            tuple(paths[folder][: level - len(parts)]) for folder, parts in below.items() if parts
        }
        self.classes = sorted({place.label for place in self.places.values() if place.label is not None})


def _class_named_like_split(paths: dict[str, list[str]], levels: dict[str, int], wrapped: bool) -> str | None:
    """A lone such folder that has no subfolders, while other folders hold media too, is no split."""
    if len(levels) != 1:
        return None
    ((folder, level),) = levels.items()
    is_leaf = len(paths[folder]) == level + 1
    has_peers = any(len(parts) > wrapped for other, parts in paths.items() if other != folder)
    return paths[folder][level] if is_leaf and has_peers else None


def _class_level(paths: list[list[str]]) -> int:
    """Pass over folders that only wrap the classes, as `images` in `images/cat` and `images/dog`."""
    level = 0
    while paths and all(len(parts) > level + 1 and parts[level] == paths[0][level] for parts in paths):
        level += 1
    return level
