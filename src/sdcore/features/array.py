"""Columns with an array of one fixed shape in each row."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa

from sdcore.errors import BadInput, RecipeError
from sdcore.features.base import Column, Feature, Reading, Staging, torch_module
from sdcore.features.numbers import cast_numbers


@dataclass(frozen=True)
class Array(Feature):
    """An Arrow fixed-shape tensor. It reads as a NumPy array, or in torch format as unscaled float32."""

    kind = "Array"
    dimensions: ClassVar[int | None] = None
    shape: tuple[int, ...]
    dtype: str = "uint8"

    def __post_init__(self) -> None:
        dtype = np.dtype(self.dtype)
        object.__setattr__(self, "shape", tuple(int(side) for side in self.shape))
        object.__setattr__(self, "dtype", dtype.name)
        if not self.shape or min(self.shape) < 1 or self.dimensions not in (None, len(self.shape)):
            raise RecipeError(f"{self.shape} is not a shape for {type(self).__name__}")
        if dtype.kind not in "biuf":
            raise RecipeError(f"an array cannot hold {dtype}", "use an integer, float or bool type")

    def arrow_type(self) -> pa.DataType:
        # Arrow packs bools into bits, which NumPy cannot view, so they are stored a byte each.
        item = pa.uint8() if self.dtype == "bool" else pa.from_numpy_dtype(np.dtype(self.dtype))
        return pa.fixed_shape_tensor(item, self.shape)

    def encode(self, value: Any, staging: Staging) -> np.ndarray:
        array = cast_numbers(value, np.dtype(self.dtype))
        if array.shape != self.shape:
            raise BadInput(f"expected the shape {self.shape}, got {array.shape}")
        # A copy, because a recipe may fill one buffer again for its next example.
        return array.copy()

    def to_arrow(self, cells: list[Any]) -> pa.Array:
        return self._tensors(np.stack(cells))

    def encode_column(self, values: Any, staging: Staging) -> pa.Array:
        if isinstance(values, np.ndarray) and values.shape[1:] == self.shape:
            return self._tensors(cast_numbers(values, np.dtype(self.dtype)))
        return super().encode_column(values, staging)

    def after_steps(self, value: Any, unchanged: bool, size_is_fixed: bool) -> Feature | None:
        return self if unchanged else None

    def _tensors(self, rows: np.ndarray) -> pa.Array:
        flat = rows.reshape(-1).view(np.uint8) if self.dtype == "bool" else rows.reshape(-1)
        storage = pa.FixedSizeListArray.from_arrays(pa.array(flat), math.prod(self.shape))
        return pa.ExtensionArray.from_storage(self.arrow_type(), storage)

    def decode(self, cell: Any, reading: Reading) -> Any:
        if reading.format == "torch":
            return torch_module().from_numpy(cell.astype(np.float32))
        return cell.view(np.bool_) if self.dtype == "bool" else cell

    def decode_rows(self, column: Column, reading: Reading) -> Iterable[Any]:
        return list(self.decode(column, reading))

    def decode_batch(self, column: Column, reading: Reading) -> Any:
        return self.decode(column, reading)


class Array2D(Array):
    kind = "Array2D"
    dimensions = 2


class Array3D(Array):
    kind = "Array3D"
    dimensions = 3


class Array4D(Array):
    kind = "Array4D"
    dimensions = 4
