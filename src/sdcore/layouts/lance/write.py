"""Writes `lance-rows`. Workers write fragments, and one process commits them in part order."""

import json
from collections.abc import Iterable
from contextlib import nullcontext
from pathlib import Path

import pyarrow as pa

from sdcore.layouts.arrow.write import ArrowSpool, ArrowWriter
from sdcore.layouts.lance.handle import import_lance
from sdcore.layouts.writer import PartWriter
from sdcore.schema import Features
from sdcore.store.durable import seal
from sdcore.store.manifest import ListedFile, Part, Role

# Lance's default moves between its releases; a cache must not.
STORAGE_VERSION = "2.1"
# At Lance's default of 8 MB a column, a writer holds 100 MB more and a read is no faster.
_PAGE_BYTES = 1_000_000


def write_fragments(
    writer: PartWriter, role: Role, schema: pa.Schema, batches: Iterable[pa.RecordBatch], **limits: int
) -> None:
    """Write Lance data files, and enter them in the writer's part."""
    fragments = import_lance().fragment.write_fragments(
        pa.RecordBatchReader.from_batches(schema, batches),
        str(writer.folder),
        schema=schema,
        data_storage_version=STORAGE_VERSION,
        data_cache_bytes=_PAGE_BYTES * len(schema),
        **limits,
    )
    for fragment in fragments:
        (file,) = fragment.files
        writer.files.append(
            seal(writer.folder, f"data/{file.path}", role, writer.part, fragment.physical_rows)
        )
        writer.fragments.append(fragment.to_json())


def commit_fragments(folder: Path, schema: pa.Schema, parts: list[Part]) -> list[ListedFile]:
    lance = import_lance()
    fragments = [lance.FragmentMetadata.from_json(json.dumps(f)) for part in parts for f in part.fragments]
    # The folder has one writer. Given a lock, Lance commits without a hard link, which some mounts refuse.
    operation = lance.LanceOperation.Overwrite(schema, fragments)
    lance.LanceDataset.commit(str(folder), operation, commit_lock=lambda version: nullcontext())
    index = sorted(path for name in ("_versions", "_transactions") for path in (folder / name).glob("*"))
    return [seal(folder, path.relative_to(folder).as_posix(), "index") for path in index]


class LanceWriter(ArrowWriter):
    def _store_shard(self, shard: ArrowSpool) -> None:
        # Lance pulls its rows and a build pushes them, so they wait in an Arrow file.
        with pa.memory_map(str(shard.close())) as mapped:
            reader = pa.ipc.open_file(mapped)
            write_fragments(
                self, "rows", self.schema, map(reader.get_batch, range(reader.num_record_batches))
            )
        shard.path.unlink()

    @classmethod
    def write_index(cls, folder: Path, features: Features, parts: list[Part]) -> list[ListedFile]:
        return commit_fragments(folder, features.arrow_schema(), parts)


WRITER = LanceWriter
