"""A view's stored rows as one Arrow table."""

import numpy as np
import pyarrow as pa

from sdcore.errors import UsageError
from sdcore.layouts.backend import RowsBackend
from sdcore.loader.reader import Reader
from sdcore.loader.selection import Selection


def arrow_table(reader: Reader, selection: Selection) -> pa.Table:
    backend = reader.backend
    if not isinstance(backend, RowsBackend):
        raise UsageError("windows are cut when they are read, so they form no table")
    indices = selection.indices(np.arange(len(selection)))
    start, stop = (int(indices.min()), int(indices.max()) + 1) if len(indices) else (0, 0)
    names, schema = reader.stored_names or list(backend.features), backend.features.arrow_schema()
    table = pa.Table.from_batches(
        backend.record_batches(start, stop, names), pa.schema(map(schema.field, names))
    )
    table = table.select(reader.stored_names).rename_columns(list(reader.columns))
    return table if np.array_equal(indices, np.arange(start, stop)) else table.take(indices - start)
