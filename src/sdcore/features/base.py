"""The interface of a column type.

A *value* is what a recipe yields, and a *cell* is its stored form. A backend returns cells by Arrow type:

| Arrow type | One cell | A column of cells |
| --- | --- | --- |
| number or bool, not nullable | Python scalar | array of N |
| fixed-shape tensor | read-only array | array of N x shape |
| large_binary | `memoryview` or `bytes` | list |
| struct | dict of cells; a `Deferred` for a field marked `DEFERRED` | list |
| any other | Python value | list |
"""

from __future__ import annotations

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, Self

import numpy as np
import pyarrow as pa

from sdcore.extras import require
from sdcore.options import StoreOptions

if TYPE_CHECKING:
    import PIL.Image

Column = np.ndarray | list[Any]

# Metadata for a large_binary field of a struct: taking a row does not read it.
DEFERRED = {b"sd.deferred": b"1"}


class Deferred(Protocol):
    """Stored bytes that have not been read yet. It pickles as paths."""

    def read(self) -> bytes | memoryview: ...


@dataclass(frozen=True)
class StoredFile:
    """A file of a build; `path` is relative to the build's folder."""

    path: str
    size: int
    sha256: str


class Staging(Protocol):
    """Where a feature puts what does not go in its cell."""

    def stage_file(self, content: Path | bytes | memoryview, suffix: str) -> StoredFile:
        """Copy `content` into the build, as a file that `verify` checks."""


@dataclass(frozen=True)
class Reading:
    """How cells are to be read. `format` is None (Python objects), "numpy" or "torch"."""

    folder: Path
    format: str | None = None
    decode: bool = True
    verify: bool = False


@dataclass(frozen=True)
class Feature(ABC):
    # The name in a manifest. A user's subclass inherits it, so its caches open without the subclass.
    kind: ClassVar[str]

    @property
    def rows_per_part(self) -> int:
        """The rows in a build's first parts: about a second of `encode`. Later parts grow."""
        return 1 << 17

    @property
    def holds_nulls(self) -> bool:
        return False

    @abstractmethod
    def arrow_type(self) -> pa.DataType: ...

    def to_json(self) -> dict[str, Any]:
        stored_as = next(cls for cls in type(self).__mro__ if "kind" in vars(cls))
        return {"type": self.kind, **{f.name: getattr(self, f.name) for f in dataclasses.fields(stored_as)}}

    @classmethod
    def from_json(cls, settings: dict[str, Any]) -> Self:
        return cls(**settings)

    # Building

    def configured(self, options: StoreOptions) -> Feature:
        """This feature as `--resize`, `--video`, `--codec` and `--quality` change it."""
        return self

    @abstractmethod
    def encode(self, value: Any, staging: Staging) -> Any:
        """Check a value and return its cell, or raise `BadInput`. The caller names the example and field."""

    def to_arrow(self, cells: list[Any]) -> pa.Array:
        return pa.array(cells, self.arrow_type())

    def encode_column(self, values: Any, staging: Staging) -> pa.Array:
        """Encode a whole column. After a `BadInput` the caller goes row by row, to name the example."""
        return self.to_arrow([self.encode(value, staging) for value in values])

    def tally(self, array: pa.Array) -> Mapping[str, int | float]:
        """Figures that add up over record batches. The manifest keeps their sums for `inspect`."""
        return {}

    def to_value(self, cell: Any, reading: Reading) -> Any:
        """A value from which this feature, however configured, encodes the cell again without loss."""
        return cell

    # Reading

    @abstractmethod
    def decode(self, cell: Any, reading: Reading) -> Any:
        """What a row holds."""

    def reads_as_stored(self, reading: Reading) -> bool:
        """Whether `decode` would return every cell as it is, so that a row can do without the call."""
        return False

    def decode_rows(self, column: Column, reading: Reading) -> Iterable[Any]:
        """`decode` of every cell; override it where a whole column is faster."""
        return [self.decode(cell, reading) for cell in column]

    def decode_batch(self, column: Column, reading: Reading) -> Any:
        """What a batch holds: one array, or a list where the values differ in shape."""
        return stack(list(self.decode_rows(column, reading)))

    def row_companions(self, name: str, cell: Any, reading: Reading) -> Mapping[str, Any]:
        """Further keys that this column, read under `name`, adds to a row."""
        return {}

    def batch_companions(self, name: str, column: Column, reading: Reading) -> Mapping[str, Any]:
        """Further keys that this column adds to a batch."""
        return {}

    def check(self, cell: Any, reading: Reading) -> None:
        """Decode a cell in full, for `verify --deep`; only `CacheDamaged` counts as damage."""
        self.decode(cell, dataclasses.replace(reading, format="numpy"))

    def thumbnail(self, cell: Any, reading: Reading, height: int) -> PIL.Image.Image | None:
        """An RGB picture of a cell for `inspect --preview`, about `height` pixels tall, or None."""
        return None


def stack(values: list[Any]) -> Any:
    """Join the values of a batch into one array or tensor where they allow it; else keep the list."""
    if not values:
        return values
    first = values[0]
    if isinstance(first, dict) and all(isinstance(v, dict) and v.keys() == first.keys() for v in values):
        return {key: stack([value[key] for value in values]) for key in first}
    if all(isinstance(value, int | float | np.number | np.bool_) for value in values):
        return np.asarray(values)
    if any(
        type(v) is not type(first) or getattr(v, "shape", 0) != getattr(first, "shape", 1) for v in values
    ):
        return values
    if isinstance(first, np.ndarray):
        return np.stack(values)
    return torch_module().stack(values) if type(first).__module__.startswith("torch") else values


def torch_module() -> Any:
    return require("torch", "torch")
