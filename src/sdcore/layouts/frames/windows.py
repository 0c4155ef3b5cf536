"""The windows of a frames cache: what a job asks for, and where each lies."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from sdcore.arguments import whole
from sdcore.errors import UsageError
from sdcore.features.video.scale_and_crop import Resize, checked_resize


@dataclass(frozen=True)
class WindowOptions:
    """A window has `window_length` frames, `frame_skip + 1` apart; windows start `hop_size` apart.

    `resize`, `crop` and `seed` mean what they do in `VideoDecodeConfig`.
    """

    window_length: int = 1
    frame_skip: int = 0
    hop_size: int = 1
    min_video_frames: int | None = None
    resize: Resize = None
    crop: str = "none"
    seed: int | None = None

    def __post_init__(self) -> None:
        least = {"window_length": 1, "frame_skip": 0, "hop_size": 1}
        least |= {name: 0 for name in ("min_video_frames", "seed") if getattr(self, name) is not None}
        for name, bound in least.items():
            object.__setattr__(self, name, whole(name, getattr(self, name), bound))
        object.__setattr__(self, "resize", checked_resize(self.resize, self.crop))

    @classmethod
    def parse(cls, options: dict[str, Any]) -> "WindowOptions":
        known = [field.name for field in fields(cls)]
        # stable-datasets' `batch_readahead` tunes a scan that is never made here.
        if unknown := sorted(options.keys() - {*known, "batch_readahead"}):
            raise UsageError(f"windows take no option {', '.join(unknown)}", f"use {', '.join(known)}")
        return cls(**{name: value for name, value in options.items() if name in known})

    @property
    def span(self) -> int:
        return (self.window_length - 1) * (self.frame_skip + 1) + 1

    @property
    def frames_needed(self) -> int:
        return max(self.span, self.min_video_frames or 0)


class WindowIndex:
    """Finds a window by bisection, so that memory grows with the videos and not with the windows."""

    def __init__(self, frame_counts: np.ndarray, options: WindowOptions) -> None:
        self._options = options
        counts = frame_counts.astype(np.int64)
        long_enough = counts >= options.frames_needed
        windows = np.where(long_enough, (counts - options.span) // options.hop_size + 1, 0)
        self.short_clips = len(counts) - int(long_enough.sum())
        # Each video's first frame and first window, then the totals.
        self.frame_starts = np.concatenate([[0], counts.cumsum()])
        self.window_starts = np.concatenate([[0], windows.cumsum()])

    def locate(self, windows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The video of each window, and its frames' indices within that video."""
        options = self._options
        videos = self.window_starts.searchsorted(windows, "right") - 1
        starts = (windows - self.window_starts[videos]) * options.hop_size
        return videos, starts[:, None] + np.arange(0, options.span, options.frame_skip + 1)
