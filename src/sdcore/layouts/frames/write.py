"""Writes `lance-video-frames`: a Lance row for each frame, and Arrow files with a row for each video."""

import os
import tempfile
from array import array
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from sdcore.features.base import Feature
from sdcore.layouts.arrow.shard import Shard
from sdcore.layouts.arrow.write import ArrowWriter
from sdcore.layouts.frames.table import CLIP_INDEX, StoredFrames
from sdcore.layouts.lance.write import commit_fragments, write_fragments
from sdcore.schema import Features
from sdcore.store.build import Build
from sdcore.store.durable import replacing, seal
from sdcore.store.manifest import ListedFile, Part
from sdcore.store.root import SCRATCH

# Frames are read one by one and are compressed already, or are meant to be raw.
_PLAIN = {"lance-encoding:compression": "none", "lance-encoding:structural-encoding": "fullzip"}
FRAME_SCHEMA = pa.schema(
    [
        pa.field("frame_index", pa.int32(), nullable=False),
        pa.field("timestamp", pa.float64(), nullable=False),
        pa.field("bytes", pa.large_binary(), nullable=False, metadata=_PLAIN),
    ]
)
_BATCH_BYTES = 1 << 20


class FramesWriter(ArrowWriter):
    """Frames wait in a spool on disk, and only those of the rows that get written go on into Lance.

    So a clip that fails midway, or whose row fails in another column, leaves nothing behind.
    """

    encodes_twice_harmlessly = False

    def __init__(self, folder: Path, part: int, features: Features, shard_size: int) -> None:
        super().__init__(folder, part, features, shard_size)
        self._column = features.frames_column()
        self._spool = tempfile.TemporaryFile(dir=folder / SCRATCH)  # noqa: SIM115
        # Frame i of the spool lies between edges i and i + 1.
        self._edges = array("q", [0])
        # The first frame in the spool and the timestamps of each clip that is to be stored.
        self._clips: list[tuple[int, np.ndarray]] = []
        self._stored_frames = 0

    def add_frame(self, data: bytes | memoryview) -> int:
        self._edges.append(self._edges[-1] + self._spool.write(data))
        return len(self._edges) - 2

    def _adopt_cell(self, feature: Feature, cell: Any, source: Build) -> Any:
        numbers = [self.add_frame(data) for data in StoredFrames.of(cell, source.folder)]
        return cell | {"part": self.part, "first_frame": numbers[0]}

    def write(self, batch: pa.RecordBatch) -> None:
        cells = batch[self._column].to_pylist()
        for cell in cells:
            self._clips.append((cell["first_frame"], np.frombuffer(cell["pts"], "<i8") * cell["time_base"]))
            cell["first_frame"] = self._stored_frames
            self._stored_frames += cell["num_frames"]
        field = self.schema.field(self._column)
        super().write(
            batch.set_column(self.schema.names.index(field.name), field, pa.array(cells, field.type))
        )

    def flush(self) -> None:
        super().flush()
        with self._spool:
            self._spool.flush()
            if self._clips:
                write_fragments(
                    self, "frames", FRAME_SCHEMA, self._frame_batches(), max_bytes_per_file=self.shard_size
                )

    def _frame_batches(self) -> Iterator[pa.RecordBatch]:
        all_edges = np.array(self._edges)
        for first, timestamps in self._clips:
            edges, start = all_edges[first : first + len(timestamps) + 1], 0
            while start < len(timestamps):
                stop = min(int(edges.searchsorted(edges[start] + _BATCH_BYTES)), len(timestamps))
                offsets = edges[start : stop + 1] - edges[start]
                data = os.pread(self._spool.fileno(), offsets[-1], edges[start])
                buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data)]
                frames = pa.Array.from_buffers(pa.large_binary(), stop - start, buffers)
                indices = np.arange(start, stop, dtype=np.int32)
                yield pa.record_batch([indices, timestamps[start:stop], frames], schema=FRAME_SCHEMA)
                start = stop

    @classmethod
    def write_index(cls, folder: Path, features: Features, parts: list[Part]) -> list[ListedFile]:
        column, counts = features.frames_column(), array("i")
        for path in sorted(
            folder.glob("shard-*.arrow"), key=lambda p: [int(n) for n in p.stem.split("-")[1:]]
        ):
            for batch in Shard(path).batches:
                counts.extend(batch[column].field("num_frames").to_pylist())
        index = pa.record_batch({"num_frames": np.array(counts, np.int32)})
        with replacing(folder / CLIP_INDEX) as draft, pa.ipc.new_file(str(draft), index.schema) as file:
            file.write_batch(index)
        return [seal(folder, CLIP_INDEX, "index"), *commit_fragments(folder, FRAME_SCHEMA, parts)]


WRITER = FramesWriter
