"""The names of folders that stand for splits."""

from collections.abc import Sequence

SPLIT_OF_FOLDER = {
    "train": "train",
    "val": "validation",
    "valid": "validation",
    "validation": "validation",
    "test": "test",
}


def split_level(folders: Sequence[str]) -> int:
    """Which of the folders of a path is the first to name a split; -1 if none does."""
    return next((level for level, name in enumerate(folders) if name.lower() in SPLIT_OF_FOLDER), -1)


def split_and_rest(folders: Sequence[str]) -> tuple[str | None, Sequence[str]]:
    """The split that a path lies in, and its folders below that split's."""
    level = split_level(folders)
    return SPLIT_OF_FOLDER[folders[level].lower()] if level >= 0 else None, folders[level + 1 :]
