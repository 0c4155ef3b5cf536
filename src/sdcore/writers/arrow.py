"""Writes `arrow-shards`: uncompressed Arrow IPC files."""

import pyarrow as pa

from sdcore.writers.base import PartWriter
from sdcore.writers.durable import seal
from sdcore.writers.spool import ArrowSpool


class ArrowWriter(PartWriter):
    _shard: ArrowSpool | None = None

    def write(self, batch: pa.RecordBatch) -> None:
        if self._shard and self._shard.size >= self.shard_size:
            self._finish_shard()
        self._shard = self._shard or ArrowSpool(self.scratch_file("rows"), self.schema)
        self._shard.write(batch)

    def flush(self) -> None:
        self._finish_shard()

    def _finish_shard(self) -> None:
        shard, self._shard = self._shard, None
        if shard:
            self._store_shard(shard)

    def _store_shard(self, shard: ArrowSpool) -> None:
        number = sum(file.role == "rows" for file in self.files)
        name = f"shard-{self.part:05}-{number:04}.arrow"
        shard.close().replace(self.folder / name)
        self.files.append(seal(self.folder, name, "rows", self.part, shard.rows))
