"""From an Arrow field and what `datasets` says of it to a feature and its values.

A column first sees its cells in all splits, since a feature must know of nulls and unlabelled rows.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sdcore.errors import SourceError
from sdcore.events import Caution, first_few
from sdcore.features import Feature
from sdcore.features.array import Array
from sdcore.features.nullable import Nullable
from sdcore.features.scalar import ClassLabel, Value
from sdcore.features.sequence import Sequence
from sdcore.features.struct import Struct

MAX_CLASSES = 1_000_000
_LISTS = ("Sequence", "List", "LargeList")
_types = pa.types


def kind_of(described: Any) -> str:
    kind = described.get("_type") if isinstance(described, dict) else None
    return kind if isinstance(kind, str) else ""


def storage(array: Any) -> Any:
    """Of an array, without extension types, which are only there if the program has imported `datasets`."""
    array = getattr(array, "storage", array)
    if _types.is_map(array.type):
        return array.cast(pa.list_(pa.struct([array.type.key_field, array.type.item_field])))
    return array.dictionary_decode() if _types.is_dictionary(array.type) else array


def storage_type(kind: pa.DataType) -> pa.DataType:
    return storage(pa.nulls(0, getattr(kind, "storage_type", kind))).type


def is_list(kind: pa.DataType) -> bool:
    return bool(_types.is_list(kind) or _types.is_large_list(kind) or _types.is_fixed_size_list(kind))


def is_file(kind: pa.DataType) -> bool:
    return bool(_types.is_struct(kind)) and sorted(field.name for field in kind) == ["bytes", "path"]


def is_text(kind: pa.DataType) -> bool:
    return "string" in str(kind) and not _types.is_nested(kind)


def is_binary(kind: pa.DataType) -> bool:
    return "binary" in str(kind) and not _types.is_nested(kind)


def free_name(given: str, taken: Any) -> str:
    """Without what Lance forbids in a name."""
    name = given.translate(str.maketrans(".`\0", "___")) or "unnamed"
    while name in taken or name.startswith("_row"):
        name = f"metadata_{name}"
    return name


class Column:
    """`name` is for messages. A column within a list or a dict is a `Column` too."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.nulls = 0

    @property
    def surveyed(self) -> str:
        """What Parquet must read for `see`."""
        return self.name

    def sample(self, array: pa.Array) -> None:
        """The first rows of a split, before `see`."""

    def see(self, array: pa.Array) -> None:
        self.nulls += array.null_count

    def feature(self) -> Feature:
        raise NotImplementedError

    def whole_feature(self) -> Feature:
        """As a column of its own, where a list, a dict or a picture can be None."""
        return Nullable(self.feature()) if self.nulls else self.feature()

    def values(self, array: pa.Array) -> list[Any]:
        raise NotImplementedError

    def whole_values(self, array: pa.Array) -> list[Any]:
        values = self.values(array)
        if array.null_count:
            values = [v if ok else None for v, ok in zip(values, array.is_valid().to_pylist(), strict=True)]
        return values

    def notes(self) -> Iterator[str | Caution]:
        return iter(())


class Scalars(Column):
    def __init__(self, name: str, kind: pa.DataType) -> None:
        super().__init__(name)
        self.given = kind
        self.is_number = _types.is_integer(kind) or _types.is_floating(kind) or _types.is_boolean(kind)
        if self.is_number:
            # `to_pandas_dtype` needs pandas in pyarrow 21.
            self.dtype = f"float{kind.bit_width}" if _types.is_floating(kind) else str(kind)
        else:
            self.dtype = "binary" if is_binary(kind) else "int64" if _types.is_duration(kind) else "string"

    def feature(self) -> Feature:
        return Value(self.dtype, nullable=self.nulls > 0)

    whole_feature = feature

    def values(self, array: pa.Array) -> list[Any]:
        array = storage(array)
        return list((array.cast(self.feature().arrow_type()) if self._is_cast else array).to_pylist())

    @property
    def _is_cast(self) -> bool:
        return bool(_types.is_temporal(self.given) or _types.is_decimal(self.given))

    def notes(self) -> Iterator[str | Caution]:
        if self._is_cast:
            yield f"{self.name}: {self.given} is stored as {self.dtype}"


class Classes(Column):
    """Without `names`, the values give them: texts in sorted order, or each number up to the highest."""

    def __init__(self, name: str, names: list[str] | None) -> None:
        super().__init__(name)
        self.given = names
        self._seen: set[Any] = set()
        self._unlabelled = 0

    def see(self, array: pa.Array) -> None:
        for entry in pc.value_counts(storage(array)).to_pylist():
            if entry["values"] in (None, -1):
                self._unlabelled += entry["counts"]
            elif not self.given:
                self._seen.add(entry["values"])

    @property
    def names(self) -> list[str]:
        if self.given or any(isinstance(value, str) for value in self._seen):
            return self.given or sorted(self._seen)
        if (count := max(self._seen, default=0) + 1) > MAX_CLASSES:
            raise SourceError(f"{self.name} holds {count - 1}, which is too large to number a class")
        return [str(number) for number in range(max(count, 1))]

    def feature(self) -> Feature:
        return ClassLabel(self.names, unlabelled=self._unlabelled > 0)

    def values(self, array: pa.Array) -> list[Any]:
        return list(storage(array).to_pylist())

    def notes(self) -> Iterator[str]:
        names = self.names
        yield f"{self.name}: {len(names):,} {'class' if len(names) == 1 else 'classes'}: {first_few(names)}"
        if self._unlabelled:
            yield f"{self.name}: rows without a class read as -1: {self._unlabelled:,}"


class Lists(Column):
    def __init__(self, name: str, items: Column, length: int, is_whole: bool) -> None:
        super().__init__(name)
        self.items, self._length, self._is_whole = items, length, is_whole

    def see(self, array: pa.Array) -> None:
        super().see(array)
        self.items.see(storage(array).flatten())

    def feature(self) -> Feature:
        return Sequence(self.items.feature(), self._length if self._is_whole or not self.nulls else -1)

    def values(self, array: pa.Array) -> list[Any]:
        array, items = storage(array), self.items
        flat = array.flatten()
        is_plain = isinstance(items, Scalars) and items.is_number and not items.nulls
        values = storage(flat).to_numpy(zero_copy_only=False) if is_plain else items.values(flat)
        ends = np.cumsum(pc.list_value_length(array).fill_null(0).to_numpy()).tolist()
        return [values[start:end] for start, end in zip([0, *ends], ends, strict=False)]

    def notes(self) -> Iterator[str | Caution]:
        yield from self.items.notes()
        if self.nulls and not self._is_whole:
            yield Caution(f"{self.name}: lists that are null are stored empty: {self.nulls:,}")


class Dicts(Column):
    def __init__(self, name: str, fields: dict[str, Column], is_whole: bool) -> None:
        super().__init__(name)
        self.fields, self._is_whole = fields, is_whole
        self._keys: dict[str, str] = {}
        for given in fields:
            self._keys[given] = free_name(given, {*self._keys.values(), *fields} - {given})

    def see(self, array: pa.Array) -> None:
        super().see(array)
        for given, child in _children(array.drop_null() if self._is_whole else array).items():
            self.fields[given].see(child)

    def feature(self) -> Feature:
        return Struct({self._keys[given]: field.feature() for given, field in self.fields.items()})

    def values(self, array: pa.Array) -> list[Any]:
        children = _children(array)
        columns = [field.values(children[given]) for given, field in self.fields.items()]
        return [dict(zip(self._keys.values(), row, strict=True)) for row in zip(*columns, strict=True)]

    def notes(self) -> Iterator[str | Caution]:
        for given, field in self.fields.items():
            yield from field.notes()
            if self._keys[given] != given:
                yield f"{field.name} is called {self._keys[given]}"
        if self.nulls and not self._is_whole:
            yield Caution(f"{self.name}: dicts that are null are stored with null fields: {self.nulls:,}")


class Arrays(Column):
    def __init__(self, name: str, shape: list[int | None], dtype: str) -> None:
        super().__init__(name)
        self._feature = Array(tuple(shape), dtype)

    def feature(self) -> Feature:
        return self._feature

    def values(self, array: pa.Array) -> list[Any]:
        shape = self._feature.shape
        return [a.reshape(shape) if _is_flat(a, shape) else a for a in nested_arrays(array)]


class InnerFiles(Scalars):
    """Media within a list or a dict, and files of other kinds, such as PDF, keep their bytes."""

    def __init__(self, name: str) -> None:
        super().__init__(name, pa.binary())

    def see(self, array: pa.Array) -> None:
        contents = _children(array)["bytes"]
        if contents.null_count > array.null_count:
            raise SourceError(
                f"{self.name} holds paths in place of files", "save_to_disk and push_to_hub embed the files"
            )
        super().see(contents)

    def values(self, array: pa.Array) -> list[Any]:
        return super().values(_children(array)["bytes"])

    def notes(self) -> Iterator[Caution]:
        yield Caution(f"{self.name}: these files are stored as plain bytes, which a job must decode itself")


def nested_arrays(array: pa.Array) -> list[Any]:
    """Lists of lists of numbers as an array for each row. Irregular ones stay lists."""
    flat, sides = storage(array), []
    while is_list(flat.type) and not flat.null_count:
        sides.append(pc.list_value_length(flat).to_numpy())
        flat = storage(flat.flatten())
    inner = [np.unique(lengths) for lengths in sides[1:]]
    if flat.null_count or any(len(lengths) != 1 for lengths in inner):
        return list(storage(array).to_pylist())
    numbers = flat.to_numpy(zero_copy_only=False).reshape(sides[0].sum(), *(int(side[0]) for side in inner))
    return list(np.split(numbers, np.cumsum(sides[0])[:-1]))


def column_of(name: str, kind: pa.DataType, described: Any, is_whole: bool = False) -> Column:
    """The Arrow type gives the structure: `Sequence` of a dict was a dict of lists before `datasets` 4."""
    said, shape = kind_of(described), getattr(kind, "shape", None)
    kind = storage_type(kind)
    if said == "ClassLabel" and (_types.is_integer(kind) or is_text(kind)):
        names = described.get("names") or range(described.get("num_classes") or 0)
        return Classes(name, [str(each) for each in names])
    if is_file(kind) and said not in ("", *_LISTS):
        return InnerFiles(name)
    if _types.is_struct(kind) and len(kind):
        fields = {f.name: column_of(f"{name}.{f.name}", f.type, _of_field(described, f.name)) for f in kind}
        return Dicts(name, fields, is_whole)
    if is_list(kind):
        shape, item = described["shape"] if said.startswith("Array") else shape, kind
        while is_list(item):
            item = storage_type(item.value_type)
        if shape and "[]" not in name and (numbers := Scalars(name, item)).is_number:
            return Arrays(name, shape, numbers.dtype)
        items = column_of(f"{name}[]", kind.value_type, _of_items(described))
        return Lists(name, items, getattr(kind, "list_size", -1), is_whole)
    if _types.is_nested(kind) or _types.is_interval(kind):
        raise SourceError(
            f"the column {name!r} has the type {kind}, which sd does not import",
            "remove the column, or write a recipe; `sd new NAME` starts one",
        )
    return Scalars(name, kind)


def _of_items(described: Any) -> Any:
    if isinstance(described, list):
        return described[0]
    # `datasets` 2.21 has the items of a LargeList under "dtype".
    return described.get("feature") or described.get("dtype") if kind_of(described) in _LISTS else None


def _of_field(described: Any, name: str) -> Any:
    if kind_of(described) in _LISTS:
        return [_of_field(_of_items(described), name)]
    return described.get(name) if isinstance(described, dict) and not kind_of(described) else None


def _children(array: pa.Array) -> dict[str, pa.Array]:
    array = storage(array)
    return dict(zip((field.name for field in array.type), array.flatten(), strict=True))


def _is_flat(value: Any, shape: tuple[Any, ...]) -> bool:
    """As Arrow's own tensors are."""
    return isinstance(value, np.ndarray) and value.ndim == 1 and None not in shape
