"""Comma-separated numbers from 0 to 255 with no header, a row to a line."""

import math

import numpy as np
import pyarrow as pa

from sdcore.errors import SourceError
from sdcore.sources.archives.member import Member
from sdcore.sources.formats.raw_arrays import RawArray

MAX_CSV_BYTES = 512 << 20


def read_csv_pixels(member: Member, *shape: int) -> RawArray:
    from pyarrow import csv

    where, width = member.where, math.prod(shape)
    hint = f"use the published file: {width} comma-separated values from 0 to 255 a line, and no header"
    if member.size > MAX_CSV_BYTES:
        raise SourceError(f"{where} has {member.size} bytes; the limit for pixels is {MAX_CSV_BYTES}", hint)
    names = [str(column) for column in range(width)]
    # Only without threads does an error give its row. Large blocks suit so many columns.
    reading = csv.ReadOptions(column_names=names, use_threads=False, block_size=8 << 20)
    # As floats, because NumPy and MATLAB write 3 as 3.0e+00.
    converting = csv.ConvertOptions(column_types=dict.fromkeys(names, pa.float32()), null_values=[])
    blocks = [np.empty((0, width), np.uint8)]
    try:
        for batch in csv.open_csv(pa.BufferReader(member.read()), reading, convert_options=converting):
            values = np.stack([column.to_numpy() for column in batch.columns]).T
            with np.errstate(invalid="ignore"):
                block = values.astype(np.uint8)
            if (wrong := block != values).any():
                row, column = np.argwhere(wrong)[0]
                number = sum(map(len, blocks)) + row + 1
                raise SourceError(f"cannot read {where}: Row #{number} holds {values[row, column]:g}", hint)
            blocks.append(block)
    except pa.ArrowInvalid as error:
        raise SourceError(f"cannot read {where}: {str(error)[:200]!r}", hint) from error
    return RawArray.of(np.concatenate(blocks).reshape(-1, *shape), where)
