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


def _records(content: bytes) -> list[dict]:
    table = pa.ipc.open_file(content).read_all()
    table.validate(full=True)
    return table.to_pylist()


def parse_staged(content: bytes, where: object) -> list[StoredFile]:
    try:
        return [
            StoredFile(check_relative(row["path"]), row["size"], row["sha256"]) for row in _records(content)
        ]
    except (ValueError, KeyError, TypeError, OSError) as error:
        raise CacheDamaged(f"{where} is damaged: {error}", "run `sd verify --repair`") from error


def parse_skipped(content: bytes) -> list[SkippedInput]:
    return [SkippedInput(**row) for row in _records(content)]
