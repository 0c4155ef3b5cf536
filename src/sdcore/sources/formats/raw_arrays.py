"""An array in a raw file, read a few rows at a time. Each array format's reader returns one."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import BinaryIO, Self

import numpy as np

from sdcore.errors import BadInput, SourceError
from sdcore.examples import Columns
from sdcore.features.numbers import cast_numbers
from sdcore.sources.archives.streams import DAMAGE_HINT, reading

WRONG_FILE_HINT = "check that it is this dataset's file, under its published name"
MAX_AXES = 8
MAX_ROW_BYTES = 64 << 20
MAX_WHOLE_BYTES = 1 << 30
_PIECE_BYTES = 8 << 20
_PART_BYTES = 128 << 20


@dataclass(frozen=True)
class RawArray:
    """`read(start, stop)` gives rows, and must be asked for them in order.

    `row_bytes` sizes the pieces. Reading is cheapest from a multiple of `stride` rows.
    """

    where: str
    shape: tuple[int, ...]
    row_bytes: int
    read: Callable[[int, int], np.ndarray]
    stride: int = 1

    def __post_init__(self) -> None:
        if not 1 <= len(self.shape) <= MAX_AXES or self.shape[0] < 0 or min(self.shape[1:], default=1) < 1:
            raise SourceError(f"{self.where} claims the shape {self.shape[: MAX_AXES + 1]}", DAMAGE_HINT)
        if self.row_bytes > MAX_ROW_BYTES:
            raise SourceError(
                f"{self.where} claims rows of {self.row_bytes} bytes; the limit is {MAX_ROW_BYTES}",
                DAMAGE_HINT,
            )

    @classmethod
    def of(cls, array: np.ndarray, where: str) -> Self:
        return cls(where, array.shape, array[:1].nbytes, lambda start, stop: array[start:stop])

    def __len__(self) -> int:
        return self.shape[0]

    def expect(self, *row_shape: int) -> Self:
        if self.shape[1:] != row_shape:
            expected = ", ".join(["N", *map(str, row_shape)])
            raise SourceError(f"{self.where} has the shape {self.shape}, not ({expected})", WRONG_FILE_HINT)
        return self

    def map(self, change: Callable[[np.ndarray], np.ndarray]) -> Self:
        """`change` takes several rows and returns as many."""
        shape = (len(self), *change(np.zeros((1, *self.shape[1:]), np.uint8)).shape[1:])
        return replace(self, shape=shape, read=lambda start, stop: change(self.read(start, stop)))

    def transposed(self, *axes: int) -> Self:
        """With the axes of each row in this order."""
        order = (0, *(axis + 1 for axis in axes))
        return self.map(lambda rows: contiguous(rows.transpose(order)))

    def whole(self) -> np.ndarray:
        if len(self) * self.row_bytes > MAX_WHOLE_BYTES:
            raise SourceError(
                f"{self.where} claims the shape {self.shape}, past the limit of {MAX_WHOLE_BYTES} bytes",
                DAMAGE_HINT,
            )
        return np.concatenate([columns["rows"] for _, columns in column_batches({"rows": self})])

    def labels(self, first: int = 0) -> "RawArray":
        """One whole number a row, less `first`. They are read now, so their file need not stay open."""
        if math.prod(self.shape[1:]) != 1:
            self.expect()
        try:
            numbers = cast_numbers(self.whole().reshape(-1), np.dtype(np.int64))
        except BadInput as error:
            raise SourceError(
                f"{self.where} holds labels that are not whole numbers", WRONG_FILE_HINT
            ) from error
        return RawArray.of(numbers - first, self.where)


def contiguous(view: np.ndarray) -> np.ndarray:
    if view.shape[-1] == 3 and not view.flags.c_contiguous:
        # A plain copy is several times slower here, since its innermost loop would move one pixel.
        pixels = np.empty(view.shape, view.dtype)
        for channel in range(3):
            pixels[..., channel] = view[..., channel]
        return pixels
    return np.ascontiguousarray(view)


def streamed(
    stream: BinaryIO, where: str, shape: tuple[int, ...], dtype: np.dtype, padding: int = 0
) -> RawArray:
    """C-ordered values that fill the rest of a stream, but for up to `padding` bytes."""
    row_bytes = math.prod(shape[1:]) * dtype.itemsize
    position = 0

    def read(start: int, stop: int) -> np.ndarray:
        nonlocal position
        with reading(where):
            if start != position:
                stream.seek((start - position) * row_bytes, 1)
            content = stream.read((stop - start) * row_bytes)
            position = start + len(content) // row_bytes
            if position < stop:
                raise SourceError(f"{where} ends after {position} of its {shape[0]} rows", DAMAGE_HINT)
            # Reaching the end also makes a decompressor compare its checksum.
            if stop == shape[0] and len(stream.read(padding + 1)) > padding:
                raise SourceError(
                    f"{where} goes on after the {stop} rows that its header states", DAMAGE_HINT
                )
        return (
            np.frombuffer(content, dtype).astype(dtype.newbyteorder("="), copy=False).reshape(-1, *shape[1:])
        )

    return RawArray(where, shape, row_bytes, read)


def read_header(stream: BinaryIO, size: int, where: str) -> bytes:
    with reading(where):
        header = stream.read(size)
    if len(header) < size:
        raise SourceError(f"{where} ends within its header", DAMAGE_HINT)
    return header


def column_batches(arrays: dict[str, RawArray], rows: range | None = None) -> Iterator[tuple[range, Columns]]:
    """The arrays side by side, a few megabytes at a time, each batch with its row numbers."""
    first = next(iter(arrays.values()))
    for other in arrays.values():
        if len(other) != len(first):
            raise SourceError(
                f"{first.where} has {len(first)} rows, but {other.where} has {len(other)}", WRONG_FILE_HINT
            )
    if not len(first):
        raise SourceError(f"{first.where} holds no rows", DAMAGE_HINT)
    rows = range(len(first)) if rows is None else rows
    step = max(1, _PIECE_BYTES // sum(array.row_bytes for array in arrays.values()))
    for start in rows[::step]:
        stop = min(start + step, rows.stop)
        yield range(start, stop), Columns({name: array.read(start, stop) for name, array in arrays.items()})


def examples(arrays: dict[str, RawArray], rows: range | None = None) -> Iterator[tuple[str, Columns]]:
    """`column_batches` with the keys that a recipe yields."""
    where = next(iter(arrays.values())).where
    for numbers, columns in column_batches(arrays, rows):
        yield f"{where} from row {numbers.start}", columns


def row_ranges(array: RawArray) -> list[range]:
    """Parts that build on their own."""
    strides = max(1, _PART_BYTES // (array.row_bytes * array.stride))
    step = strides * array.stride
    return [range(start, min(start + step, len(array))) for start in range(0, len(array) or 1, step)]
