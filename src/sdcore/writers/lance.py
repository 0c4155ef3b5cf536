"""Writes `lance-rows`. Workers write fragments, and one process commits them in part order."""

import json
from pathlib import Path
from typing import Any

import pyarrow as pa

from sdcore.backends.lance import import_lance
from sdcore.schema import Features
from sdcore.store.manifest import ListedFile, Part, Role
from sdcore.writers.arrow import ArrowWriter
from sdcore.writers.durable import seal
from sdcore.writers.spool import ArrowSpool

# Lance's default moves between its releases; a cache must not.
STORAGE_VERSION = "2.1"


def write_fragments(
    spool: ArrowSpool, folder: Path, role: Role, part: int
) -> tuple[list[ListedFile], list[dict[str, Any]]]:
    """Turn a spool into Lance data files. Lance pulls its rows and a build pushes them, hence the spool."""
    with pa.memory_map(str(spool.close())) as mapped:
        reader = pa.ipc.open_file(mapped)
        batches = (reader.get_batch(number) for number in range(reader.num_record_batches))
        fragments = import_lance().fragment.write_fragments(
            pa.RecordBatchReader.from_batches(reader.schema, batches),
            str(folder),
            schema=reader.schema,
            data_storage_version=STORAGE_VERSION,
        )
    spool.path.unlink()
    files = [
        seal(folder, f"data/{file.path}", role, part, fragment.physical_rows)
        for fragment in fragments
        for file in fragment.files
    ]
    return files, [fragment.to_json() for fragment in fragments]


def commit_fragments(folder: Path, schema: pa.Schema, parts: list[Part]) -> list[ListedFile]:
    lance = import_lance()
    fragments = [lance.FragmentMetadata.from_json(json.dumps(f)) for part in parts for f in part.fragments]
    lance.LanceDataset.commit(str(folder), lance.LanceOperation.Overwrite(schema, fragments))
    index = sorted(path for name in ("_versions", "_transactions") for path in (folder / name).glob("*"))
    return [seal(folder, path.relative_to(folder).as_posix(), "index") for path in index]


class LanceWriter(ArrowWriter):
    def _store_shard(self, shard: ArrowSpool) -> None:
        files, fragments = write_fragments(shard, self.folder, "rows", self.part)
        self.files += files
        self.fragments += fragments

    @classmethod
    def write_index(cls, folder: Path, features: Features, parts: list[Part]) -> list[ListedFile]:
        return commit_fragments(folder, features.arrow_schema(), parts)
