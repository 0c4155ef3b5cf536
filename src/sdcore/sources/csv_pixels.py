"""Comma-separated numbers from 0 to 255 with no header, a row to a line."""

import math

import numpy as np
import pyarrow as pa

from sdcore.errors import SourceError
from sdcore.sources.member import Member
from sdcore.sources.raw_arrays import RawArray

MAX_CSV_BYTES = 512 << 20


def read_csv_pixels(member: Member, *shape: int) -> RawArray:
    from pyarrow import csv

    where, width = member.where, math.prod(shape)
    hint = f"use the published file: {width} comma-separated values from 0 to 255 a line, and no header"
    if member.size > MAX_CSV_BYTES:
        raise SourceError(f"{where} has {member.size} bytes; the limit for pixels is {MAX_CSV_BYTES}", hint)
    names = [str(column) for column in range(width)]
    try:
        table = csv.read_csv(
            pa.BufferReader(member.read()),
            # Only without threads does an error give its row. Large blocks suit so many columns.
            csv.ReadOptions(column_names=names, use_threads=False, block_size=8 << 20),
            convert_options=csv.ConvertOptions(column_types=dict.fromkeys(names, pa.uint8()), null_values=[]),
        )
    except pa.ArrowInvalid as error:
        raise SourceError(f"cannot read {where}: {str(error)[:200]!r}", hint) from error
    rows = np.stack([column.to_numpy() for column in table.columns]).T
    return RawArray.of(rows.reshape(-1, *shape), where)
