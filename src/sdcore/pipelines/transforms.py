"""Steps that change types, sizes and coordinates."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from sdcore.features.base import torch_module
from sdcore.features.image_decoding import picture_pixels
from sdcore.pipelines import arguments
from sdcore.pipelines.arguments import Keys, Size
from sdcore.pipelines.arrays import is_tensor, like, namespace
from sdcore.pipelines.create import focal_and_centre
from sdcore.pipelines.geometry import Crop, Geometric, Operation, Pad, Scale, interpolation_name
from sdcore.pipelines.pictures import PictureStep, is_picture
from sdcore.pipelines.randomness import Run, current_run
from sdcore.pipelines.registry import PIPELINES
from sdcore.pipelines.sound import SoundStep, rate_key
from sdcore.pipelines.step import Results, Step


@PIPELINES.register_module()
class DeleteUseless(Step):
    """Drops those of `keys` that are present."""

    def __init__(self, keys: Keys, enable: bool = True) -> None:
        super().__init__(enable)
        self.keys = arguments.key_list(keys)

    def apply(self, results: Results) -> None:
        for key in self.keys:
            results.pop(key, None)


@PIPELINES.register_module()
class ToTensor(Step):
    """Arrays and numbers keep their shape and values. A PIL image becomes C x H x W float32 in [0, 1]."""

    def __init__(self, keys: Keys, enable: bool = True) -> None:
        super().__init__(enable)
        self.keys = arguments.key_list(keys)

    def apply(self, results: Results) -> None:
        self.convert(results, self.keys)

    def convert(self, results: Results, keys: Sequence[str]) -> None:
        torch = torch_module()
        for key in keys:
            value = self.get(results, key)
            if is_picture(value):
                planes = np.atleast_3d(picture_pixels(value, None)).transpose(2, 0, 1)
                value = planes.astype(np.float32, order="C") / 255
            elif isinstance(value, np.ndarray):
                # A later step may write to the tensor, which must not reach the cache or the scene.
                value = np.require(value, requirements=["C", "W"])
            try:
                results[key] = torch.as_tensor(value)
            except (TypeError, ValueError, RuntimeError) as error:
                problem = f"{key!r} is a {type(value).__name__}, which cannot be a tensor ({error})"
                raise self.refuse(problem, "leave it out of `keys`") from error


@PIPELINES.register_module()
class Resize(Geometric):
    """One number is the shorter side, with the longer one at most `max_size`; two are (height, width)."""

    def __init__(
        self,
        size: Size,
        interpolation: str = "bilinear",
        max_size: int | None = None,
        antialias: bool = True,
        *,
        keys: Keys | None = None,
        layout: str | None = None,
        enable: bool = True,
    ) -> None:
        super().__init__(keys, layout, enable)
        self.size = arguments.sides("size", size)
        self.output_size = (self.size[0], self.size[1]) if len(self.size) == 2 else None
        if max_size is not None and self.output_size:
            raise arguments.wrong("size", size, "one number for the shorter side, or drop max_size")
        self.max_size = None if max_size is None else arguments.whole("max_size", max_size, self.size[0])
        self.interpolation = interpolation_name(interpolation)
        self.antialias = arguments.flag("antialias", antialias)

    def plan(self, height: int, width: int, run: Run) -> list[Operation]:
        size = self.output_size
        if size is None:
            short = self.size[0]
            long = short * max(height, width) // min(height, width)
            if self.max_size and long > self.max_size:
                short, long = max(self.max_size * short // long, 1), self.max_size
            size = (short, long) if height <= width else (long, short)
        return [] if size == (height, width) else [Scale(*size, self.interpolation, self.antialias)]


@PIPELINES.register_module()
class CenterCrop(Geometric):
    """A picture that is too small is padded with zeros."""

    def __init__(
        self, size: Size, *, keys: Keys | None = None, layout: str | None = None, enable: bool = True
    ) -> None:
        super().__init__(keys, layout, enable)
        self.size = self.output_size = arguments.height_and_width("size", size)

    def plan(self, height: int, width: int, run: Run) -> list[Operation]:
        rows, columns = max(self.size[0] - height, 0), max(self.size[1] - width, 0)
        top, left = round(max(height - self.size[0], 0) / 2), round(max(width - self.size[1], 0) / 2)
        crop = Crop(top, left, *self.size)
        if rows or columns:
            return [Pad(columns // 2, rows // 2, (columns + 1) // 2, (rows + 1) // 2), crop]
        return [] if self.size == (height, width) else [crop]


@PIPELINES.register_module()
class Normalize(PictureStep):
    """(pixels - mean) / std for each channel, as float32. uint8 pixels are first scaled to [0, 1].

    `inplace` is accepted as torchvision has it; the input is never written to.
    """

    def __init__(
        self,
        mean: float | Sequence[float],
        std: float | Sequence[float],
        inplace: bool = False,
        *,
        keys: Keys | None = None,
        layout: str | None = None,
        enable: bool = True,
    ) -> None:
        super().__init__(keys, layout, enable)
        self.mean = [arguments.number("mean", value) for value in arguments.listed(mean)]
        self.std = [arguments.number("std", value, low=1e-30) for value in arguments.listed(std)]

    def apply(self, results: Results) -> None:
        for key in self.targets(results):
            array, layout = self.pixels(results, key)
            floats = array.astype(np.float32, order="C")
            if array.dtype == np.uint8:
                floats /= 255
            self.standardise(floats, layout)
            results[key] = like(results[key], floats)

    def standardise(self, floats: np.ndarray, layout: str) -> None:
        """Work in place on a contiguous array whose last axes are `layout`."""
        axis = layout.index("C") - len(layout) if "C" in layout else None
        channels = floats.shape[axis] if axis else 1
        if not {len(self.mean), len(self.std)} <= {1, channels}:
            raise self.refuse(
                f"it has {len(self.mean)} means and {len(self.std)} deviations for {channels} channels",
                "give one of each, or one for each channel",
            )
        mean, std = (np.resize(np.array(values, np.float32), channels) for values in (self.mean, self.std))
        if axis == -1:
            # Whole rows of pixels, because broadcasting over an innermost axis of three is slow.
            mean, std = np.tile(mean, floats.shape[-2]), np.tile(std, floats.shape[-2])
            floats = floats.reshape(-1, len(mean))
        elif axis:
            mean, std = (values.reshape(-1, *[1] * (-1 - axis)) for values in (mean, std))
        floats -= mean
        floats /= std


@PIPELINES.register_module()
class Resample(SoundStep):
    """To `sample_rate`, from the row's own rate. A series has none, so it needs `source_rate`."""

    def __init__(
        self,
        sample_rate: int,
        source_rate: int | None = None,
        *,
        keys: Keys | None = None,
        enable: bool = True,
    ) -> None:
        super().__init__(keys, enable)
        self.sample_rate = arguments.whole("sample_rate", sample_rate, high=10**7)
        self.source_rate = None if source_rate is None else arguments.whole("source_rate", source_rate)

    def apply(self, results: Results) -> None:
        import soxr

        for key in self.targets(results):
            samples, stated = self.samples(results, key), results.get(rate_key(key))
            rate = self.source_rate if stated is None else int(stated)
            if not rate:
                raise self.refuse(f"the dict has no key {rate_key(key)!r}", "give the step a source_rate")
            if rate != self.sample_rate:
                channels = samples.reshape(-1, samples.shape[-1]).astype(np.float32, copy=False)
                converted = np.stack([soxr.resample(one, rate, self.sample_rate) for one in channels])
                results[key] = like(results[key], converted.reshape(*samples.shape[:-1], converted.shape[1]))
            if stated is not None:
                new = self.sample_rate
                results[rate_key(key)] = stated.new_tensor(new) if is_tensor(stated) else new


@PIPELINES.register_module()
class CropOrPad(SoundStep):
    """To `length` samples, or `seconds`. `position` says which part is kept; zeros are added at the end."""

    def __init__(
        self,
        length: int | None = None,
        *,
        seconds: float | None = None,
        position: str = "start",
        keys: Keys | None = None,
        enable: bool = True,
    ) -> None:
        super().__init__(keys, enable)
        if (length is None) == (seconds is None):
            raise arguments.wrong("length", length, "either length, in samples, or seconds")
        self.length = None if length is None else arguments.whole("length", length)
        self.seconds = 0 if seconds is None else arguments.number("seconds", seconds, 1e-6, 86_400)
        self.position = arguments.choice("position", position, ("start", "center", "random"))
        self.random = self.position == "random"

    def apply(self, results: Results) -> None:
        share = current_run().random.random() if self.random else 0.0
        for key in self.targets(results):
            samples = self.samples(results, key)
            length = self.length or max(round(self.seconds * int(self.get(results, rate_key(key)))), 1)
            if length != samples.shape[-1]:
                spare = max(samples.shape[-1] - length, 0)
                start = spare // 2 if self.position == "center" else math.floor(share * (spare + 1))
                kept = samples[..., start : start + length]
                fitted = np.zeros((*samples.shape[:-1], length), samples.dtype)
                fitted[..., : kept.shape[-1]] = kept
                results[key] = like(results[key], fitted)


@PIPELINES.register_module()
class ToNDC(Step):
    """Rays in normalised device coordinates, where depths 0 to 1 reach from the plane z = -1 to infinity."""

    def __init__(self, enable: bool = True, H: Any = None, W: Any = None, K: Any = None) -> None:
        super().__init__(enable)
        self.from_scene(H=H, W=W, K=K)
        if self.enable:
            fx, fy, _, _ = focal_and_centre(K)
            self.scales = -2 * fx / arguments.whole("W", W), -2 * fy / arguments.whole("H", H)

    def apply(self, results: Results) -> None:
        origins, directions = self.get(results, "rays_o"), self.get(results, "rays_d")
        to_plane = -(1 + origins[..., 2]) / directions[..., 2]
        start = origins + to_plane[..., None] * directions
        depth, stack = start[..., 2], namespace(start).stack
        across = [scale * start[..., axis] / depth for axis, scale in enumerate(self.scales)]
        slopes = [
            scale * (directions[..., axis] / directions[..., 2] - start[..., axis] / depth)
            for axis, scale in enumerate(self.scales)
        ]
        results["rays_o"] = stack([*across, 1 + 2 / depth], -1)
        results["rays_d"] = stack([*slopes, -2 / depth], -1)


@PIPELINES.register_module()
class FlattenRays(Step):
    """For rendering a whole view: the rays as (H W) x 3, and their former shape as `src_shape`."""

    def apply(self, results: Results) -> None:
        directions = self.get(results, "rays_d")
        results["rays_o"] = self.get(results, "rays_o").reshape(-1, 3)
        results["rays_d"] = directions.reshape(-1, 3)
        results["src_shape"] = like(directions, np.array(tuple(directions.shape)))
