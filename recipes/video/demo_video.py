"""Generated clips of a ball that rolls one of four ways: video to try out with nothing to download."""

import io
from pathlib import Path

import numpy as np

from sdcore.features import ClassLabel, Video
from sdcore.features.video.values import VideoFile
from sdcore.recipes.base import BaseDatasetBuilder, Examples, Split
from sdcore.schema import DatasetInfo, DatasetSource, Features

_DIRECTIONS = {"down": (1, 0), "left": (0, -1), "right": (0, 1), "up": (-1, 0)}
# As in real collections, the widths differ and one is odd.
_HEIGHT, _WIDTHS = 96, (171, 128, 144)


class DemoVideo(BaseDatasetBuilder):
    NAME = "demo-video"
    SOURCE = DatasetSource(title="Rolling balls (generated)")
    SPLITS = {"train": Split(24), "test": Split(8)}

    def _info(self) -> DatasetInfo:
        features = Features(video=Video(storage="bytes"), label=ClassLabel(list(_DIRECTIONS)))
        return DatasetInfo(features, supervised_keys=("video", "label"))

    def _generate_examples(self, data_path: Path, split: str) -> Examples:
        for number in range(self.SPLITS[split].rows or 0):
            label, name = list(_DIRECTIONS)[number % len(_DIRECTIONS)], f"{split}-{number:02}.webm"
            rng = np.random.default_rng([list(self.SPLITS).index(split), number])
            frames = _rolling_ball(rng, _WIDTHS[number % len(_WIDTHS)], _DIRECTIONS[label])
            yield name, {"video": VideoFile(_webm(frames), ".webm", name), "label": label}


def _rolling_ball(rng: np.random.Generator, width: int, direction: tuple[int, int]) -> np.ndarray:
    size = np.array([_HEIGHT, width])
    down, across = np.ogrid[:_HEIGHT, :width]
    backdrop = rng.uniform(20, 90, 3) + (down / 3 + across / 4)[..., None]
    frames = np.repeat(backdrop.astype(np.uint8)[None], rng.integers(24, 49), axis=0)
    colour, radius = rng.integers(170, 256, 3), rng.uniform(8, 14)
    for frame, progress in zip(frames, np.linspace(-0.35, 0.35, len(frames)), strict=True):
        y, x = size * (0.5 + progress * np.array(direction))
        frame[(down - y) ** 2 + (across - x) ** 2 < radius**2] = colour
    return frames


def _webm(frames: np.ndarray) -> bytes:
    import av

    file = io.BytesIO()
    with av.open(file, "w", "webm", container_options={"fflags": "bitexact"}) as container:
        stream = container.add_stream(
            "libvpx-vp9", 12, {"crf": "30", "deadline": "realtime", "cpu-used": "8"}
        )
        assert isinstance(stream, av.VideoStream)
        encoder = stream.codec_context
        encoder.height, encoder.width = frames.shape[1:3]
        encoder.pix_fmt, encoder.thread_count = "yuv420p", 1
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame)))
        container.mux(stream.encode(None))
    return file.getvalue()
