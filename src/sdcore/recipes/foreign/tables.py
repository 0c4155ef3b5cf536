"""Reads the Arrow and Lance files of a stable-datasets cache."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import pyarrow as pa

from sdcore.errors import LIBRARY_FAULTS, BadInput, SdError, SourceError, library_error
from sdcore.layouts.lance.handle import import_lance
from sdcore.store.foreign import ForeignCache, read_metadata

REBUILD_HINT = "the cache is damaged: prepare the dataset from its raw files instead"
_FRAMES_AT_ONCE = 256
# Rows may hold whole videos.
_LANCE_ROWS_AT_ONCE = 64


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Damage shows as any of a dozen errors of Arrow, Lance and a metadata file that lacks a key."""
    try:
        yield
    except SdError:
        raise
    except LIBRARY_FAULTS as error:
        raise library_error(error, f"reading {path}") from error
    except Exception as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else str(error)
        raise SourceError(f"cannot read the stable-datasets cache {path}: {cause}", REBUILD_HINT) from error


def inside(folder: Path, name: str) -> Path:
    """A file that the cache names; it may not name one elsewhere."""
    if Path(name).is_absolute() or ".." in Path(name).parts:
        raise BadInput(f"the cache names the file {name!r}, which is outside its folder")
    return folder / name


def arrow_schema(cache: ForeignCache) -> pa.Schema:
    if cache.layout != "arrow-shards":
        return _lance(cache.path).schema
    shards = _shards(cache)
    if not shards:
        raise ValueError("it has no shards")
    with pa.memory_map(str(shards[0])) as file:
        return pa.ipc.open_file(file).schema


def record_batches(cache: ForeignCache, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
    if cache.layout != "arrow-shards":
        dataset = _lance(cache.path)
        yield from dataset.to_batches(list(columns), batch_size=_LANCE_ROWS_AT_ONCE, batch_readahead=2)
        return
    schema = arrow_schema(cache)
    options = pa.ipc.IpcReadOptions(included_fields=[schema.get_field_index(name) for name in columns])
    for shard in _shards(cache):
        reader = pa.ipc.open_file(pa.memory_map(str(shard)), options=options)
        for index in range(reader.num_record_batches):
            batch = reader.get_batch(index)
            # These files carry no hashes, and a bad offset would otherwise crash the process.
            batch.validate(full=True)
            yield batch


@dataclass(frozen=True)
class StoredFrames:
    """One video's frames, read by the worker that stores them."""

    path: Path
    video_id: int
    start_row: int
    count: int

    def __iter__(self) -> Iterator[bytes]:
        for first in range(0, self.count, _FRAMES_AT_ONCE):
            numbers = list(range(first, min(first + _FRAMES_AT_ONCE, self.count)))
            with reading(self.path):
                rows = _lance(self.path).take([self.start_row + number for number in numbers]).to_pydict()
            if rows["frame_idx"] != numbers or set(rows["video_id"]) != {self.video_id}:
                raise BadInput("the stored frames are not those that _metadata.json lists for this video")
            yield from rows["bytes"]


def _shards(cache: ForeignCache) -> list[Path]:
    return [inside(cache.path, name) for name in read_metadata(cache.path)["shard_filenames"]]


def _lance(path: Path) -> Any:
    # That library replaces a cache in place, so the path alone does not identify it.
    return _open_lance(path, path.stat().st_ctime_ns)


@lru_cache(maxsize=1)
def _open_lance(path: Path, changed: int) -> Any:
    return import_lance().dataset(str(path))
