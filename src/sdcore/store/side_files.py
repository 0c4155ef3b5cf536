"""The Arrow lists beside a manifest, for what grows with the data: staged files and skipped inputs."""

from dataclasses import dataclass

import pyarrow as pa

from sdcore.errors import CacheDamaged
from sdcore.features.base import StoredFile
from sdcore.store.manifest import check_relative

STAGED_SCHEMA = pa.schema([("path", pa.string()), ("size", pa.int64()), ("sha256", pa.string())])
SKIPPED_SCHEMA = pa.schema([("key", pa.string()), ("reason", pa.string())])


@dataclass(frozen=True)
class SkippedInput:
    key: str
    reason: str


def _records(content: bytes, schema: pa.Schema) -> list[dict]:
    table = pa.ipc.open_file(content).read_all()
    table.validate(full=True)
    if table.schema != schema or any(column.null_count for column in table.columns):
        raise ValueError(f"it is not a list of {', '.join(schema.names)}")
    return table.to_pylist()


def parse_staged(content: bytes, where: object) -> list[StoredFile]:
    try:
        rows = _records(content, STAGED_SCHEMA)
        return [StoredFile(check_relative(row["path"]), row["size"], row["sha256"]) for row in rows]
    except (ValueError, OSError) as error:
        raise CacheDamaged(f"{where} is damaged: {error}", "run `sd verify --repair`") from error


def parse_skipped(content: bytes) -> list[SkippedInput]:
    return [SkippedInput(**row) for row in _records(content, SKIPPED_SCHEMA)]
