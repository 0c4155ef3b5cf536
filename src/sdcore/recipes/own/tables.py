"""Reads the rows of a CSV, TSV, JSONL or Parquet file, each with its place in the file."""

import codecs
import csv
import io
import json
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import pyarrow as pa

from sdcore.errors import SourceError
from sdcore.events import Caution
from sdcore.recipes.own.columns import column_name
from sdcore.recipes.own.delimited import Delimited
from sdcore.sources.archives import Member
from sdcore.sources.archives.streams import decompressed, reading

TABLE_NAMES = ("metadata.csv", "metadata.tsv", "metadata.jsonl")
_JSON_LINES = (".jsonl", ".ndjson", ".jsonl.gz")
TABLE_ENDINGS = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".parquet", *_JSON_LINES)
MAX_ROW_CHARACTERS = 16_000_000
_BATCH_BYTES = 8 << 20

Row = dict[str, Any]
_cached_name = lru_cache(maxsize=4096)(column_name)


def table_rows(
    member: Member, shown: str, notes: list[str | Caution], names_files: bool = False
) -> Iterator[tuple[int, Row]]:
    """`shown` names the file in messages. `notes` gains what was decided about it.

    With `names_files`, each row has a `file_name`.
    """
    if member.suffix == ".parquet":
        return _parquet_rows(member, shown)
    if member.name.lower().endswith(_JSON_LINES):
        return _json_rows(_lines(member, shown), shown, names_files)
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARACTERS))
    table = Delimited(lambda: _lines(member, shown), shown, names_files)
    notes += table.notes
    return table.rows()


def place(shown: str, number: int) -> str:
    return f"{shown} {'row' if shown.lower().endswith('.parquet') else 'line'} {number}"


def json_object(text: str | bytes) -> Row:
    """The members of a JSON object under their column names. Anything else is a ValueError."""
    try:
        value = json.loads(text)
    except RecursionError as error:
        raise ValueError("it is nested too deeply") from error
    if not isinstance(value, dict):
        raise ValueError(f"it holds a {type(value).__name__}")
    row = {_cached_name(key) or "unnamed": cell for key, cell in value.items()}
    if len(row) < len(value):
        raise ValueError(f"two of its keys differ only in case or punctuation: {', '.join(value)[:200]}")
    return row


def _lines(member: Member, shown: str) -> Iterator[str]:
    with reading(member.where), _text(member) as text:
        try:
            for number, line in enumerate(iter(lambda: text.readline(MAX_ROW_CHARACTERS + 1), ""), 1):
                if len(line) > MAX_ROW_CHARACTERS:
                    raise SourceError(
                        f"{shown} line {number} is over the limit of {MAX_ROW_CHARACTERS:,} characters",
                        "check that each row has a line of its own",
                    )
                if "\0" in line:
                    raise SourceError(f"{shown} line {number} holds a NUL character", "save it as UTF-8 text")
                yield line
        except UnicodeError as error:
            raise SourceError(
                f"{shown} is not UTF-8 text ({error})", 'save it as UTF-8; Excel calls that "CSV UTF-8"'
            ) from error


def _text(member: Member) -> io.TextIOWrapper:
    stream = member.open()
    # Excel's "Unicode Text" and PowerShell's `>` write UTF-16, which its first bytes tell for certain.
    is_wide = stream.peek(2)[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    return io.TextIOWrapper(decompressed(stream), "utf-16" if is_wide else "utf-8-sig", newline="")


def _json_rows(lines: Iterator[str], shown: str, names_files: bool) -> Iterator[tuple[int, Row]]:
    hint = 'write one object on each line, such as {"file_name": "a.jpg", "age": 3}'
    row = None
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            row = json_object(line.rstrip())
        except ValueError as error:
            cause = (
                f"{error.msg} at column {error.colno}" if isinstance(error, json.JSONDecodeError) else error
            )
            raise SourceError(f"{shown} line {number} is not a usable JSON object: {cause}", hint) from error
        if names_files and not isinstance(row.get("file_name"), str):
            raise SourceError(f"{shown} line {number} has no file_name as text", hint)
        yield number, row
    if row is None:
        raise SourceError(f"{shown} is empty", hint)


def _parquet_rows(member: Member, shown: str) -> Iterator[tuple[int, Row]]:
    import pyarrow.parquet as pq

    with reading(member.where), pq.ParquetFile(member.open(), buffer_size=1 << 20, pre_buffer=False) as file:
        names = [_cached_name(name) or "unnamed" for name in file.schema_arrow.names]
        if len(set(names)) < len(names):
            raise SourceError(f"{shown} has columns that differ only in case or punctuation", "rename one")
        number = 0
        for index in range(file.num_row_groups):
            group = file.metadata.row_group(index)
            size = min(max(_BATCH_BYTES * group.num_rows // max(group.total_byte_size, 1), 1), 1024)
            for batch in file.iter_batches(size, [index], use_threads=False):
                for cells in zip(*map(_cells, batch.columns), strict=True):
                    number += 1
                    yield number, dict(zip(names, cells, strict=True))


def _cells(column: pa.Array) -> list[Any]:
    """Dates, times and decimals become text, which loses nothing."""
    as_text = pa.types.is_temporal(column.type) or pa.types.is_decimal(column.type)
    cells: list[Any] = (column.cast(pa.string()) if as_text else column).to_pylist()
    return cells
