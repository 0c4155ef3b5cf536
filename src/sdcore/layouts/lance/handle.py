"""Takes rows from the Lance dataset in a build's folder."""

import os
import warnings
from typing import Any

import numpy as np
import pyarrow as pa

from sdcore.errors import SdError, library_error
from sdcore.store.build import Build
from sdcore.store.manifest import ListedFile, Role

READ_ERRORS = (OSError, ValueError, RuntimeError, pa.ArrowException)
# Each is a column's name, and maybe that of one of its fields.
Paths = list[tuple[str, ...]]


def quoted(path: tuple[str, ...]) -> str:
    return ".".join(f"`{step}`" for step in path)


def import_lance() -> Any:
    """Lance, imported as late as possible: it takes a second and starts threads."""
    os.environ.setdefault("LANCE_LOG", "error")
    # Lance warns at every fork. `LanceHandle` gives each process a dataset of its own, which makes it safe.
    warnings.filterwarnings("ignore", "lance is not fork-safe")
    import lance

    return lance


class LanceFiles:
    """The data files of one role, and which of them holds a row."""

    def __init__(self, build: Build, role: Role) -> None:
        self._build = build
        self._files = build.manifest.files_of(role)
        self._starts = np.cumsum([0, *(file.rows for file in self._files)])

    def files_between(self, first: int, last: int) -> list[ListedFile]:
        """Those that hold these two rows, and the rows between."""
        return self._files[self._file_numbers(first) : self._file_numbers(last) + 1]

    def failure(self, row: int, error: Exception) -> SdError:
        """`Build.failure` for the file that holds a row."""
        return self._build.failure(self._files[self._file_numbers(row)], error)

    def _file_numbers(self, rows: np.ndarray | int) -> Any:
        return self._starts.searchsorted(rows, "right") - 1


class LanceHandle(LanceFiles):
    """The Lance dataset in a build's folder, opened once in each process that reads it."""

    def __init__(self, build: Build, role: Role) -> None:
        super().__init__(build, role)
        self._checked: set[int] = set()
        # A forked child keeps its parent's entry: closing that one could wait on threads that are gone.
        self._datasets: dict[int, Any] = {}

    def take(self, indices: np.ndarray, paths: Paths) -> list[pa.ChunkedArray]:
        columns = {f"c{number}": quoted(path) for number, path in enumerate(paths)}
        if len(self._checked) < len(self._files):
            for number in set(self._file_numbers(indices).tolist()) - self._checked:
                self._build.checked(self._files[number])
                self._checked.add(number)
        try:
            return list(self._dataset().take(indices.tolist(), columns=columns).columns)
        except READ_ERRORS as error:
            self._build.check_sizes()
            self._check_index()
            # A shuffled batch touches many files, and only the one that fails is worth hashing.
            numbers = self._file_numbers(indices)
            for number in np.unique(numbers):
                rows = indices[numbers == number].tolist()
                try:
                    self._dataset().take(rows, columns=columns)
                except READ_ERRORS:
                    raise self.failure(rows[0], error) from error
            raise library_error(error, f"reading {self._build.folder}") from error

    def _check_index(self) -> None:
        for file in self._build.manifest.files_of("index"):
            self._build.checked(file, hashed=True)

    def _dataset(self) -> Any:
        if (pid := os.getpid()) not in self._datasets:
            self._check_index()
            # A build commits once. A later version is some other tool's, and no hash vouches for it.
            self._datasets[pid] = import_lance().dataset(str(self._build.folder), version=1)
        return self._datasets[pid]
