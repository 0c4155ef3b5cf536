"""Parquet as `datasets` writes it: data/SPLIT-00000-of-00001.parquet, with the features in its schema."""

import itertools
import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from sdcore.building.rows import weight
from sdcore.features.rows import followed
from sdcore.operations.export.rows import BATCH_BYTES, Job
from sdcore.recipes.own.exported.description import Shard
from sdcore.recipes.own.exported.forms import Type
from sdcore.recipes.own.exported.table import Table

_GROUP_ROWS = 16384


def column_types(table: Table, tallies: dict[str, Any]) -> dict[str, Type]:
    with_picture = {
        name for name, of in followed(table.features).items() if not table.features[of].holds_nulls
    }
    return {
        name: form.type(tallies.get(name, {}), table.features[name].holds_nulls, name in with_picture)
        for name, form in table.forms.items()
    }


def write(job: Job) -> list[Shard]:
    types = column_types(job.table, job.tallies)
    info = {"info": {"features": {name: kind.described for name, kind in types.items()}}}
    fields = [pa.field(name, kind.arrow, metadata=kind.metadata) for name, kind in types.items()]
    schema = pa.schema(fields, {"huggingface": json.dumps(info)})
    # Files are compressed already, and each differs from the last.
    light = [name for name, form in job.table.forms.items() if not form.is_file]
    folder = job.folder / "data"
    folder.mkdir(exist_ok=True)
    written: list[tuple[Path, int]] = []
    # A file ends with a group, so a whole number of groups must make up its size.
    group_size = job.shard_size / math.ceil(job.shard_size / BATCH_BYTES)
    groups = _row_groups(job, schema, group_size)
    for first in groups:
        path, rows, size = folder / f"{job.split}-{len(written)}.unfinished", 0, 0
        with pq.ParquetWriter(path, schema, use_dictionary=light, write_statistics=light) as writer:
            for group in itertools.chain([first], groups):
                writer.write_batch(group)
                rows, size = rows + len(group), size + group.nbytes
                if size + group_size / 2 >= job.shard_size:
                    break
        written.append((path, rows))
    return [
        job.shard(path.rename(folder / f"{job.split}-{number:05}-of-{len(written):05}.parquet"), rows)
        for number, (path, rows) in enumerate(written)
    ]


def _row_groups(job: Job, schema: pa.Schema, group_size: float) -> Iterator[pa.RecordBatch]:
    forms, rows = job.table.forms, job.rows()
    for first in rows:
        columns: dict[str, list[Any]] = {name: [] for name in forms}
        size = 0
        for row in itertools.chain([first], itertools.islice(rows, _GROUP_ROWS - 1)):
            for name, value in row.items():
                columns[name].append(None if value is None else forms[name].cell(value))
                size += weight(columns[name][-1])
            if size >= group_size:
                break
        arrays = [forms[field.name].to_arrow(columns[field.name], field.type) for field in schema]
        yield pa.record_batch(arrays, schema=schema)
