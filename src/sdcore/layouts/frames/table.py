"""The Lance table of a frames cache, which has a row for each frame."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from sdcore.layouts.cells import cell_reader
from sdcore.layouts.lance.read import open_handle
from sdcore.store.build import Build

# Each video's frame count, in row order: all that opening needs to count and find the windows.
CLIP_INDEX = "clips.ipc"
_TAKE_BYTES = 16 << 20


class FrameTable:
    def __init__(self, build: Build) -> None:
        self.build = build
        self.handle = open_handle(build, "frames")
        counts = np.zeros(len(build.manifest.parts) + 1, np.int64)
        for file in build.manifest.files_of("frames"):
            counts[(file.part or 0) + 1] += file.rows
        # The row of each part's first frame, then the number of rows.
        self.part_starts = counts.cumsum()

    def take(self, rows: np.ndarray) -> list[memoryview]:
        chunks = self.handle.take(rows, [("bytes",)])[0].chunks
        return [data for chunk in chunks for data in map(cell_reader(chunk), range(len(chunk)))]


@lru_cache(maxsize=4)
def _table_in(folder: Path) -> FrameTable:
    return FrameTable(Build(folder))


@dataclass(frozen=True)
class StoredFrames:
    """The encoded frames of one video, read a few at a time. It pickles as a path and numbers."""

    folder: Path
    part: int
    first_frame: int
    count: int
    pixels: int
    checksum: str

    @classmethod
    def of(cls, cell: dict[str, Any], folder: Path) -> "StoredFrames":
        pixels = cell["height"] * cell["width"]
        return cls(folder, cell["part"], cell["first_frame"], cell["num_frames"], pixels, cell["checksum"])

    def at(self, indices: np.ndarray) -> list[memoryview]:
        table = _table_in(self.folder)
        return table.take(table.part_starts[self.part] + self.first_frame + indices)

    def __iter__(self) -> Iterator[memoryview]:
        step, digest = max(_TAKE_BYTES // (3 * self.pixels), 1), hashlib.sha256()
        for start in range(0, self.count, step):
            for data in self.at(np.arange(start, min(start + step, self.count))):
                digest.update(data)
                yield data
        if digest.hexdigest() != self.checksum:
            raise _table_in(self.folder).build.damage("data", "holds frames that do not match their SHA-256")
