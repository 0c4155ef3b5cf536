"""Turns the `VideoRef` of each row into frames. It keeps no state, so threads and forks may share it."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from sdcore.draws import Draws
from sdcore.errors import UsageError
from sdcore.features.base import torch_module
from sdcore.features.video import torchcodec as video_torchcodec
from sdcore.features.video.decode_config import VideoDecodeConfig
from sdcore.features.video.ref import VideoRef
from sdcore.features.video.scale_and_crop import ScaleAndCrop
from sdcore.features.video.seeking import read_pictures
from sdcore.user_code import call

_AXES = {"THWC": (0, 1, 2, 3), "TCHW": (0, 3, 1, 2), "CTHW": (3, 0, 1, 2)}


def decode_videos(
    rows: list[dict[str, Any]],
    config: VideoDecodeConfig,
    draws: Draws,
    positions: Sequence[int],
    indices: Sequence[int],
    batched: bool,
) -> None:
    """Replace `row[config.column]` in each row. `positions` are in the view, and `indices` in the cache."""
    refs = [row[config.column] for row in rows]
    if refs and not isinstance(refs[0], VideoRef):
        raise UsageError(
            f"the column {config.column!r} does not hold video files",
            "name a Video column that is stored as bytes or paths; frames are read as windows",
        )
    if batched and config.decode_fn_batched:
        videos = list(call(config.decode_fn_batched, refs, config, rows=rows, sample_indices=list(positions)))
        if len(videos) != len(refs):
            raise UsageError(f"decode_fn_batched gave {len(videos)} results for {len(refs)} videos")
    elif config.decode_fn:
        videos = [
            call(config.decode_fn, ref, config, row=row, sample_index=position)
            for ref, row, position in zip(refs, rows, positions, strict=True)
        ]
    else:
        random = "random" in (config.sampling, config.crop)
        videos = [
            _decode(ref, config, draws.of_clip(config.seed, position, index, nth) if random else None)
            for nth, (ref, position, index) in enumerate(zip(refs, positions, indices, strict=True))
        ]
    for row, video in zip(rows, videos, strict=True):
        row[config.column] = video


def _decode(ref: VideoRef, config: VideoDecodeConfig, rng: np.random.Generator | None) -> Any:
    indices, order = np.unique(config.frame_indices(ref, rng), return_inverse=True)
    cut = ScaleAndCrop.plan(ref.height, ref.width, config.resize, config.crop, rng)
    pictures = _read(ref, indices, config.decoder)
    if isinstance(pictures, np.ndarray) and cut.size == cut.scaled == pictures.shape[1:3]:
        frames = pictures
    else:
        frames = np.empty((len(indices), *cut.size, 3), np.uint8)
        for out, picture in zip(frames, pictures, strict=True):
            out[...] = cut.apply(picture)
    if len(indices) < len(order):
        frames = frames[order]
    if config.dtype == "float32":
        frames = (
            np.divide(frames, 255, dtype=np.float32) if config.scale == "zero_one" else frames.astype("f4")
        )
    frames = frames.transpose(_AXES[config.layout])
    return torch_module().from_numpy(frames) if config.output == "torch" else frames


def _read(ref: VideoRef, indices: np.ndarray, decoder: str) -> Iterable[np.ndarray]:
    if decoder == "torchcodec":
        video_torchcodec.need_torchcodec()
    if decoder != "av" and not video_torchcodec.load_problem():
        frames = video_torchcodec.read_frames(ref, indices)
        if frames is not None:
            return frames
    return read_pictures(ref, indices.tolist())
