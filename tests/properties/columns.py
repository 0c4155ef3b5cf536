"""Strategies for columns: a feature, the values that a recipe may yield, and what each must read as."""

import io
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import PIL.Image
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import sdcore

NUMBERS = ["float16", "float32", "float64", *(f"{u}int{n}" for u in ("", "u") for n in (8, 16, 32, 64))]


@dataclass(frozen=True)
class Column:
    feature: object
    values: st.SearchStrategy
    reads_as: Callable = lambda value: value


def comparable(value):
    """Plain values in which NaN equals NaN, and 0 differs from 0.0, -0.0 and False."""
    if isinstance(value, np.ndarray):
        return value.dtype.name, value.shape, comparable(value.tolist())
    if isinstance(value, dict):
        return {key: comparable(item) for key, item in value.items()}
    if isinstance(value, list):
        return [comparable(item) for item in value]
    return repr(value)


def value_column(dtype, nullable):
    values = {"string": st.text(), "binary": st.binary()}.get(dtype)
    if values is None:
        values = arrays.from_dtype(np.dtype(dtype)).map(lambda number: number.item())
    return Column(sdcore.Value(dtype, nullable), st.none() | values if nullable else values)


def class_column(names, unlabelled):
    values = st.integers(-unlabelled, len(names) - 1) | st.sampled_from(names)
    feature = sdcore.ClassLabel(names, unlabelled=unlabelled)
    return Column(feature, values, lambda value: names.index(value) if isinstance(value, str) else value)


def sequence_column(item, length):
    values = st.lists(item.values, min_size=max(length, 0), max_size=4 if length < 0 else length)
    return Column(
        sdcore.Sequence(item.feature, length), values, lambda items: list(map(item.reads_as, items))
    )


def array_column(shape, dtype):
    return Column(sdcore.Array(shape, dtype), arrays.arrays(dtype, shape))


def series_column(dtype):
    return Column(sdcore.Series(dtype), arrays.arrays(dtype, arrays.array_shapes(min_dims=2, max_dims=2)))


def png(pixels):
    file = io.BytesIO()
    PIL.Image.fromarray(pixels).save(file, "png")
    return file.getvalue()


sides = st.integers(1, 5)
picture_shapes = st.tuples(sides, sides) | st.tuples(sides, sides, st.just(3))
picture_files = Column(
    sdcore.Image(),
    arrays.arrays("uint8", picture_shapes).map(png),
    lambda file: np.asarray(PIL.Image.open(io.BytesIO(file))),
)
sounds = Column(
    sdcore.Audio(),
    st.tuples(arrays.arrays("int16", st.tuples(st.integers(1, 2), sides)), st.just(8000)),
    lambda sound: (sound[0] / 32768).astype("float32"),
)
scalars = st.one_of(
    st.builds(value_column, st.sampled_from([*NUMBERS, "bool", "string", "binary"]), st.booleans()),
    st.builds(class_column, st.lists(st.text(), min_size=1, max_size=4, unique=True), st.booleans()),
)
nested = st.recursive(
    scalars, lambda items: st.builds(sequence_column, items, st.sampled_from([-1, -1, 0, 2])), max_leaves=3
)
columns = st.one_of(
    scalars,
    nested,
    st.builds(array_column, arrays.array_shapes(max_dims=4, max_side=3), st.sampled_from([*NUMBERS, "bool"])),
    st.builds(series_column, st.sampled_from(NUMBERS)),
    picture_shapes.map(lambda shape: Column(sdcore.Image(shape), arrays.arrays("uint8", shape))),
    st.sampled_from([picture_files, sounds]),
)
names = st.one_of(
    st.sampled_from(
        ["a", "A", "select", "item", "_distance", "_score", "_row_created_at_version", " ", "a b"]
    ),
    st.text(st.characters(codec="utf-8", exclude_characters=".`"), min_size=1, max_size=6),
)


@st.composite
def tables(draw):
    """Columns by name, and rows."""
    schema = draw(st.dictionaries(names, columns, min_size=1, max_size=4))
    row = st.fixed_dictionaries({name: column.values for name, column in schema.items()})
    return schema, draw(st.lists(row, min_size=1, max_size=10))
