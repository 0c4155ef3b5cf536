"""One column from those of several datasets."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from sdcore.errors import UsageError
from sdcore.features.annotations.objects import Objects
from sdcore.features.base import Column, Feature, Reading, stack
from sdcore.features.image.feature import Image
from sdcore.features.scalar import ClassLabel, Value
from sdcore.features.sequence import Sequence as ListOf

# From a source's cells to those of the joined column.
Conversion = Callable[[Column], Column]


def joined(
    name: str, features: Sequence[Feature], readings: Sequence[Reading]
) -> tuple[Feature, list[Conversion]]:
    first, kinds = features[0], {type(feature) for feature in features}
    if first.video_storage in ("path", "bytes"):
        if all(feature.video_storage in ("path", "bytes") for feature in features):
            return first, [partial(_with_build, reading.build) for reading in readings]
    elif all(feature == first for feature in features):
        return first, [_same] * len(features)
    elif kinds == {ClassLabel}:
        names, numbers = _joined_names(name, [feature.class_names for feature in features])
        unlabelled = any(feature.settings()["unlabelled"] for feature in features)
        return ClassLabel(names, unlabelled=unlabelled), [own.take for own in numbers]
    elif kinds == {Objects} and _alike_but_for(features, names=["any"]):
        names, numbers = _joined_names(name, [feature.settings()["names"] for feature in features])
        return replace(first, names=names), [partial(_relabelled, own) for own in numbers]  # type: ignore[call-arg]
    elif kinds == {ListOf}:
        item, conversions = joined(name, [feature.settings()["feature"] for feature in features], readings)
        return ListOf(item), [partial(_each, conversion) for conversion in conversions]
    elif kinds == {Value} and (value := _widest(features)):
        return value, [partial(_cast, value)] * len(features)
    elif kinds == {Image}:
        return AnyImage(), [partial(_tagged, *source) for source in zip(features, readings, strict=True)]
    other = next(feature for feature in features if feature != first)
    raise UsageError(
        f"the column {name!r} is {first} in one dataset and {other} in another",
        "leave it out with remove_columns, or prepare them alike",
    )


@dataclass(frozen=True)
class AnyImage(Image):
    """Pictures that are stored in different ways. A cell is a source's feature, build and own cell."""

    def decode(self, cell: Any, reading: Reading) -> Any:
        feature, build, own = cell
        return feature.decode(own, replace(reading, build=build))

    def meant_type(self, value: Any, is_main: bool) -> str | None:
        return value[0].meant_type(value[2], is_main)

    def decode_batch(self, column: Column, reading: Reading) -> Any:
        arrays = replace(reading, format=reading.format or "numpy")
        return stack([self.decode(cell, arrays) for cell in column])


def _joined_names(column: str, sources: Sequence[Sequence[str]]) -> tuple[list[str], list[np.ndarray]]:
    """The first source's classes keep their numbers. Each source's table also takes -1 to -1."""
    if all(list(own) == list(sources[0]) for own in sources):
        return list(sources[0]), [np.append(np.arange(len(own)), -1) for own in sources]
    for own in sources:
        if len(set(own)) < len(own):
            twice = next(name for name in own if own.count(name) > 1)
            raise UsageError(f"two classes of {column!r} are named {twice!r}, so it cannot be joined by name")
    numbers = {name: number for number, name in enumerate(dict.fromkeys(n for own in sources for n in own))}
    return list(numbers), [np.array([*map(numbers.get, own), -1]) for own in sources]


def _alike_but_for(features: Iterable[Feature], **settings: Any) -> bool:
    first, *others = (replace(feature, **settings) for feature in features)
    return all(other == first for other in others)


def _widest(features: Sequence[Any]) -> Value | None:
    dtypes, nullable = {feature.dtype for feature in features}, any(feature.nullable for feature in features)
    if len(dtypes) == 1:
        return Value(dtypes.pop(), nullable)
    if dtypes & {"string", "binary", "bool"}:
        return None
    return Value(np.result_type(*dtypes).name, nullable)


def _same(cells: Column) -> Column:
    return cells


def _cast(value: Value, cells: Column) -> Column:
    if not isinstance(cells, np.ndarray):
        return cells
    return cells.tolist() if value.nullable else cells.astype(value.dtype)


def _each(conversion: Conversion, cells: Column) -> Column:
    items = (conversion(cell) if len(cell) else [] for cell in cells)
    return [item.tolist() if isinstance(item, np.ndarray) else item for item in items]


def _relabelled(numbers: np.ndarray, cells: Column) -> Column:
    return [cell | {"labels": [int(numbers[label]) for label in cell["labels"]]} for cell in cells]


def _with_build(build: Any, cells: Column) -> Column:
    return [cell | {"build": build} for cell in cells]


def _tagged(feature: Feature, reading: Reading, cells: Column) -> Column:
    return [(feature, reading.build, cell) for cell in cells]
