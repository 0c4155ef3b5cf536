"""Which frames of a video a job wants, and in what form."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sdcore.arguments import choice, whole
from sdcore.errors import SdError, UsageError
from sdcore.features.video.ref import VideoRef
from sdcore.features.video.scale_and_crop import Resize, checked_resize

_CHOICES = {
    "sampling": ("uniform", "start", "center", "random"),
    "pad": ("error", "repeat_last", "loop"),
    "decoder": ("auto", "torchcodec", "av"),
    "output": ("torch", "numpy"),
    "layout": ("TCHW", "CTHW", "THWC"),
    "dtype": ("float32", "uint8"),
    "scale": ("zero_one", "none"),
}


class ClipTooShort(SdError, ValueError):
    """A video has fewer frames than a `VideoDecodeConfig` asks for."""


@dataclass(frozen=True)
class VideoDecodeConfig:
    """How `set_video_decode` turns a row's `VideoRef` into frames. docs/video.md explains each field."""

    num_frames: int
    column: str = "video"
    frame_stride: int = 1
    sampling: str = "uniform"
    pad: str = "error"
    seed: int | None = None
    decoder: str = "auto"
    output: str = "torch"
    layout: str = "TCHW"
    dtype: str = "float32"
    scale: str = "zero_one"
    resize: Resize = None
    crop: str = "none"
    decode_fn: Callable[..., Any] | None = None
    decode_fn_batched: Callable[..., Sequence[Any]] | None = None

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            choice(name, getattr(self, name), choices)
        for name in ("num_frames", "frame_stride"):
            object.__setattr__(self, name, whole(name, getattr(self, name), 1))
        if self.seed is not None:
            object.__setattr__(self, "seed", whole("seed", self.seed, 0))
        object.__setattr__(self, "resize", checked_resize(self.resize, self.crop))
        for name in ("decode_fn", "decode_fn_batched"):
            if (hook := getattr(self, name)) is not None and not callable(hook):
                raise UsageError(f"{name} is {hook!r}", "give a function or None")

    def frame_indices(self, ref: VideoRef, rng: np.random.Generator | None) -> np.ndarray:
        """The frames to show, in order. Only "random" sampling draws from `rng`."""
        total, stride = ref.num_frames, 1 if self.sampling == "uniform" else self.frame_stride
        span = (self.num_frames - 1) * stride + 1
        if total < span:
            if self.pad == "error":
                raise ClipTooShort(
                    f"the video {ref} has {total} frames, and the window spans {span}",
                    'set pad="repeat_last" or pad="loop", or filter out the short clips',
                )
            available = np.arange(0, total, stride)
            mode = "wrap" if self.pad == "loop" else "clip"
            return np.take(available, np.arange(self.num_frames), mode=mode)  # type: ignore[call-overload]
        if self.sampling == "uniform":
            return np.linspace(0, total - 1, self.num_frames).round().astype(np.int64)
        start = (total - span) // 2 if self.sampling == "center" else 0
        if self.sampling == "random" and rng is not None:
            start = int(rng.integers(total - span + 1))
        return np.arange(start, start + span, stride)
