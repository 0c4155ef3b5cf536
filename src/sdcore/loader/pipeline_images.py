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
from sdcore.loader.formatting import Formatter
from sdcore.pipelines.core.randomness import Run
from sdcore.pipelines.core.step import is_built_in
from sdcore.pipelines.images.geometry import Geometric, Operation, size_after, transform
from sdcore.pipelines.images.reduced_jpeg import ReducedJpeg
from sdcore.pipelines.images.steps import Normalize

# Floats are made this many at a time, so that every pass over them finds them in the CPU's cache.
_CHUNK = 1 << 17


@dataclass(frozen=True)
class ImageStages:
    """The leading stages that work on one Image column alone: geometry, then `Normalize`."""

    column: str
    feature: Image
    reading: Reading
    geometry: Geometric | None
    normalize: Normalize | None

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
        return (
            cls(keys[0], feature, formatter.reading, geometry, normalize) if type(feature) is Image else None
        )

    @property
    def count(self) -> int:
        return bool(self.geometry) + bool(self.normalize)

    def rows(self, stored: Mapping[str, Column], runs: list[Run]) -> list[Any]:
        values = list(self.batch(stored, runs))
        return values if self.reading.format or self.normalize else [to_picture(value) for value in values]

    def batch(self, stored: Mapping[str, Column], runs: list[Run]) -> Any:
        """One array or tensor, or a list where the results differ in shape."""
        pixels = self._pixels(stored[self.column], runs)
        if isinstance(pixels, list):
            return [self._formatted(one[None])[0] for one in pixels]
        return self._formatted(pixels)

    def _pixels(self, cells: Any, runs: list[Run]) -> np.ndarray | list[np.ndarray]:
        """N x H x W [x C] uint8."""
        if self.geometry is None:
            return self.feature.decode_batch(cells, dataclasses.replace(self.reading, format="numpy"))
        batch, results, alike = None, [], True
        for number, (pixels, operations) in enumerate(self._sources(cells, self.geometry, runs)):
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
    ) -> Iterator[tuple[np.ndarray, list[Operation]]]:
        """For each row its pixels, valid until the next, and the operations that remain to be done."""
        plain = dataclasses.replace(self.reading, format="numpy")
        if self.feature.shape:
            for pixels, run in zip(self.feature.decode_batch(cells, plain), runs, strict=True):
                yield pixels, geometry.plan(pixels.shape[0], pixels.shape[1], run)
            return
        # Planning comes first, in one go: between decodes, Python would find the CPU's caches cold.
        plans = [self._plan(cell, geometry, run) for cell, run in zip(cells, runs, strict=True)]
        scratch = np.empty(max((math.prod(jpeg.shape) for jpeg, _ in plans if jpeg), default=0), np.uint8)
        for cell, run, (jpeg, operations) in zip(cells, runs, plans, strict=True):
            if jpeg and (pixels := jpeg.decode(scratch)) is not None:
                yield pixels, jpeg.operations
            else:
                pixels = self.feature.decode(cell, plain)
                yield pixels, operations if jpeg else geometry.plan(pixels.shape[0], pixels.shape[1], run)

    def _plan(self, cell: Any, geometry: Geometric, run: Run) -> tuple[ReducedJpeg | None, list[Operation]]:
        header = jpeg_header(cell)
        if header is None or header.orientation != 1 or header.height * header.width > MAX_PIXELS:
            return None, []
        operations = geometry.plan(header.height, header.width, run)
        return ReducedJpeg(cell, header, self.feature.mode or header.mode, operations), operations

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
