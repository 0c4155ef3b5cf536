"""The rows of a CSV or TSV file: where its header is, what separates its cells, and what its quotes mean."""

import csv
import itertools
import posixpath
import re
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

from sdcore.errors import SourceError
from sdcore.events import Caution
from sdcore.features.media import KIND_OF_SUFFIX
from sdcore.recipes.own.columns import Regional, Untyped, column_name

# On a tie commas lose, since text and numbers hold them too.
_DELIMITERS = "\t;,|"
# Spreadsheets put titles and notes above the header.
_HEADER_WITHIN_LINES = 20
_NUMBER = re.compile(r"\s*[-+]?[0-9]*[.,]?[0-9]+([eE][-+]?[0-9]+)?\s*")
_QUOTE_HINT = 'close every quoted cell, and write a quote inside one as ""'


class Delimited:
    """`lines()` starts the file anew. With `names_files`, the header must say file_name."""

    def __init__(self, lines: Callable[[], Iterator[str]], shown: str, names_files: bool) -> None:
        self.notes: list[str | Caution] = []
        self._lines, self._shown = lines, shown
        filled = ((n, line) for n, line in enumerate(lines()) if line.strip(" \r\n" + _DELIMITERS))
        head = dict(itertools.islice(filled, 5 * _HEADER_WITHIN_LINES))
        named = _file_name_header(head)
        if not head or (names_files and not named):
            start = f"it starts with {next(iter(head.values())).strip()[:200]!r}" if head else "it is empty"
            raise SourceError(
                f"{shown} has no {'file_name column' if names_files else 'header'}; {start}",
                "start it with a line of headings, with file_name for the paths, or name another column "
                "with --media COLUMN; or rename the file if it is not meant for sd",
            )
        self._skipped, self._delimiter = named or _plain_header(head, shown)
        # Only a program quotes its headings, and a program closes its quotes.
        self._is_program_made = head[self._skipped].startswith('"')
        above = [line for n, line in head.items() if n < self._skipped and not line.startswith("sep=")]
        if above and not named:
            header_at = f"line {self._skipped + 1} is taken for the header"
            self.notes.append(Caution(f"{shown}: {header_at}, and not {above[0].strip()[:60]!r} above it"))
        header, *body = (_cells(line, self._delimiter) for n, line in head.items() if n >= self._skipped)
        self._has_header = bool(named) or self._is_header(header, body)
        if not self._has_header:
            self.notes.append(f"{shown} has no header, so its columns are called column_1 and so on")
        self._quotes_are_text = self._delimiter in "\t|" and self._has_literal_quotes(len(header))
        if self._quotes_are_text:
            self.notes.append(f"{shown} does not quote its cells, so its quotation marks are kept as text")

    def rows(self) -> Iterator[tuple[int, dict[str, Any]]]:
        records = self._records(self._quotes_are_text)
        number, header, _ = first = next(records)
        if self._has_header:
            names = _header_names(header, f"{self._shown} line {number}")
        else:
            names = [f"column_{n + 1}" for n in range(len(header))]
            records = itertools.chain([first], records)
        # Tables that were joined with `cat` repeat their header. In a lone column it may be a value.
        repeated = header if self._has_header and (len(names) > 1 or names == ["file_name"]) else None
        cell_type = Untyped if self._delimiter in ", " else Regional
        for number, cells, lines in records:
            if cells == repeated or not "".join(cells).strip():
                continue
            # Without quoting, a short row may be the rest of a cell that has a line break.
            is_cut = self._quotes_are_text and any(names[len(cells) :])
            if is_cut or "".join(cells[len(names) :]).strip():
                raise SourceError(
                    f"{self._shown} line {number} has {len(cells)} cells, but the header has {len(names)}",
                    _QUOTE_HINT
                    if is_cut
                    else f"put double quotes around text that holds {self._delimiter!r}",
                )
            if len(lines) > 1 and not self._is_program_made:
                self._check_for_hidden_rows(number, lines)
            cells += [""] * (len(names) - len(cells))
            # A column without a heading counts only where it holds something.
            row = {
                name or f"column_{position}": cell_type(cell)
                for position, (name, cell) in enumerate(zip(names, cells, strict=False), 1)
                if name or cell.strip()
            }
            yield number, row

    def _records(self, quotes_are_text: bool) -> Iterator[tuple[int, list[str], list[str]]]:
        """From the header on: the number of a record's first line, its cells, and its lines."""
        lines: list[str] = []

        def noted() -> Iterator[str]:
            for line in itertools.islice(self._lines(), self._skipped, None):
                lines.append(line)
                yield line

        number = self._skipped + 1
        try:
            for cells in csv.reader(
                noted(),
                delimiter=self._delimiter,
                # People type a space after a comma, but not after a tab.
                skipinitialspace=self._delimiter != "\t",
                quoting=csv.QUOTE_NONE if quotes_are_text else csv.QUOTE_MINIMAL,
                strict=True,
            ):
                yield number, cells, lines
                number += len(lines)
                lines = []
        except csv.Error as error:
            raise SourceError(f"{self._shown} line {number} does not parse: {error}", _QUOTE_HINT) from error

    def _check_for_hidden_rows(self, number: int, lines: list[str]) -> None:
        rows = [line.rstrip("\r\n").split(self._delimiter) for line in lines]
        for first, *others in itertools.zip_longest(*rows, fillvalue=""):
            if '"' not in first and names_media(first) and any(map(names_media, others)):
                raise SourceError(
                    f"{self._shown} line {number} opens a quote that takes in the rows down to line "
                    f"{number + len(lines) - 1}",
                    f"{_QUOTE_HINT}; if it is one cell, quote the headings too",
                )

    def _has_literal_quotes(self, width: int) -> bool:
        """TSV has two dialects: pandas and Excel quote a cell that needs it, and most scripts never do."""
        if self._is_program_made or not any('"' in line for line in self._lines()):
            return False
        records = self._records(quotes_are_text=False)
        try:
            return not all(
                _is_quoted_by_need(cells, lines, width, self._delimiter) for _, cells, lines in records
            )
        except SourceError:
            return True

    def _is_header(self, header: list[str], body: list[list[str]]) -> bool:
        if any(map(names_media, header)):
            return False
        numbers = [heading.strip() for heading in header if _NUMBER.fullmatch(heading)]
        # pandas numbers the columns that have no names.
        counted = numbers == [str(n) for n in range(len(numbers))] and len(numbers) > 1
        like_the_rows = all(
            bool(_NUMBER.fullmatch(heading)) == bool(_NUMBER.fullmatch(cell))
            for heading, cell in zip(header, body[0] if body else header, strict=False)
        )
        if numbers and like_the_rows and not counted and not self._is_program_made:
            raise SourceError(
                f"{self._shown} line {self._skipped + 1} may be a row or the header: "
                f"{self._delimiter.join(header)[:100]!r}",
                "add a line of headings above it; if it is the header, put its first heading in quotes",
            )
        return True


def names_media(cell: str) -> bool:
    return posixpath.splitext(cell.strip())[1].lower() in KIND_OF_SUFFIX


def _is_quoted_by_need(cells: list[str], lines: list[str], width: int, delimiter: str) -> bool:
    """Whether a program that quotes would have written this record so."""
    text = "".join(lines)
    if '"' not in text:
        return True
    if len(lines) > 1 or text.count(delimiter) >= len(cells):
        # A cell holds the delimiter or a line break, unless each line is a whole row.
        return any(line.count(delimiter) != width - 1 for line in lines if line.strip())
    return all(
        '"' not in cell
        if raw.lstrip(" ") == cell.lstrip(" ")
        else not cell or names_media(cell) or '"' in cell or "," in cell
        for raw, cell in zip(text.rstrip("\r\n").split(delimiter), cells, strict=True)
    )


def _cells(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])


def _file_name_header(head: dict[int, str]) -> tuple[int, str] | None:
    """The number of lines above a header that says file_name, and the delimiter that sets it apart."""
    for skipped, line in itertools.islice(head.items(), _HEADER_WITHIN_LINES):
        for delimiter in ",;\t|":
            if "file_name" in map(column_name, _cells(line, delimiter)):
                return skipped, delimiter
    return None


def _plain_header(head: dict[int, str], shown: str) -> tuple[int, str]:
    """The same for any table: the header is the first line that is about as wide as the rows."""
    head = {n: line for n, line in head.items() if not line.startswith("sep=")} or head

    def shape(delimiter: str) -> tuple[float, int]:
        """The share of the records that have the most common width, if that is over one; and that width."""
        widths = Counter(map(len, csv.reader(head.values(), delimiter=delimiter, skipinitialspace=True)))
        width = max(widths, key=lambda width: (widths[width], width))
        return widths[width] / widths.total() * (width > 1), width

    usual = "\t" if ".tsv" in shown.lower() else ","
    first = next(iter(head.values()))
    # Text may be full of a character that its header does not have.
    delimiter = max(_DELIMITERS, key=lambda mark: shape(mark)[0] + (mark in first) / 2)
    if (usual == "\t" and usual in first) or not (shape(delimiter)[0] or delimiter in first):
        # A list such as `cat/1.jpg 0`.
        is_list = shown.lower().endswith(".txt") and names_media([*head.values()][-1].partition(" ")[0])
        delimiter = " " if is_list else usual
    width = shape(delimiter)[1]
    for skipped, line in itertools.islice(head.items(), _HEADER_WITHIN_LINES):
        cells = _cells(line, delimiter)
        # The heading of pandas' index is blank.
        if (width == 1 or "".join(cells[1:]).strip()) and 2 * len(cells) > width:
            return skipped, delimiter
    return next(iter(head)), delimiter


def _header_names(header: list[str], where: str) -> list[str]:
    names = [column_name(heading) for heading in header]
    seen = set()
    for name in filter(None, names):
        if name in seen:
            raise SourceError(f"{where} has two columns called {name!r}", "rename or remove one")
        seen.add(name)
    return names
