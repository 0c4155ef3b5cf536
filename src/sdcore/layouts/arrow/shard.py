"""One memory-mapped Arrow file."""

from bisect import bisect_right
from itertools import accumulate
from pathlib import Path

import numpy as np
import pyarrow as pa

from sdcore.layouts.cells import CellReader, as_ndarray, cell_reader


class Shard:
    def __init__(self, path: Path) -> None:
        # The mapping outlives the descriptor, so any number of shards fits under a low limit on open files.
        with pa.memory_map(str(path)) as mapped:
            self.content = mapped.read_buffer()
        reader = pa.ipc.open_file(self.content)
        self.batches = [reader.get_batch(number) for number in range(reader.num_record_batches)]
        for batch in self.batches:
            batch.validate()
        self.starts = list(accumulate((batch.num_rows for batch in self.batches), initial=0))
        self._readers: list[dict[str, CellReader] | None] = [None] * len(self.batches)
        self._gathers: dict[str, _Gather] = {}

    def locate(self, row: int) -> tuple[dict[str, CellReader], int]:
        """The cell readers of the record batch that holds a row, and the row's position there."""
        number = bisect_right(self.starts, row) - 1
        readers = self._readers[number]
        if readers is None:
            batch = self.batches[number]
            readers = self._readers[number] = {name: cell_reader(batch[name]) for name in batch.schema.names}
        return readers, row - self.starts[number]

    def gather(self, column: str, rows: np.ndarray) -> np.ndarray:
        """A new array with these rows of a column of small, fixed-size rows."""
        if column not in self._gathers:
            self._gathers[column] = _Gather(self, column)
        return self._gathers[column](rows)


class _Gather:
    """Takes rows from all of a file's record batches in one NumPy call.

    `windows[i]` is the row-sized run of bytes that starts at byte i of the file, so a gather by byte offset
    does not care where batches begin. That lets a writer keep its batches, and so its memory, small.
    """

    def __init__(self, shard: Shard, column: str) -> None:
        self.chunks = [as_ndarray(batch[column]) for batch in shard.batches]
        if self.chunks[0].dtype == np.bool_:
            self.chunks = [np.concatenate(self.chunks)]
        self.starts = np.array(shard.starts[:-1])
        self.row_bytes = self.chunks[0][:1].nbytes
        if len(self.chunks) > 1:
            count = shard.content.size - self.row_bytes + 1
            self.windows = np.ndarray(count, f"V{self.row_bytes}", shard.content, strides=(1,))
            offsets = np.array([chunk.ctypes.data - shard.content.address for chunk in self.chunks])
            self.shifts = offsets - self.starts * self.row_bytes

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        first = self.chunks[0]
        if len(self.chunks) == 1:
            return first.take(rows, axis=0)
        numbers = self.starts[1:].searchsorted(rows, "right")
        taken = self.windows[rows * self.row_bytes + self.shifts[numbers]]
        return taken.view(first.dtype).reshape(len(rows), *first.shape[1:])
