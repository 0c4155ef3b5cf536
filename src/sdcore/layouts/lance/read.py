"""Reads `lance-rows`."""

import os
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from sdcore.errors import SdError, library_error
from sdcore.features.base import Column
from sdcore.layouts.backend import DeferredField, RowsBackend, length_field
from sdcore.layouts.cells import (
    as_ndarray,
    cell_reader,
    deferred_fields,
    is_fixed,
    is_text_or_list,
    python_cells,
)
from sdcore.store.build import Build
from sdcore.store.manifest import Role

_SCAN_BYTES = 16 << 20
_READ_ERRORS = (OSError, ValueError, RuntimeError, pa.ArrowException)


def import_lance() -> Any:
    """Lance, imported as late as possible: it takes a second and starts threads."""
    os.environ.setdefault("LANCE_LOG", "error")
    # Lance warns at every fork. `LanceHandle` gives each process a dataset of its own, which makes it safe.
    warnings.filterwarnings("ignore", "lance is not fork-safe")
    import lance

    return lance


class LanceHandle:
    """The Lance dataset in a build's folder, opened once in each process that reads it."""

    def __init__(self, build: Build, role: Role) -> None:
        self._build = build
        self._files = build.manifest.files_of(role)
        self._starts = np.cumsum([0, *(file.rows for file in self._files)])
        self._checked: set[int] = set()
        # A forked child keeps its parent's entry: closing that one could wait on threads that are gone.
        self._datasets: dict[int, Any] = {}

    def take(self, indices: np.ndarray, columns: dict[str, str] | list[str]) -> pa.Table:
        """`columns` lists plain names, or maps each output name to a quoted path."""
        if len(self._checked) < len(self._files):
            for number in set(self._file_numbers(indices).tolist()) - self._checked:
                self._build.checked(self._files[number])
                self._checked.add(number)
        try:
            return self._dataset().take(indices.tolist(), columns=columns)
        except _READ_ERRORS as error:
            self._build.check_sizes()
            self._check_index()
            # A shuffled batch touches many files, and only the one that fails is worth hashing.
            numbers = self._file_numbers(indices)
            for number in np.unique(numbers):
                rows = indices[numbers == number].tolist()
                try:
                    self._dataset().take(rows, columns=columns)
                except _READ_ERRORS:
                    raise self.failure(rows[0], error) from error
            raise library_error(error, f"reading {self._build.folder}") from error

    def failure(self, row: int, error: Exception) -> SdError:
        """`Build.failure` for the file that holds a row."""
        return self._build.failure(self._files[self._file_numbers(row)], error)

    def _file_numbers(self, rows: np.ndarray | int) -> Any:
        return self._starts.searchsorted(rows, "right") - 1

    def _check_index(self) -> None:
        for file in self._build.manifest.files_of("index"):
            self._build.checked(file, hashed=True)

    def _dataset(self) -> Any:
        if (pid := os.getpid()) not in self._datasets:
            self._check_index()
            # A build commits once. A later version is some other tool's, and no hash vouches for it.
            self._datasets[pid] = import_lance().dataset(str(self._build.folder), version=1)
        return self._datasets[pid]


class LanceBackend(RowsBackend):
    def __init__(self, build: Build) -> None:
        super().__init__(build)
        self._schema = self.features.arrow_schema()
        self._handle = LanceHandle(build, "rows")

    def _read(self, indices: np.ndarray, paths: list[tuple[str, ...]]) -> dict[tuple[str, ...], pa.Array]:
        columns = {f"c{n}": ".".join(f"`{step}`" for step in path) for n, path in enumerate(paths)}
        table = self._handle.take(indices, columns)
        return {path: _whole(table[f"c{n}"]) for n, path in enumerate(paths)}

    def take(self, indices: np.ndarray, columns: Sequence[str]) -> dict[str, Column]:
        paths = {name: self._paths_read(name) for name in columns}
        # Lance restores a given order element by element, which for tensors takes longer than the reading.
        ascending, places = np.unique(indices, return_inverse=True)
        arrays = (
            self._read(ascending, [path for group in paths.values() for path in group]) if columns else {}
        )
        taken: dict[str, Column] = {}
        for name in columns:
            field = self._schema.field(name)
            if deferred := deferred_fields(field.type):
                readers = [(path[1], cell_reader(arrays[path])) for path in paths[name]]
                taken[name] = [
                    {child: read(at) for child, read in readers}
                    | {child: DeferredField(self, name, child, index) for child in deferred}
                    for at, index in zip(places.tolist(), indices.tolist(), strict=True)
                ]
            elif is_fixed(field.type) and not field.nullable:
                taken[name] = as_ndarray(arrays[name,]).take(places, axis=0)
            elif is_text_or_list(field.type):
                taken[name] = python_cells(arrays[name,], places)
            else:
                taken[name] = list(map(cell_reader(arrays[name,]), places.tolist()))
        return taken

    def lengths(self, indices: np.ndarray, name: str) -> np.ndarray:
        # A whole cell would bring its samples along.
        if field := length_field(self._schema.field(name).type):
            return as_ndarray(self._read(indices, [(name, field)])[name, field])
        return super().lengths(indices, name)

    def _paths_read(self, column: str) -> list[tuple[str, ...]]:
        kind = self._schema.field(column).type
        if deferred := deferred_fields(kind):
            return [(column, field.name) for field in kind if field.name not in deferred]
        return [(column,)]

    def record_batches(
        self, start: int, stop: int, columns: Sequence[str] | None = None
    ) -> Iterator[pa.RecordBatch]:
        schema = pa.schema(map(self._schema.field, columns)) if columns else self._schema
        step = (
            self.rows_within(_SCAN_BYTES, columns)
            if columns
            else max(_SCAN_BYTES // self.build.manifest.bytes_per_row, 1)
        )
        for first in range(start, stop, step):
            arrays = self._read(np.arange(first, min(first + step, stop)), [(n,) for n in schema.names])
            yield pa.record_batch(list(arrays.values()), schema=schema)

    def read_field(self, column: str, field: str, index: int) -> bytes | memoryview:
        content: memoryview = cell_reader(self._read(np.array([index]), [(column, field)])[column, field])(0)
        return content


def _whole(column: pa.ChunkedArray) -> pa.Array:
    return column.chunk(0) if column.num_chunks == 1 else pa.concat_arrays(column.chunks)


ROWS = LanceBackend
