"""One Parquet file or Arrow stream, read in batches of bounded size."""

import json
import os
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from sdcore.errors import SourceError

_BATCH_BYTES = 1 << 20
_BATCH_ROWS = 4096
_LFS_POINTER = b"version https://git-lfs"


class Group(NamedTuple):
    """A row group or a record batch: the least that can be read on its own."""

    rows: int
    size: int


class Contents(NamedTuple):
    schema: pa.Schema
    groups: list[Group]

    @property
    def is_of_datasets(self) -> bool:
        return b"huggingface" in (self.schema.metadata or {})

    @property
    def described(self) -> dict[str, Any]:
        """The features that `datasets` recorded, in its JSON form."""
        recorded = json.loads((self.schema.metadata or {}).get(b"huggingface", b"{}"))
        return recorded.get("info", {}).get("features") or {}


@dataclass(frozen=True)
class DataFile:
    top: Path
    name: str

    @property
    def path(self) -> Path:
        return self.top / self.name

    def contents(self) -> Contents:
        with self._reading():
            if self._is_stream:
                stream = self._stream()
                return Contents(stream.schema, [Group(len(batch), batch.nbytes) for batch in stream])
            with self._parquet() as file:
                groups = map(file.metadata.row_group, range(file.num_row_groups))
                return Contents(file.schema_arrow, [Group(g.num_rows, g.total_byte_size) for g in groups])

    def batches(
        self, groups: range | None = None, columns: Sequence[str] | None = None
    ) -> Generator[pa.RecordBatch]:
        """Of a column `a.b`, Parquet reads only the field `b` of `a`."""
        with self._reading():
            yield from (self._stream_batches if self._is_stream else self._parquet_batches)(groups, columns)

    @property
    def _is_stream(self) -> bool:
        return self.name.lower().endswith(".arrow")

    def _stream(self) -> pa.RecordBatchStreamReader:
        return pa.ipc.open_stream(pa.memory_map(os.fsencode(self.path)))

    @contextmanager
    def _parquet(self) -> Iterator[pq.ParquetFile]:
        # As bytes, since pyarrow refuses a name that is not UTF-8.
        with pa.OSFile(os.fsencode(self.path)) as file:
            # Without a buffer size, a column of a whole row group is read at once.
            yield pq.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False, page_checksum_verification=True)

    def _parquet_batches(self, groups: range | None, columns: Sequence[str] | None) -> Iterator[Any]:
        with self._parquet() as file:
            for number in range(file.num_row_groups) if groups is None else groups:
                group = file.metadata.row_group(number)
                chunks = [group.column(at) for at in range(group.num_columns)]
                wanted = tuple(f"{name}." for name in columns or ())
                read = [c for c in chunks if columns is None or f"{c.path_in_schema}.".startswith(wanted)]
                rows = _batch_rows(Group(group.num_rows, sum(c.total_uncompressed_size for c in read)))
                yield from file.iter_batches(rows, [number], columns, use_threads=False)

    def _stream_batches(self, groups: range | None, columns: Sequence[str] | None) -> Iterator[Any]:
        for number, whole in enumerate(self._stream()):
            if groups is not None and number >= groups.stop:
                return
            if groups is None or number in groups:
                # A bad offset would otherwise crash the process.
                whole.validate(full=True)
                rows = _batch_rows(Group(len(whole), whole.nbytes))
                yield from (whole.slice(start, rows) for start in range(0, len(whole), rows))

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except MemoryError:
            raise
        except (pa.ArrowException, OSError) as error:
            with self.path.open("rb") as file:
                is_pointer = file.read(len(_LFS_POINTER)) == _LFS_POINTER
            if is_pointer:
                raise SourceError(
                    f"{self.path} is a pointer of Git LFS, not the data", "run `git lfs pull` in the clone"
                ) from error
            raise SourceError(
                f"cannot read {self.path}: {error}", "it may be cut short or damaged: get it again"
            ) from error


def _batch_rows(group: Group) -> int:
    return min(max(_BATCH_BYTES * group.rows // max(group.size, 1), 1), _BATCH_ROWS)
