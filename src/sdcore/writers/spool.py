"""An Arrow file in the making."""

from pathlib import Path

import pyarrow as pa


class ArrowSpool:
    def __init__(self, path: Path, schema: pa.Schema) -> None:
        self.path = path
        self.rows = 0
        self._sink = path.open("wb")
        self._writer = pa.ipc.new_file(self._sink, schema)

    @property
    def size(self) -> int:
        return self._sink.tell()

    def write(self, batch: pa.RecordBatch) -> None:
        self._writer.write_batch(batch)
        self.rows += batch.num_rows

    def close(self) -> Path:
        with self._sink:
            self._writer.close()
        return self.path
