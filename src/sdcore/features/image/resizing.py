"""The one resizer, for builds, steps and video. It resizes as torchvision does.

Antialiasing is done by cykooz.resizer, a SIMD form of Pillow's filters, or by Pillow itself on ARM Linux,
for which that has no wheel. The rest is done by OpenCV. All three release the GIL.
"""

import threading
from collections.abc import Callable
from functools import cache
from importlib.util import find_spec
from typing import Any

import numpy as np

from sdcore.errors import UsageError
from sdcore.extras import opencv
from sdcore.features.image.decoding import MAX_PIXELS, pillow

_FILTERS = {"bilinear": "bilinear", "bicubic": "catmull_rom", "box": "box", "lanczos": "lanczos3"}
INTERPOLATIONS = ("nearest", "nearest-exact", *_FILTERS)
_SAMPLES = {np.dtype(np.uint8): "U8", np.dtype(np.uint16): "U16", np.dtype(np.float32): "F32"}
_MAX_CHANNELS = 4
_HAS_SIMD = find_spec("cykooz_resizer") is not None
# Pillow would weigh the colours of "RGBA" by their alpha.
_PILLOW_MODES = {1: "L", 3: "RGB", 4: "CMYK"}
Shrink = Callable[[np.ndarray, tuple[int, ...]], np.ndarray]
# A resizer keeps scratch memory, so each thread has its own.
_local = threading.local()

# Left, top, width and height, in fractions of pixels.
Box = tuple[float, float, float, float]


def filters(interpolation: str, antialias: bool) -> bool:
    """Whether shrinking averages over all the source pixels, and does not just sample some."""
    return interpolation in ("box", "lanczos") or (antialias and interpolation in _FILTERS)


def resize(
    pixels: np.ndarray,
    size: tuple[int, int],
    interpolation: str = "bilinear",
    antialias: bool = True,
    out: np.ndarray | None = None,
    box: Box | None = None,
    portable: bool = False,
) -> np.ndarray:
    """H x W x C pixels at `size`, (height, width). `out` must be contiguous; `box` needs `filters`.

    With `portable`, shrunk uint8 pixels are the very same on every platform.
    """
    height, width = size
    if height * width > MAX_PIXELS:
        raise UsageError(f"{width} x {height} is over {MAX_PIXELS:,} pixels", "give a smaller size")
    channels = pixels.shape[2]
    if out is None:
        out = np.empty((height, width, channels), pixels.dtype)
    if interpolation not in _FILTERS:
        offset = 0.5 if interpolation == "nearest-exact" else 0
        rows, columns = (_nearest(old, new, offset) for old, new in zip(pixels.shape, size, strict=False))
        out[:] = pixels.take(rows, 0).take(columns, 1)
    elif pixels.dtype not in _SAMPLES:
        floats = resize(pixels.astype(np.float32), size, interpolation, antialias, box=box)
        out[:] = floats if pixels.dtype.kind == "f" else _rounded(floats, pixels.dtype)
    elif channels > _MAX_CHANNELS:
        for first in range(0, channels, _MAX_CHANNELS):
            some = np.s_[..., first : first + _MAX_CHANNELS]
            out[some] = resize(pixels[some], size, interpolation, antialias, None, box, portable)
    else:
        # Where nothing shrinks, antialiased and plain bilinear are the same filter.
        grows = interpolation == "bilinear" and height >= pixels.shape[0] and width >= pixels.shape[1]
        if box or (filters(interpolation, antialias) and not grows):
            (_convolve if _HAS_SIMD and not portable else _convolve_by_pillow)(
                pixels, out, interpolation, box
            )
        else:
            cv2 = opencv()
            method = cv2.INTER_LINEAR if interpolation == "bilinear" else cv2.INTER_CUBIC
            cv2.resize(pixels, (width, height), out, interpolation=method)
    return out


def shrunk_size(size: tuple[int, ...], shorter_side: int | None) -> tuple[int, ...]:
    """`size` with its first two sides scaled down, and never up, so that the shorter is `shorter_side`."""
    shorter = min(size[:2])
    if shorter_side is None or shorter <= shorter_side:
        return size
    return (*(round(side * shorter_side / shorter) for side in size[:2]), *size[2:])


def shrunk(pixels: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
    """H x W [x C] pixels as `--resize` stores them. A repair on another machine must give the same bytes."""
    if pixels.shape[:2] == size[:2]:
        return pixels
    return resize(np.atleast_3d(pixels), (size[0], size[1]), portable=True).reshape(
        *size[:2], *pixels.shape[2:]
    )


def _nearest(old: int, new: int, offset: float) -> np.ndarray:
    return np.minimum(((np.arange(new) + offset) * old / new).astype(np.intp), old - 1)


def _rounded(floats: np.ndarray, dtype: np.dtype) -> np.ndarray:
    low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return np.rint(floats).clip(low, high)


def _convolve_by_pillow(pixels: np.ndarray, out: np.ndarray, interpolation: str, box: Box | None) -> None:
    corners = box and (box[0], box[1], box[0] + box[2], box[1] + box[3])
    how = (out.shape[1], out.shape[0]), pillow().Resampling[interpolation.upper()], corners
    if pixels.dtype == np.uint8 and (mode := _PILLOW_MODES.get(pixels.shape[2])):
        picture = pillow().frombytes(mode, (pixels.shape[1], pixels.shape[0]), pixels.tobytes())
        out.data.cast("B")[:] = picture.resize(*how).tobytes()
        return
    for channel in range(pixels.shape[2]):
        plane = pillow().fromarray(pixels[..., channel])
        out[..., channel] = np.asarray(plane.resize(*how))


@cache
def _options(interpolation: str) -> Any:
    from cykooz_resizer import FilterType, ResizeAlg, ResizeOptions

    return ResizeOptions(ResizeAlg.convolution(FilterType[_FILTERS[interpolation]]), use_alpha=False)


@cache
def _pixel_type(dtype: np.dtype, channels: int) -> Any:
    from cykooz_resizer import PixelType

    return PixelType[_SAMPLES[dtype] + (f"x{channels}" if channels > 1 else "")]


def _convolve(pixels: np.ndarray, out: np.ndarray, interpolation: str, box: Box | None) -> None:
    import cykooz_resizer as library

    options = _options(interpolation)
    if box:
        options = options.copy()
        options.crop_box = library.CropBox(*box)
    kind = _pixel_type(pixels.dtype, pixels.shape[2])
    source = library.ImageData(pixels.shape[1], pixels.shape[0], kind, pixels.tobytes())
    if getattr(_local, "made_for", None) != (out.shape, kind):
        _local.resizer, _local.target = library.Resizer(), library.ImageData(out.shape[1], out.shape[0], kind)
        _local.made_for = out.shape, kind
    _local.resizer.resize(source, _local.target, options)
    # Through memoryviews, because NumPy would give up the GIL for this short copy and then wait for it.
    out.data.cast("B")[:] = _local.target.get_buffer()
