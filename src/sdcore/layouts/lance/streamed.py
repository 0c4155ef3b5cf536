"""Reads Lance's data files through a scratch folder, one at a time. The dataset around them is not needed."""

import threading
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from sdcore.layouts.backend import by_run
from sdcore.layouts.lance.handle import READ_ERRORS, LanceFiles, Paths, import_lance, quoted
from sdcore.store.scratch.build import StreamedBuild

# Each reader keeps a descriptor.
_MOST_READERS = 128


class StreamedHandle(LanceFiles):
    """Stands for `LanceHandle`."""

    _build: StreamedBuild

    def take(self, indices: np.ndarray, paths: Paths) -> list[pa.ChunkedArray]:
        ascending, places = np.unique(indices, return_inverse=True)
        opener, tables = partial(_Reader, sorted(set(map(quoted, paths)))), []
        for number, _, own in by_run(self._starts, ascending):
            file = self._files[number]
            try:
                with self._build.opened(file, len(own), opener, tuple(paths), _MOST_READERS) as reader:
                    tables.append(reader.take(own))
            except READ_ERRORS as error:
                raise self._build.failure(file, error) from error
        table = pa.concat_tables(tables)
        if not np.array_equal(ascending, indices):
            table = table.take(places)
        return [_at(table[path[0]], path[1:]) for path in paths]


def _at(column: pa.ChunkedArray, field: tuple[str, ...]) -> pa.ChunkedArray:
    return pa.chunked_array([chunk.field(*field) for chunk in column.chunks]) if field else column


class _Reader:
    def __init__(self, columns: list[str], copy: Path) -> None:
        self._file = import_lance().file.LanceFileReader(str(copy), columns=columns)
        # Lance refuses a second thread.
        self._turn = threading.Lock()

    def take(self, ascending: np.ndarray) -> pa.Table:
        with self._turn:
            return self._file.take_rows(ascending.tolist()).to_table()
