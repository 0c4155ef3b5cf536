"""What flows from a recipe to a part: examples, blocks of whole columns, and their sizes."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from sdcore.errors import RecipeError, blaming
from sdcore.store.build import Build


@dataclass(frozen=True)
class Block:
    """Rows `first` onward of the `Columns` that a recipe yielded."""

    columns: Mapping[str, Any]
    first: int = 0

    def __len__(self) -> int:
        return len(next(iter(self.columns.values()), ()))

    def cut(self, start: int, stop: int) -> "Block":
        return Block({name: values[start:stop] for name, values in self.columns.items()}, self.first + start)

    def examples(self, key: Any) -> Iterator[tuple[str, dict[str, Any]]]:
        for at in range(len(self)):
            yield f"{key}[{self.first + at}]", {name: values[at] for name, values in self.columns.items()}

    @classmethod
    def of(cls, columns: Mapping[str, Any], recipe: str, key: Any) -> "Block":
        lengths = {
            name: len(values) if hasattr(values, "__len__") else None for name, values in columns.items()
        }
        if len(set(lengths.values())) != 1 or None in lengths.values():
            raise RecipeError(f"{recipe}: the columns of {key!r} are not of one length: {lengths}")
        return cls(dict(columns))


@dataclass(frozen=True)
class StoredRows:
    """Rows as another build holds them. Their videos may lie in that build's other files."""

    batch: pa.RecordBatch
    source: Build


def weight(value: Any) -> int:
    """Roughly the bytes that a value takes when stored. Parts are cut by it, so it must be stable."""
    if isinstance(value, bytes | str | bytearray):
        return len(value)
    if value is None or isinstance(value, int | float | np.generic):
        return 8
    if isinstance(value, np.ndarray | memoryview):
        return value.nbytes
    if isinstance(value, dict):
        return sum(map(weight, value.values()))
    if isinstance(value, list | tuple):
        return sum(map(weight, value))
    if isinstance(value, Path):
        # The feature that reads the file reports it if it is missing.
        with suppress(OSError, ValueError):
            return value.stat().st_size
    if hasattr(value, "getbands"):
        return int(value.width * value.height * len(value.getbands()))
    if hasattr(value, "__dataclass_fields__"):
        return sum(weight(getattr(value, name)) for name in value.__dataclass_fields__)
    return int(getattr(value, "nbytes", 8))


def guarded(recipe: str, generate: Callable[[], Iterable[Any]], width: int = 2) -> Iterator[Any]:
    """The tuples that a recipe yields, each ending in a key and an example."""
    key = None
    with blaming(recipe, lambda: "before its first example" if key is None else f"after example {key!r}"):
        for item in generate():
            if not isinstance(item, tuple | list) or len(item) != width:
                shape = "key, example" if width == 2 else "split, key, example"
                raise RecipeError(f"{recipe} yielded a {type(item).__name__}", f"write `yield {shape}`")
            key = item[-2]
            yield item
