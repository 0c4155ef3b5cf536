"""Reads splits and classes from the names of folders."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from sdcore.recipes.own.listing import as_text
from sdcore.recipes.own.names import is_never_a_class, split_folders, split_named
from sdcore.sources.archives.split_folders import split_level

SPLITS = ("train", "validation", "test")


class SplitAndClass(NamedTuple):
    split: str
    label: str | None


class FolderTree:
    """The split and class of each folder that holds media. A folder outside the splits has no place.

    `wrapped` says that all lies in an archive's one top folder, which stands for the source itself.
    With `literal`, only the plainest names are splits, and whatever lies below them is a class.
    """

    def __init__(self, folders: Iterable[str], wrapped: bool, literal: bool = False) -> None:
        paths = {folder: folder.split("/") if folder else [] for folder in folders}
        spelled = {} if literal else _spelled_levels(paths, wrapped)
        levels = {folder: at for folder, (at, _) in spelled.items()}
        levels = levels or {folder: at for folder, parts in paths.items() if (at := split_level(parts)) >= 0}
        # The name of a split that is taken for a class: "train" beside "bus" and "car".
        self.class_named_like_split = _class_named_like_split(paths, levels, wrapped)
        self.folders_of_splits: dict[str, set[str]] = defaultdict(set)
        # The folders that each hold splits of their own, such as `fold1` and `fold2`.
        self.joined: list[str] = []
        if levels and not self.class_named_like_split:
            splits = {f: split_named(paths[f][at].lower()) or "" for f, at in levels.items()}
            splits |= {folder: split for folder, (_, split) in spelled.items()}
            below = {folder: paths[folder][at + 1 :] for folder, at in levels.items()}
            for folder, at in levels.items():
                self.folders_of_splits[splits[folder]].add(as_text(paths[folder][at]))
            if not literal:
                below = _undoubled(below, splits)
                above = {folder: paths[folder][:at] for folder, at in levels.items()}
                if not any(below.values()) and _are_classes(above):
                    below = paths = above
                elif _are_classes(above):
                    self.joined = sorted({as_text("/".join(parts)) for parts in above.values()})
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


def _spelled_levels(paths: dict[str, list[str]], wrapped: bool) -> dict[str, tuple[int, str]]:
    """The level and split of each folder, if splits are spelled freely, as `Training` and `seg_test`.

    It takes two splits, or a single folder that would otherwise be the only class.
    """
    named = split_folders(step for parts in paths.values() for step in parts)
    start = _class_level(list(paths.values()))
    found = {f: [at for at in range(start, len(parts)) if parts[at] in named] for f, parts in paths.items()}
    levels = {folder: (ats[0], named[paths[folder][ats[0]]]) for folder, ats in found.items() if ats}
    is_lone = len(paths) == 1 and start >= wrapped and all(split_level(p) < 0 for p in paths.values())
    if len({split for _, split in levels.values()}) < 2 and not is_lone:
        return {}
    # Such as `training` and `testing` beside `meeting`.
    are_leaves = all(len(paths[folder]) == at + 1 for folder, (at, _) in levels.items())
    return {} if are_leaves and any(paths[folder] for folder in paths.keys() - levels.keys()) else levels


def _undoubled(below: dict[str, list[str]], splits: dict[str, str]) -> dict[str, list[str]]:
    """Without the middle of `train/train/cat` and `train/images/cat`, where that holds the whole split."""
    plain = {
        splits[folder]
        for folder, parts in below.items()
        if not parts or not (split_named(parts[0]) == splits[folder] or is_never_a_class(parts[0]))
    }
    firsts = {(splits[folder], parts[0]) for folder, parts in below.items() if parts}
    plain |= {split for split, count in Counter(split for split, _ in firsts).items() if count > 1}
    return {folder: parts[splits[folder] not in plain :] for folder, parts in below.items()}


def _are_classes(above: dict[str, list[str]]) -> bool:
    """As in `cat/train` and `dog/train`."""
    return all(above.values()) and len(set(map(tuple, above.values()))) > 1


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
