"""What the writers of all layouts share. A writer makes the files of one part, and commits nothing."""

import hashlib
import shutil
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pyarrow as pa

from sdcore.features.base import Feature, Reading, StoredFile
from sdcore.schema import Features
from sdcore.store.build import Build
from sdcore.store.durable import draft_of, replacing, seal, sync
from sdcore.store.files.hashing import sha256_of
from sdcore.store.manifest import ListedFile, Part, Role
from sdcore.store.root import SCRATCH
from sdcore.store.side_files import SKIPPED_SCHEMA, STAGED_SCHEMA, SkippedInput


class PartWriter(ABC):
    """Takes record batches, and starts another file whenever one reaches `shard_size` bytes.

    Two writers of one part may run at once, as after a lost Ray worker, so each has drafts of its own.
    """

    # Whether a block of rows may be encoded as columns first, and after a bad one again row by row.
    encodes_twice_harmlessly = True

    def __init__(self, folder: Path, part: int, features: Features, shard_size: int) -> None:
        self.folder = folder
        self.part = part
        self.features = features
        self.schema = features.arrow_schema()
        self.shard_size = shard_size
        self.files: list[ListedFile] = []
        self.fragments: list[dict[str, Any]] = []
        self.staged: dict[str, StoredFile] = {}

    @abstractmethod
    def write(self, batch: pa.RecordBatch) -> None: ...

    @abstractmethod
    def flush(self) -> None:
        """Finish the open files, and add them to `files` and `fragments`."""

    @classmethod
    def write_index(cls, folder: Path, features: Features, parts: list[Part]) -> list[ListedFile]:
        """Write what joins all the parts, once, just before the manifest."""
        return []

    def scratch_file(self, name: str) -> Path:
        return draft_of(self.folder / SCRATCH / f"{self.part}-{name}")

    def stage_file(self, content: Path | bytes | memoryview, suffix: str) -> StoredFile:
        draft = self.scratch_file("staged")
        if isinstance(content, Path):
            shutil.copyfile(content, draft)
            sha256 = sha256_of(draft)
        else:
            draft.write_bytes(content)
            sha256 = hashlib.sha256(content).hexdigest()
        # The suffix comes from a user's file name, and only helps other tools to open the copy.
        suffix = suffix if suffix[:1] == "." and suffix[1:].isalnum() and len(suffix) < 12 else ""
        staged = StoredFile(f"staged/{self.part:05}/{sha256}{suffix}", draft.stat().st_size, sha256)
        sync(draft)
        (self.folder / staged.path).parent.mkdir(parents=True, exist_ok=True)
        draft.replace(self.folder / staged.path)
        self.staged[staged.path] = staged
        return staged

    def adopt(self, batch: pa.RecordBatch, source: Build) -> pa.RecordBatch:
        """Another build's rows, fit to `write`: what they keep outside their cells is copied to this part."""
        for at, (name, feature) in enumerate(self.features.items()):
            if feature.video_storage not in (None, "bytes"):
                cells = [self._adopt_cell(feature, cell, source) for cell in batch[name].to_pylist()]
                batch = batch.set_column(at, self.schema.field(name), feature.to_arrow(cells))
        return batch

    def _adopt_cell(self, feature: Feature, cell: Any, source: Build) -> Any:
        return feature.encode(feature.to_value(cell, Reading(source)), self)

    def close(self, skipped: list[SkippedInput]) -> None:
        self.flush()
        self._write_list("staged", self.staged.values(), STAGED_SCHEMA)
        self._write_list("skipped", skipped, SKIPPED_SCHEMA)

    def _write_list(
        self, role: Role, entries: Iterable[StoredFile | SkippedInput], schema: pa.Schema
    ) -> None:
        if records := [asdict(entry) for entry in entries]:
            # No `.arrow` suffix, so that a glob for the shards finds only shards.
            name = f"{role}-{self.part:05}.ipc"
            with replacing(self.folder / name) as draft, pa.ipc.new_file(str(draft), schema) as file:
                file.write_table(pa.Table.from_pylist(records, schema))
            self.files.append(seal(self.folder, name, role, self.part))
