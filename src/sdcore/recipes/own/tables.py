"""Reads the rows of a metadata.csv or metadata.jsonl, each with its line number."""

import csv
import io
import itertools
import json
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, TextIO

from sdcore.errors import SourceError
from sdcore.recipes.own.columns import Regional, Untyped, column_name
from sdcore.sources.archives import Member

TABLE_NAMES = ("metadata.csv", "metadata.tsv", "metadata.jsonl")
MAX_ROW_CHARACTERS = 16_000_000
_DELIMITERS = ",;\t|"
# Spreadsheets put titles and notes above the header.
_HEADER_WITHIN_LINES = 20

Row = dict[str, Any]
_cached_name = lru_cache(maxsize=4096)(column_name)


def table_rows(member: Member, shown: str) -> Iterator[tuple[int, Row]]:
    """Each row has a `file_name`. `shown` names the file in messages."""
    parse = _json_rows if member.suffix == ".jsonl" else _delimited_rows
    try:
        with io.TextIOWrapper(member.open(), "utf-8-sig", newline="") as text:
            yield from parse(_lines(text, shown), shown)
    except UnicodeError as error:
        raise SourceError(
            f"{shown} is not UTF-8 text ({error})", 'save it as UTF-8; Excel calls that "CSV UTF-8"'
        ) from error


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


def _lines(text: TextIO, shown: str) -> Iterator[str]:
    for number, line in enumerate(iter(lambda: text.readline(MAX_ROW_CHARACTERS + 1), ""), 1):
        if len(line) > MAX_ROW_CHARACTERS:
            raise SourceError(
                f"{shown} line {number} is over the limit of {MAX_ROW_CHARACTERS:,} characters",
                "check that each row has a line of its own",
            )
        if "\0" in line:
            raise SourceError(f"{shown} line {number} holds a NUL character", "save the file as UTF-8 text")
        yield line


def _json_rows(lines: Iterator[str], shown: str) -> Iterator[tuple[int, Row]]:
    hint = 'write one object on each line, such as {"file_name": "a.jpg", "age": 3}'
    row = None
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            row = json_object(line)
        except ValueError as error:
            cause = (
                f"{error.msg} at column {error.colno}" if isinstance(error, json.JSONDecodeError) else error
            )
            raise SourceError(f"{shown} line {number} is not a usable JSON object: {cause}", hint) from error
        if not isinstance(row.get("file_name"), str):
            raise SourceError(f"{shown} line {number} has no file_name as text", hint)
        yield number, row
    if row is None:
        raise SourceError(f"{shown} is empty", hint)


def _delimited_rows(lines: Iterator[str], shown: str) -> Iterator[tuple[int, Row]]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARACTERS))
    skipped, delimiter, first = _find_header(lines, shown)
    reader = csv.reader(
        itertools.chain([first], lines), delimiter=delimiter, skipinitialspace=True, strict=True
    )
    cell_type = Untyped if delimiter == "," else Regional
    number = skipped + 1
    try:
        header = next(reader)
        names = _header_names(header, f"{shown} line {number}")
        number = skipped + reader.line_num + 1
        for cells in reader:
            # Tables that were joined with `cat` repeat their header.
            if cells != header and "".join(cells).strip():
                if "".join(cells[len(names) :]).strip():
                    raise SourceError(
                        f"{shown} line {number} has {len(cells)} cells, but the header has {len(names)}",
                        f"put double quotes around text that holds {delimiter!r}",
                    )
                cells += [""] * (len(names) - len(cells))
                # A column without a heading counts only where it holds something.
                row = {
                    name or f"column_{position}": cell_type(cell)
                    for position, (name, cell) in enumerate(zip(names, cells, strict=False), 1)
                    if name or cell.strip()
                }
                yield number, row
            number = skipped + reader.line_num + 1
    except csv.Error as error:
        raise SourceError(
            f"{shown} line {number} does not parse: {error}",
            'close every quoted cell, and write a quote inside one as ""',
        ) from error


def _find_header(lines: Iterator[str], shown: str) -> tuple[int, str, str]:
    """The number of lines above the header, the delimiter that sets file_name apart in it, and its text."""
    seen = []
    for skipped, line in enumerate(lines):
        if line.strip():
            seen.append(line.strip())
        for delimiter in _DELIMITERS:
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            if "file_name" in map(column_name, cells):
                return skipped, delimiter, line
        if len(seen) == _HEADER_WITHIN_LINES:
            break
    start = f"it starts with {seen[0][:200]!r}" if seen else "it is empty"
    raise SourceError(
        f"{shown} has no file_name column; {start}",
        "give the column of paths the heading file_name, or rename the file if it is not meant for sd",
    )


def _header_names(header: list[str], where: str) -> list[str]:
    names = [column_name(heading) for heading in header]
    seen = set()
    for name in filter(None, names):
        if name in seen:
            raise SourceError(f"{where} has two columns called {name!r}", "rename or remove one")
        seen.add(name)
    return names
