"""The Arrow lists beside a manifest, for what grows with the data: staged files and skipped inputs."""

from dataclasses import dataclass

import pyarrow as pa

from sdcore.errors import CacheDamaged
from sdcore.features.base import StoredFile
from sdcore.store.manifest import check_path

STAGED_SCHEMA = pa.schema([("path", pa.string()), ("size", pa.int64()), ("sha256", pa.string())])
SKIPPED_SCHEMA = pa.schema([("key", pa.string()), ("reason", pa.string())])


@dataclass(frozen=True)
class SkippedInput:
    key: str
    reason: str


def _records(content: bytes, schema: pa.Schema, where: object) -> list[dict]:
    try:
        table = pa.ipc.open_file(content).read_all()
        table.validate(full=True)
        if table.schema != schema or any(column.null_count for column in table.columns):
            raise ValueError(f"it is not a list of {', '.join(schema.names)}")
        rows: list[dict] = table.to_pylist()
        for row in rows if schema is STAGED_SCHEMA else ():
            check_path(row["path"], staged=True)
    except (ValueError, OSError) as error:
        raise CacheDamaged(f"{where} is damaged: {error}", "run `sd verify --repair`") from error
    return rows


def parse_staged(content: bytes, where: object) -> list[StoredFile]:
    return [StoredFile(**row) for row in _records(content, STAGED_SCHEMA, where)]


def parse_skipped(content: bytes, where: object) -> list[SkippedInput]:
    return [SkippedInput(**row) for row in _records(content, SKIPPED_SCHEMA, where)]
