"""WebDataset: tars in which the files of a row share its number. No name in them comes from the data."""

import io
import itertools
import tarfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sdcore.events import Caution
from sdcore.operations.export.rows import Job
from sdcore.recipes.own.exported.description import Shard
from sdcore.recipes.own.exported.forms import File, to_json
from sdcore.recipes.own.exported.table import Table


def write(job: Job) -> list[Shard]:
    shards: list[Shard] = []
    suffixes: dict[str, set[str]] = defaultdict(set)
    rows = enumerate(job.rows())
    for first in rows:
        path, count = job.folder / f"{job.split}-{len(shards):06}.tar", 0
        with tarfile.open(path, "x") as tar:
            for number, row in itertools.chain([first], rows):
                for column, word, file in _members(job.table, row):
                    if column:
                        suffixes[column].add(f"{word}{file.suffix}"[1:])
                    member = tarfile.TarInfo(f"{number:09}{word}{file.suffix}")
                    member.size = file.size
                    content = file.content
                    with content.open("rb") if isinstance(content, Path) else io.BytesIO(content) as stream:
                        tar.addfile(member, stream)
                count += 1
                if tar.offset >= job.shard_size:
                    break
        shards.append(job.shard(path, count))
    for column, keys in suffixes.items():
        if len(keys) > 1:
            told = f'{job.split}: {column} has files of several types: ask for "{";".join(sorted(keys))}"'
            job.report(Caution(f"{told} in `webdataset`; `datasets` reads them only from --to parquet"))
    return shards


def _members(table: Table, row: dict[str, Any]) -> Iterator[tuple[str | None, str, File]]:
    """Each file after its column, if it has one to itself, and what stands between its key and suffix."""
    files, record = table.split(row)
    for name, file in files.items():
        yield name, "" if name == table.main else f".{table.words[name]}", file
    if table.label:
        yield None, "", File(str(record.pop(table.keys[table.label])).encode(), ".cls")
    if record or not (files or table.label):
        yield None, "", File(to_json(record), ".json")
