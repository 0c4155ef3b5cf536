"""Reads `lance-video-frames`, with a row for each window of frames."""

import dataclasses
import threading
import warnings
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from sdcore.draws import Draws
from sdcore.features.base import Column, Feature
from sdcore.features.scalar import Value
from sdcore.features.video.codecs import FRAME_CODECS, FrameCodec
from sdcore.features.video.scale_and_crop import ScaleAndCrop
from sdcore.layouts.arrow.read import ArrowBackend, arrow_rows
from sdcore.layouts.backend import Backend, Far
from sdcore.layouts.cells import as_ndarray
from sdcore.layouts.frames.table import CLIP_INDEX, FrameTable, StoredFrames
from sdcore.layouts.frames.window_features import PerFrame, Window
from sdcore.layouts.frames.windows import WindowIndex, WindowOptions
from sdcore.schema import Features
from sdcore.store.build import Build

_per_thread = threading.local()


class ShortClipsWarning(UserWarning):
    """Some clips have too few frames for a window, so no row comes from them."""


class ClipsBackend(ArrowBackend):
    """A row for each video. Its cell gains `frames`, which reads the encoded pictures on request."""

    def __init__(self, build: Build) -> None:
        super().__init__(build)
        self._column = self.features.frames_column()

    def row(self, index: int, columns: Sequence[str]) -> dict[str, Any]:
        cells = super().row(index, columns)
        if clip := cells.get(self._column):
            clip["frames"] = StoredFrames.of(clip, self.build.folder)
        return cells


class FramesBackend(Backend):
    def __init__(self, build: Build, *, _announce: bool = True, **window_options: Any) -> None:
        self.build = build
        self.options = WindowOptions.parse(window_options)
        self._videos, self._frames = arrow_rows(build), FrameTable(build)
        self._column = self._videos.features.frames_column()
        self._index = WindowIndex(self._frame_counts(), self.options)
        self._draws = Draws()
        # A shard whose clips are all too short has no windows, and drops out.
        self.shard_starts = np.array(
            sorted(set(self._index.window_starts[self._videos.shard_starts].tolist()))
        )
        self.num_clips, self.num_short_clips = len(self._videos), self._index.short_clips
        self._lay_out_columns()
        if self.num_short_clips and _announce:
            warnings.warn(
                f"{build.manifest.address} {build.manifest.split}: {self.num_short_clips:,} of "
                f"{self.num_clips:,} clips have fewer than {self.options.frames_needed} frames, "
                "and give no window",
                ShortClipsWarning,
                # The line that called `load`.
                stacklevel=4,
            )

    def _frame_counts(self) -> np.ndarray:
        for file in self.build.manifest.files_of("index"):
            if file.path == CLIP_INDEX:
                index = pa.ipc.open_file(self.build.checked(file, hashed=True).read_bytes())
                counts = as_ndarray(index.get_batch(0)["num_frames"])
                if len(counts) == len(self._videos) and counts.sum() == self._frames.part_starts[-1]:
                    return counts
        raise self.build.damage(CLIP_INDEX, "does not list the videos and frames of its manifest")

    def _lay_out_columns(self) -> None:
        stored, length = self._videos.features, self.options.window_length
        video = stored[self._column].settings()
        self._codec_name = video["codec"]
        own: dict[str, Feature] = {
            "start_frame": Value("int64"),
            "frame_indices": PerFrame((length,), "int64"),
            "timestamps": PerFrame((length,), "float64"),
            "video_idx": Value("int64"),
            "sample_idx": Value("int64"),
        }
        # The stored name of each of the video's other columns. One named like a window's gets a prefix.
        self._stored_as = {f"clip_{n}" if n in own else n: n for n in stored if n != self._column}
        if "filename" not in stored:
            own["filename"] = Value("string")
        others = {name: stored[stored_name] for name, stored_name in self._stored_as.items()}
        self.features = Features({self._column: Window(**video), **own, **others})

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(FramesBackend, _announce=False, **dataclasses.asdict(self.options)), (self.build,)

    @property
    def identity(self) -> str:
        return f"{super().identity} {self.options}"

    def drawing(self, draws: Draws) -> "FramesBackend":
        if self.options.crop != "random" or draws == self._draws:
            return self
        moved = object.__new__(FramesBackend)
        vars(moved).update(vars(self), _draws=draws)
        return moved

    def far_files(self, index: int, columns: Sequence[str]) -> list[Far]:
        shard = self.shard_starts.searchsorted(index, "right") - 1
        videos, frames = self._index.locate(self.shard_starts[shard : shard + 2] - [0, 1])
        rows = self._index.frame_starts[videos, None] + frames
        files = self._frames.handle.files_between(rows[0, 0], rows[1, -1]) if self._column in columns else []
        return self._videos.far_files(videos[0], columns) + [(b, f) for b in self.streamed for f in files]

    def rows_within(self, size: int, columns: Sequence[str]) -> int:
        # Windows are decoded as they are taken, and the manifest does not tell how large that makes them.
        return 1 if self._column in columns else super().rows_within(size, columns)

    def take(self, indices: np.ndarray, columns: Sequence[str]) -> dict[str, Column]:
        videos, frame_indices = self._index.locate(indices)
        others = {name: self._stored_as[name] for name in columns if name in self._stored_as}
        needs_clips = {self._column, "timestamps", "filename"} & (set(columns) - others.keys())
        stored = self._videos.take(videos, [self._column] * bool(needs_clips) + list(others.values()))
        clips = list(stored.get(self._column, ()))
        taken: dict[str, Column] = {
            "start_frame": frame_indices[:, 0].copy(),
            "frame_indices": frame_indices,
            "video_idx": videos.astype(np.int64),
            "sample_idx": indices.astype(np.int64),
            "filename": [clip["filename"] for clip in clips],
            **{name: stored[stored_name] for name, stored_name in others.items()},
        }
        if "timestamps" in columns:
            taken["timestamps"] = np.stack(
                [
                    np.frombuffer(clip["pts"], "<i8")[frames] * clip["time_base"]
                    for clip, frames in zip(clips, frame_indices, strict=True)
                ]
            )
        if self._column in columns:
            rows = self._index.frame_starts[videos, None] + frame_indices
            taken[self._column] = self._windows(rows, clips, indices.tolist())
        return {name: taken[name] for name in columns}

    def _windows(self, rows: np.ndarray, clips: list[dict[str, Any]], indices: list[int]) -> Column:
        """Decode the frames at `rows` of the frame table, into one array if the windows are of one size."""
        import av

        sizes = [(clip["height"], clip["width"]) for clip in clips]
        cuts = [self._cut(size, indices[nth], nth) for nth, size in enumerate(sizes)]
        shapes = [(rows.shape[1], *cut.size, 3) for cut in cuts]
        windows: Column
        if len(set(shapes)) == 1:
            windows = np.empty((len(shapes), *shapes[0]), np.uint8)
        else:
            windows = [np.empty(shape, np.uint8) for shape in shapes]
        unique = np.unique(rows)
        encoded = dict(zip(unique.tolist(), self._frames.take(unique), strict=True))
        codec = _codec(self._codec_name)
        # Neighbouring windows share most of their frames.
        decoded: dict[tuple[int, ScaleAndCrop], np.ndarray] = {}
        try:
            for window, window_rows, size, cut in zip(windows, rows.tolist(), sizes, cuts, strict=True):
                for out, row in zip(window, window_rows, strict=True):
                    if (earlier := decoded.setdefault((row, cut), out)) is not out:
                        out[...] = earlier
                    elif cut.size == cut.scaled == size:
                        codec.decode_into(encoded[row], out)
                    else:
                        out[...] = cut.apply(codec.decode(encoded[row], size))
        except (ValueError, av.FFmpegError) as error:
            raise self._frames.handle.failure(row, error) from error
        return windows

    def _cut(self, size: tuple[int, int], index: int, nth: int) -> ScaleAndCrop:
        options = self.options
        rng = self._draws.of_clip(options.seed, index, index, nth) if options.crop == "random" else None
        return ScaleAndCrop.plan(*size, options.resize, options.crop, rng)


def _codec(name: str) -> FrameCodec:
    """This thread's decoder: making one costs as much as decoding a frame."""
    codecs: dict[str, FrameCodec] = vars(_per_thread)
    if name not in codecs:
        codecs[name] = FRAME_CODECS[name]()
    return codecs[name]


ROWS, VIEW = ClipsBackend, FramesBackend
