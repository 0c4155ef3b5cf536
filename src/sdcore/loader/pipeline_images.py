"""Decodes an Image column and runs a pipeline's first steps on it, straight into the batch's buffer."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sdcore.features.base import Column, Reading, torch_module
from sdcore.features.image.decoding import MAX_PIXELS, to_picture
from sdcore.features.image.feature import Image
from sdcore.features.image.jpeg import jpeg_header
from sdcore.features.motion import Size
from sdcore.features.rows import Followers
from sdcore.loader.formatting import Formatter, Row
from sdcore.pipelines.core.randomness import Run
from sdcore.pipelines.core.step import is_built_in
from sdcore.pipelines.images.following import carried, follow
from sdcore.pipelines.images.geometry import Geometric, Operation, size_after, transform
from sdcore.pipelines.images.reduced_jpeg import ReducedJpeg
from sdcore.pipelines.images.steps import Normalize

# Floats are made this many at a time, so that every pass over them finds them in the CPU's cache.
_CHUNK = 1 << 17
# A picture's height and width, and what is done to it.
Plan = tuple[Size, list[Operation]]


@dataclass(frozen=True)
class ImageStages:
    """The leading stages that work on one Image column: geometry, then `Normalize`.

    The columns that are `carried` follow the geometry.
    """

    column: str
    feature: Image
    reading: Reading
    geometry: Geometric | None
    normalize: Normalize | None
    carried: list[str]
    followers: Followers

    @classmethod
    def leading(
        cls, stages: Sequence[Any], formatter: Formatter, stored: Mapping[str, Column]
    ) -> ImageStages | None:
        if formatter.raw or not formatter.reading.decode or not stages:
            return None
        first = stages[0]
        geometry = first if is_built_in(first, Geometric) and not first.fills else None
        rest = stages[1:] if geometry else stages
        normalize = rest[0] if rest and type(rest[0]) is Normalize and first.joins(rest[0]) else None
        if not (geometry or normalize) or first.layout:
            return None
        keys = first.targets_among(stored, formatter.axes)
        if len(keys) != 1 or keys[0] not in stored:
            return None
        feature = formatter.features[keys[0]]
        if type(feature) is not Image:
            return None
        others = carried(keys, stored, formatter.followers)[keys[0]] if geometry else []
        return cls(keys[0], feature, formatter.reading, geometry, normalize, others, formatter.followers)

    @property
    def columns(self) -> list[str]:
        return [self.column, *self.carried]

    @property
    def count(self) -> int:
        return bool(self.geometry) + bool(self.normalize)

    def rows(self, stored: Mapping[str, Column], runs: list[Run]) -> list[Row]:
        pictures, rows = self._run(stored, runs)
        if not self.reading.format and not self.normalize:
            pictures = map(to_picture, pictures)
        return [row | {self.column: picture} for row, picture in zip(rows, pictures, strict=True)]

    def batch(self, stored: Mapping[str, Column], runs: list[Run]) -> Row:
        pictures, rows = self._run(stored, runs)
        batch = {self.column: pictures}
        for name in self.carried:
            batch |= self.followers[name].feature.collate(name, [row[name] for row in rows])
        return batch

    def _run(self, stored: Mapping[str, Column], runs: list[Run]) -> tuple[Any, list[Row]]:
        """The pictures, as one array or tensor or else a list; and for each row what followed them."""
        plans: list[Plan] = []
        pixels = self._pixels(stored[self.column], runs, plans)
        if isinstance(pixels, list):
            pictures = [self._formatted(one[None])[0] for one in pixels]
        else:
            pictures = self._formatted(pixels)
        if not (self.carried and self.geometry):
            return pictures, [{}] * len(runs)
        rows = []
        for at, plan in enumerate(plans):
            row = {n: self.followers[n].feature.decode(stored[n][at], self.reading) for n in self.carried}
            follow(self.geometry, row, self.carried, self.followers, *plan)
            rows.append(row)
        return pictures, rows

    def _pixels(self, cells: Any, runs: list[Run], plans: list[Plan]) -> np.ndarray | list[np.ndarray]:
        """N x H x W [x C] uint8. Each row's plan is added to `plans`."""
        if self.geometry is None:
            return self.feature.decode_batch(cells, dataclasses.replace(self.reading, format="numpy"))
        batch, results, alike = None, [], True
        for number, (pixels, operations, plan) in enumerate(self._sources(cells, self.geometry, runs)):
            plans.append(plan)
            shape = (*size_after(operations, *pixels.shape[:2]), *pixels.shape[2:])
            if batch is None:
                batch = np.empty((len(runs), *shape), np.uint8)
            alike = alike and shape == batch.shape[1:]
            out = batch[number] if alike else np.empty(shape, np.uint8)
            results.append(out)
            if pixels.ndim == 2:
                pixels, out = pixels[..., None], out[..., None]
            transform(pixels, operations, out)
        return batch if alike and batch is not None else results

    def _sources(
        self, cells: Any, geometry: Geometric, runs: list[Run]
    ) -> Iterator[tuple[np.ndarray, list[Operation], Plan]]:
        """For each row its pixels, valid until the next, the operations that remain, and the whole plan."""
        plain = dataclasses.replace(self.reading, format="numpy")
        if self.feature.shape:
            for pixels, run in zip(self.feature.decode_batch(cells, plain), runs, strict=True):
                plan = _planned(geometry, pixels.shape, run)
                yield pixels, plan[1], plan
            return
        # Planning comes first, in one go: between decodes, Python would find the CPU's caches cold.
        plans = [self._plan(cell, geometry, run) for cell, run in zip(cells, runs, strict=True)]
        scratch = np.empty(max((math.prod(jpeg.shape) for jpeg, _ in plans if jpeg), default=0), np.uint8)
        for cell, run, (jpeg, plan) in zip(cells, runs, plans, strict=True):
            if jpeg and (pixels := jpeg.decode(scratch)) is not None:
                yield pixels, jpeg.operations[0], plan
            else:
                pixels = self.feature.decode(cell, plain)
                whole = plan if jpeg else _planned(geometry, pixels.shape, run)
                yield pixels, whole[1], whole

    def _plan(self, cell: Any, geometry: Geometric, run: Run) -> tuple[ReducedJpeg | None, Plan]:
        header = jpeg_header(cell)
        if header is None or header.orientation != 1 or header.height * header.width > MAX_PIXELS:
            return None, ((0, 0), [])
        plan = _planned(geometry, (header.height, header.width), run)
        return ReducedJpeg(cell, header, self.feature.mode or header.mode, [plan[1]]), plan

    def _formatted(self, pixels: np.ndarray) -> Any:
        as_tensor = self.reading.format == "torch"
        if not as_tensor and not self.normalize:
            return pixels
        layout = "HWC"[: pixels.ndim - 1]
        if as_tensor:
            pixels, layout = pixels[:, None] if pixels.ndim == 3 else pixels.transpose(0, 3, 1, 2), "CHW"
        floats = np.empty(pixels.shape, np.float32)
        count = max(_CHUNK // pixels[0].size, 1)
        for start in range(0, len(pixels), count):
            some = floats[start : start + count]
            some[:] = pixels[start : start + count]
            some /= 255
            if self.normalize:
                self.normalize.standardise(some, layout)
        return torch_module().from_numpy(floats) if as_tensor else floats


def _planned(geometry: Geometric, shape: tuple[int, ...], run: Run) -> Plan:
    return (shape[0], shape[1]), geometry.plan(shape[0], shape[1], run)
