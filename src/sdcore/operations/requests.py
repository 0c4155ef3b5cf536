"""Reads the arguments that several operations share: splits, and one value or many."""

from collections.abc import Iterable, Sequence
from typing import Any

from sdcore.errors import UsageError
from sdcore.store.address import find_split
from sdcore.store.root import PathLike

Steps = PathLike | Sequence[dict[str, Any]]


def one_or_many(value: Any) -> list[Any]:
    """For arguments that take one value or several."""
    if value is None:
        return []
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def choose_splits(wanted: str | Iterable[str] | None, present: Iterable[str], dataset: object) -> list[str]:
    present = list(present)
    chosen = []
    for name in (name for text in one_or_many(wanted) for name in text.split(",")):
        if (split := find_split(name.strip(), present)) is None:
            raise UsageError(f"{dataset} has no split {name!r}", f"its splits are {', '.join(present)}")
        chosen.append(split)
    return list(dict.fromkeys(chosen)) or present
