"""Makes a loader's batches: as tensors, through a `collate_fn`, in pinned memory."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from sdcore.arrays import is_picture
from sdcore.features.array import Array
from sdcore.features.base import Column, Feature, stack, torch_module
from sdcore.features.numbers import numbers_to_torch
from sdcore.loader.formatting import Formatter, Request, Row
from sdcore.loader.reader import Reader
from sdcore.pipelines.core.step import View
from sdcore.pipelines.images.axes import likely_layout
from sdcore.user_code import call


@dataclass(frozen=True, eq=False)
class LoaderReader(Reader):
    collate_fn: Callable[[list[Any]], Any] | None = None
    # Whether what a user's code made of Python objects is turned into tensors afterwards.
    converts: bool = False
    has_transform: bool = False
    # The GPU for which batches are pinned.
    pins_for: int | None = None

    @classmethod
    def of(cls, reader: Reader, collate_fn: Callable[[list[Any]], Any] | None) -> LoaderReader:
        """No format means tensors. A user's code, and a `fill`, still meet what `ds[0]` has."""
        own = {field.name: getattr(reader, field.name) for field in fields(Reader)}
        formatter, pipeline = reader.formatter, reader.pipeline
        plain = formatter.reading.format is None and not formatter.raw
        converts = plain and bool(
            reader.transform or (pipeline and (pipeline.has_fills or not pipeline.is_built_in))
        )
        if converts:
            own["transform"] = partial(_finished_row, reader.transform, formatter.features)
        elif plain:
            own["formatter"] = _in_torch_format(formatter)
        return cls(**own, collate_fn=collate_fn, converts=converts, has_transform=bool(reader.transform))

    @property
    def mixes(self) -> bool:
        return not self.has_transform

    @cached_property
    def _for_tensors(self) -> Formatter:
        return _in_torch_format(self.formatter)

    def begin_batch(self, request: Request, cells: Mapping[str, Column]) -> Callable[[], Any]:
        finish = self._begin(request, cells)
        if self.pins_for is None:
            return finish
        if self.collate_fn or self.has_transform or (self.pipeline and not self.pipeline.is_built_in):
            return lambda: _pinned(finish(), self.pins_for)
        batch = _pinned(finish(), self.pins_for)
        return lambda: batch

    def _begin(self, request: Request, cells: Mapping[str, Column]) -> Callable[[], Any]:
        if collate_fn := self.collate_fn:
            finish_rows = self.begin_rows(request, cells)
            return lambda: call(collate_fn, finish_rows())
        if not self.converts:
            return super().begin_batch(request, cells)
        pipeline = None if self.has_transform else self.pipeline
        if pipeline and (batch := pipeline.whole_batch(self._for_tensors, cells, request, fills_bytes=True)):
            return lambda: batch
        finish = super().begin_batch(request, cells)
        return lambda: _tensor_columns(finish())


def _in_torch_format(formatter: Formatter) -> Formatter:
    return replace(formatter, reading=replace(formatter.reading, format="torch"))


def _finished_row(transform: Callable[[Row], Any] | None, features: Mapping[str, Feature], row: Row) -> Any:
    return _as_tensors(transform(row) if transform else row, features)


def _as_tensors(value: Any, features: Mapping[str, Feature], feature: Feature | None = None) -> Any:
    """As the torch format has them. What a user's code left under a column's name is still of its kind."""
    if isinstance(value, dict):
        converted, known = copy.copy(value), getattr(feature, "fields", features)
        converted.update({key: _as_tensors(item, known, known.get(key)) for key, item in value.items()})
        return converted
    if type(value) in (list, tuple):
        return type(value)(_as_tensors(item, features, feature) for item in value)
    if is_picture(value) and not (feature and feature.follows is not None):
        return _planes(np.asarray(value.convert("RGB") if value.mode == "P" else value))
    if not (is_picture(value) or (isinstance(value, np.ndarray) and value.dtype.kind in "biuf")):
        return value
    array = np.asarray(value)
    if feature and feature.is_picture and likely_layout(array.shape, False, "") in ("HW", "HWC"):
        return _planes(array)
    if feature and (isinstance(feature, Array) or feature.axes(None) == "CS"):
        array = array.astype(np.float32)
    # Bytes stay bytes where no column says otherwise: they may be frames, or the masks of objects.
    is_bytes = array.dtype == np.uint8 and (feature is None or feature.video_storage)
    return torch_module().from_numpy(array.copy()) if is_bytes else numbers_to_torch(array)


def _planes(pixels: np.ndarray) -> Any:
    planes = np.atleast_3d(pixels).transpose(2, 0, 1).astype(np.float32, order="C")
    return torch_module().from_numpy(planes / 255 if pixels.dtype == np.uint8 else planes)


def _tensor_columns(batch: Any) -> Any:
    """Python's numbers became arrays as the rows were joined."""
    if isinstance(batch, np.ndarray) and batch.dtype.kind in "biuf":
        return numbers_to_torch(batch)
    if type(batch) in (dict, View):
        return type(batch)({name: _tensor_columns(column) for name, column in batch.items()})
    if isinstance(batch, list) and all(isinstance(view, View) for view in batch):
        return list(map(_tensor_columns, batch))
    if isinstance(batch, list) and all(type(row) is tuple and len(row) == len(batch[0]) for row in batch):
        # Rows such as (image, label), which torch collates column by column.
        return [_tensor_columns(stack(list(column))) for column in zip(*batch, strict=True)]
    return batch


def _pinned(batch: Any, device: int | None) -> Any:
    torch = torch_module()
    # A thread starts on GPU 0, where every rank would then keep a context.
    with torch.cuda.device(device):
        return torch.utils.data._utils.pin_memory.pin_memory(batch)
