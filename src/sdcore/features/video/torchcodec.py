"""Reads chosen frames with torchcodec, steered by the timestamps that `prepare` recorded."""

import json
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from sdcore.errors import MissingExtra
from sdcore.extras import require
from sdcore.features.video.ref import VideoRef


@cache
def load_problem() -> str | None:
    """Why torchcodec cannot be used, if so. It needs FFmpeg's libraries and a matching build of torch."""
    try:
        require("torchcodec.decoders", "torchcodec")
    except (ImportError, RuntimeError, OSError) as error:
        return str(error).strip().partition("\n")[0]
    return None


def need_torchcodec() -> None:
    if problem := load_problem():
        raise MissingExtra(
            f"torchcodec does not load: {problem}",
            'use decoder="auto" or "av", or install the torchcodec extra and FFmpeg\'s libraries',
        )


def read_frames(ref: VideoRef, indices: np.ndarray) -> np.ndarray | None:
    """T x H x W x 3 for rising `indices`, or None where torchcodec would not give these very frames.

    It shifts the frames of a file that starts before time zero, takes a mirror for a rotation, misplaces
    frames in containers without an index, and gets some colours wrong. So it is given only the
    videos marked as plain.
    """
    if not ref.cell["plain"]:
        return None
    content = ref.content()
    keyframes = ref.keyframes
    first = int(keyframes[keyframes.searchsorted(indices[0], "right") - 1])
    decoders: Any = require("torchcodec.decoders", "torchcodec")
    try:
        decoder = decoders.VideoDecoder(
            content.absolute() if isinstance(content, Path) else bytes(content),
            stream_index=ref.cell["stream_index"],
            dimension_order="NHWC",
            device="cpu",
            custom_frame_mappings=_mappings(ref, first, int(indices[-1]) + 1),
        )
        frames = decoder.get_frames_at((indices - first).tolist())
    except (RuntimeError, ValueError, IndexError):
        # The system's FFmpeg may lack the codec. If the file is damaged, PyAV says so next.
        return None
    ticks = (frames.pts_seconds.numpy() / ref.cell["time_base"]).round()
    same = np.array_equal(ticks, ref.pts[indices]) and frames.data.shape[1:3] == (ref.height, ref.width)
    return frames.data.numpy() if same else None


def _mappings(ref: VideoRef, start: int, stop: int) -> str:
    """The index of a stretch of frames. It spares torchcodec a scan of the file, or a guess by rate."""
    pts, keyframes = ref.pts[start : stop + 1].tolist(), set((ref.keyframes - start).tolist())
    ends = [*pts[1:], pts[-1] + 1]
    frames = [
        {"pts": pts[n], "duration": ends[n] - pts[n], "key_frame": int(n in keyframes)}
        for n in range(stop - start)
    ]
    return json.dumps({"frames": frames})
