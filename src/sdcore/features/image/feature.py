"""Columns with a picture in each row."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from sdcore.errors import BadInput, CacheDamaged, RecipeError
from sdcore.features.array import Array
from sdcore.features.base import Column, Feature, Reading, Staging, torch_module
from sdcore.features.image.decoding import CHANNELS, decode_image, decode_images, pillow, to_picture
from sdcore.features.image.encoding import image_file, image_pixels, png
from sdcore.features.image.resizing import shrunk, shrunk_size
from sdcore.options import StoreOptions

if TYPE_CHECKING:
    import PIL.Image

_MODE_OF_CHANNELS = {channels: mode for mode, channels in CHANNELS.items()} | {(1,): "L"}


@dataclass(frozen=True)
class Image(Feature):
    """With `shape`, (H, W) or (H, W, C), a uint8 tensor; without, the image file's own bytes.

    A value is a file's bytes or path, a PIL image or an array. `mode` ("L", "RGB" or "RGBA") converts on
    reading. `resize` shrinks larger pictures to that shorter side before they are stored.
    """

    kind = "Image"
    shrink = staticmethod(shrunk)
    shape: tuple[int, ...] | None = None
    mode: str | None = None
    resize: int | None = None

    def __post_init__(self) -> None:
        if self.mode is not None and self.mode not in CHANNELS:
            raise RecipeError(f"an Image cannot have the mode {self.mode!r}", f"use {', '.join(CHANNELS)}")
        if self.resize is not None and self.resize < 1:
            raise RecipeError(f"an Image cannot be resized to {self.resize}", "give 1 or more pixels")
        if self.shape is not None:
            shape = tuple(int(side) for side in self.shape)
            if len(shape) not in (2, 3) or min(shape) < 1:
                raise RecipeError(f"{shape} is not the shape of an image", "give (H, W) or (H, W, C)")
            if self.mode and shape[2:] not in _MODE_OF_CHANNELS:
                raise RecipeError(f"an image with {shape[2]} channels cannot be read as {self.mode}")
            object.__setattr__(self, "shape", shrunk_size(shape, self.resize))

    @cached_property
    def _tensor(self) -> Array | None:
        return Array(self.shape) if self.shape else None

    @property
    def rows_per_part(self) -> int:
        if self.shape is None:
            return 256
        return 4096 if self.resize else super().rows_per_part

    @property
    def is_resizable(self) -> bool:
        return True

    def axes(self, format: str | None) -> str:
        return "CHW" if format == "torch" else "HWC"

    def arrow_type(self) -> pa.DataType:
        return self._tensor.arrow_type() if self._tensor else pa.large_binary()

    # Building

    def configured(self, options: StoreOptions) -> Image:
        if options.resize is None:
            return self
        return dataclasses.replace(self, resize=min(options.resize, self.resize or options.resize))

    def encode(self, value: Any, staging: Staging) -> Any:
        if self._tensor is None:
            return image_file(value, self.resize, self.shrink)
        shape = self._tensor.shape
        pixels = image_pixels(value, _MODE_OF_CHANNELS.get(shape[2:]))
        if pixels.ndim == 2 and shape[2:] == (1,):
            pixels = pixels[..., None]
        if self.resize and pixels.ndim == len(shape) and self._shrinks_to_shape(pixels.shape):
            pixels = self.shrink(pixels, shape)
        return self._tensor.encode(pixels, staging)

    def _shrinks_to_shape(self, given: tuple[int, ...]) -> bool:
        # A shape that was scaled twice was also rounded twice, so its longer side may be off by one.
        scaled = shrunk_size(given, self.resize)
        return scaled != given and bool(np.abs(np.subtract(scaled, self.shape or ())).max() <= 1)

    def to_arrow(self, cells: list[Any]) -> pa.Array:
        if self._tensor:
            return self._tensor.to_arrow(cells)
        # One copy; `pa.array` makes several as its buffer grows.
        offsets = np.cumsum([0, *map(len, cells)], dtype=np.int64)
        buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(cells))]
        return pa.Array.from_buffers(pa.large_binary(), len(cells), buffers)

    def encode_column(self, values: Any, staging: Staging) -> pa.Array:
        if self._tensor and isinstance(values, np.ndarray) and values.shape[1:] == self.shape:
            return self._tensor.encode_column(values, staging)
        return super().encode_column(values, staging)

    def to_value(self, cell: Any, reading: Reading) -> Any:
        return cell if self.shape else bytes(cell)

    def after_steps(self, value: Any, unchanged: bool, size_is_fixed: bool) -> Feature | None:
        """A tensor if every row is sure to have this shape; else a file for each row."""
        if not isinstance(value, np.ndarray) or value.dtype != np.uint8 or value.ndim not in (2, 3):
            return None
        if value.ndim == 3 and value.shape[2] > 4:
            return None
        fits_mode = CHANNELS.get(self.mode or "") in (None, value.shape[2:])
        if value.shape == self.shape and fits_mode:
            return self
        if self.shape or (size_is_fixed and self.mode):
            return Image(value.shape)
        return self if fits_mode else Image()

    # Reading

    def decode(self, cell: Any, reading: Reading) -> Any:
        if not reading.decode:
            return self._file(cell)
        pixels = self._pixels(cell, reading)
        if reading.format == "torch":
            return _to_torch(pixels[None])[0]
        return pixels if reading.format == "numpy" else to_picture(pixels)

    def decode_rows(self, column: Column, reading: Reading) -> Iterable[Any]:
        if self.shape is None or not reading.decode or reading.format is None:
            return super().decode_rows(column, reading)
        batch = self.decode_batch(column, reading)
        return batch.unbind() if reading.format == "torch" else list(batch)

    def decode_batch(self, column: Column, reading: Reading) -> Any:
        if not reading.decode:
            return [self._file(cell) for cell in column]
        batch: Any = column
        if self.shape is None:
            try:
                batch = decode_images(list(column), self.mode)
            except BadInput as error:
                raise _damaged(error, reading) from error
        elif self._converts:
            converted = [self._pixels(cell, reading) for cell in column]
            batch = np.array(converted, np.uint8).reshape(-1, *self.shape[:2], *CHANNELS[str(self.mode)])
        if reading.format != "torch":
            return batch
        return [_to_torch(one[None])[0] for one in batch] if isinstance(batch, list) else _to_torch(batch)

    def thumbnail(self, cell: Any, reading: Reading, height: int) -> PIL.Image.Image | None:
        pixels = cell if self.shape else decode_image(cell, None, height)
        picture = to_picture(pixels)
        if isinstance(picture, np.ndarray):
            picture = to_picture(pixels[..., 0])
        width = min(max(round(picture.width * height / picture.height), 1), 4 * height)
        filters = pillow().Resampling
        resample = filters.NEAREST if picture.height < height else filters.BICUBIC
        picture = picture.resize((width, height), resample).convert("RGBA")
        sheet: PIL.Image.Image = pillow().new("RGB", picture.size, "white")
        sheet.paste(picture, mask=picture)
        return sheet

    @property
    def _converts(self) -> bool:
        """Whether `mode` differs from the channels of the stored tensor."""
        return bool(self.shape and self.mode and self.shape[2:] != CHANNELS[self.mode])

    def _pixels(self, cell: Any, reading: Reading) -> np.ndarray:
        if self.shape:
            return np.array(to_picture(cell).convert(self.mode)) if self._converts else cell
        try:
            return decode_image(cell, self.mode)
        except BadInput as error:
            raise _damaged(error, reading) from error

    def _file(self, cell: Any) -> bytes:
        """Code that turns decoding off expects an image file, so a tensor is wrapped in one."""
        return png(cell) if self.shape else bytes(cell)


def _damaged(error: BadInput, reading: Reading) -> CacheDamaged:
    return CacheDamaged(f"an image in {reading.folder} does not decode: {error.message}", "run sd verify")


def _to_torch(batch: np.ndarray) -> Any:
    """N x H x W [x C] uint8 as N x C x H x W float32 in [0, 1]."""
    planes = batch[:, None] if batch.ndim == 3 else batch.transpose(0, 3, 1, 2)
    scaled = planes.astype(np.float32, order="C")
    scaled /= 255
    return torch_module().from_numpy(scaled)
