"""Makes a loader's batches: as tensors, through a `collate_fn`, in pinned memory."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any

import numpy as np

from sdcore.arrays import is_picture
from sdcore.features.base import Column, stack, torch_module
from sdcore.features.numbers import numbers_to_torch
from sdcore.loader.formatting import Request
from sdcore.loader.reader import Reader
from sdcore.user_code import call


@dataclass(frozen=True, eq=False)
class LoaderReader(Reader):
    collate_fn: Callable[[list[Any]], Any] | None = None
    # Whether what a user's code made of Python objects is turned into tensors afterwards.
    converts: bool = False
    # The GPU for which batches are pinned.
    pins_for: int | None = None

    @classmethod
    def of(cls, reader: Reader, collate_fn: Callable[[list[Any]], Any] | None) -> LoaderReader:
        """No format means tensors. A user's steps and transform still get what they get in `ds[0]`."""
        own = {field.name: getattr(reader, field.name) for field in fields(Reader)}
        formatter = reader.formatter
        plain = formatter.reading.format is None and not formatter.raw
        has_user_code = bool(reader.transform or (reader.pipeline and not reader.pipeline.is_built_in))
        if plain and not has_user_code:
            own["formatter"] = replace(formatter, reading=replace(formatter.reading, format="torch"))
        return cls(**own, collate_fn=collate_fn, converts=plain and has_user_code)

    def begin_batch(self, request: Request, cells: Mapping[str, Column]) -> Callable[[], Any]:
        finish = self._begin(request, cells)
        if self.pins_for is None:
            return finish
        if self.collate_fn or self.transform or (self.pipeline and not self.pipeline.is_built_in):
            return lambda: _pinned(finish(), self.pins_for)
        batch = _pinned(finish(), self.pins_for)
        return lambda: batch

    def _begin(self, request: Request, cells: Mapping[str, Column]) -> Callable[[], Any]:
        if self.collate_fn:
            return partial(self._collated, self.collate_fn, self.begin_rows(request, cells))
        if self.converts:
            return partial(self._converted, super().begin_batch(request, cells))
        return super().begin_batch(request, cells)

    def _collated(self, collate_fn: Callable[[list[Any]], Any], finish_rows: Callable[[], list[Any]]) -> Any:
        return call(collate_fn, _as_tensors(finish_rows(), stacks=False) if self.converts else finish_rows())

    def _converted(self, finish: Callable[[], Any]) -> Any:
        return _as_tensors(finish())


def _as_tensors(value: Any, stacks: bool = True) -> Any:
    """As the torch format has them: pictures C x H x W in [0, 1], integers int64, and floats float32."""
    if is_picture(value):
        pixels = np.atleast_3d(np.asarray(value.convert("RGB") if value.mode == "P" else value))
        planes = pixels.transpose(2, 0, 1).astype(np.float32, order="C")
        return torch_module().from_numpy(planes / 255 if pixels.dtype == np.uint8 else planes)
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        return torch_module().from_numpy(value.copy()) if value.dtype == np.uint8 else numbers_to_torch(value)
    if isinstance(value, dict):
        return type(value)({key: _as_tensors(item) for key, item in value.items()})
    if not isinstance(value, list | tuple) or not value:
        return value
    if (
        stacks
        and isinstance(value, list)
        and all(type(row) is tuple and len(row) == len(value[0]) for row in value)
    ):
        # Rows such as (image, label), which torch collates column by column.
        return [_as_tensors(stack(list(column))) for column in zip(*value, strict=True)]
    items = [_as_tensors(item) for item in value]
    return (
        stack(items)
        if stacks and is_picture(value[0])
        else items
        if isinstance(value, list)
        else tuple(items)
    )


def _pinned(batch: Any, device: int | None) -> Any:
    torch = torch_module()
    # A thread starts on GPU 0, where every rank would then keep a context.
    with torch.cuda.device(device):
        return torch.utils.data._utils.pin_memory.pin_memory(batch)
