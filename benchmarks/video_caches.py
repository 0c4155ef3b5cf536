"""The caches that the video benchmark reads."""

import shutil
from pathlib import Path

import numpy as np

import sdcore
from benchmarks.harness import KEPT
from sdcore.features.video.scan import timing_fields

LARGE_CLIPS = 220_847


def prepare(root: Path, name: str, paths: list[Path]) -> None:
    class Clips(sdcore.BaseDatasetBuilder):
        def _info(self):
            return sdcore.DatasetInfo({"video": sdcore.Video(), "label": sdcore.ClassLabel(num_classes=174)})

        def _generate_examples(self, data_path, split):
            for number, path in enumerate(paths):
                yield number, {"video": path, "label": number % 174}

    sdcore.prepare(Clips, name=name, workers=1, cache_dir=root)


def stored_bytes(root: Path, address: str) -> int:
    return sum(cache.bytes for cache in sdcore.inspect(address, cache_dir=root).caches)


class _OnePixel(sdcore.Video):
    """Takes a frame count, and stores that many frames of one pixel. Opening never looks at a frame."""

    def encode(self, value, staging):
        first = [staging.add_frame(b"abc") for _ in range(value)][0]  # noqa: RUF015
        place = {"part": staging.part, "first_frame": first, "width": 1, "height": 1}
        return {
            **place,
            **timing_fields(np.arange(value), 1 / 12, 12.0),
            "filename": "",
            "checksum": "0" * 64,
        }


class _Large(sdcore.BaseDatasetBuilder):
    def _info(self):
        return sdcore.DatasetInfo({"video": _OnePixel(), "label": sdcore.ClassLabel(num_classes=174)})

    def _generate_examples(self, data_path, split):
        for number, count in enumerate(np.random.default_rng(0).integers(20, 72, LARGE_CLIPS).tolist()):
            yield number, {"video": count, "label": number % 174}


def large_root() -> Path:
    """A root with `large@frames`, which the real engine cuts into as many parts and files as SSv2."""
    root = KEPT / "video-large"
    try:
        sdcore.load("large@frames", "train", cache_dir=root)
    except sdcore.SdError:
        shutil.rmtree(root, ignore_errors=True)
        sdcore.prepare(_Large, name="large", video="frames", workers=1, cache_dir=root)
    return root
