"""Joins the rows of metadata files to the media files that they name."""

import marshal
import posixpath
from pathlib import Path
from typing import NamedTuple

from sdcore.errors import BadInput, SourceError
from sdcore.events import Caution
from sdcore.recipes.own.columns import ColumnSurvey
from sdcore.recipes.own.listing import Entry, as_text, is_archive_name
from sdcore.recipes.own.tables import Row, table_rows


class UnmatchedRow(NamedTuple):
    """A row that describes no file. It fails the build, or is recorded under `--on-error skip`."""

    where: str
    path: str
    error: BadInput


class Metadata:
    """Rows are held packed, by the path that they name: a million of them take about 250 MB."""

    def __init__(self, source: Path) -> None:
        self.tables: list[str] = []
        self.notes: list[str | Caution] = []
        self.survey = ColumnSurvey()
        self.problems: list[UnmatchedRow] = []
        self._tops = [f"{top.as_posix().rstrip('/')}/" for top in (source.absolute(), source.resolve())]
        self._rows: dict[str, bytes] = {}
        # For a file in an archive, the path by which a table outside that archive names it.
        self._aliases: dict[str, str] = {}

    def __len__(self) -> int:
        return len(self._rows)

    def read(self, entry: Entry) -> None:
        table = as_text(entry.name)
        self.tables.append(table)
        for line, row in table_rows(entry.member, table, self.notes, names_files=True):
            where, given = f"{table} line {line}", str(row.pop("file_name"))
            path = self._resolve(given, posixpath.dirname(table))
            if path is None:
                problem = (
                    f"names {given!r}, which is outside the source" if given.strip() else "names no file"
                )
                hint = "give each file_name as a path from the folder of the metadata file"
                self.problems.append(UnmatchedRow(where, "", BadInput(f"the row {problem}", hint)))
                continue
            cells = {name: str(cell) if isinstance(cell, str) else cell for name, cell in row.items()}
            if path not in self._rows:
                self.survey.see(row, where)
                self._rows[path] = marshal.dumps((len(self.tables) - 1, line, cells))
            elif repr(self.cells(path)) != repr(cells):
                raise SourceError(
                    f"{self._where(path)} and {where} say different things of {given!r}",
                    "keep one row for each file, or pass --read-as table for an example from each row",
                )

    def match(self, names: list[str]) -> int:
        """Record the rows that name none of these files, and return how many of the files have no row."""
        if not self._rows:
            return len(names)
        unmatched = set(self._rows)
        for name in names:
            unmatched.discard(_key(name))
        if unmatched:
            self._match_unpacked(names, unmatched)
        described = len(self._rows) - len(unmatched)
        hint = "file_name is a path from the folder of the metadata file, in the file's own letter case"
        for path in self._rows:
            if path in unmatched:
                error = BadInput(f"the row names {path!r}, which is missing or not among the media", hint)
                self.problems.append(UnmatchedRow(self._where(path), path, error))
        return len(names) - described

    def cells(self, name: str) -> Row:
        packed = self._rows.get(self._aliases.get(name) or _key(name)) if self._rows else None
        return marshal.loads(packed)[2] if packed else {}

    def _match_unpacked(self, names: list[str], unmatched: set[str]) -> None:
        found: dict[str, str] = {}
        for name in (name for name in names if _key(name) not in self._rows):
            if path := next((path for path in unpacked(_key(name)) if path in unmatched), None):
                if found.setdefault(path, name) != name:
                    raise SourceError(
                        f"{self._where(path)} names {path!r}, which may be {as_text(found[path])} or "
                        f"{as_text(name)}",
                        "write the archive's name in front of it",
                    )
                self._aliases[name] = path
        unmatched.difference_update(found)

    def _where(self, path: str) -> str:
        table, line, _ = marshal.loads(self._rows[path])
        return f"{self.tables[table]} line {line}"

    def _resolve(self, given: str, folder: str) -> str | None:
        """The path from the top of the source, or None if it leads elsewhere."""
        path = _key(given.strip())
        if not path or path[1:3] == ":/" or "://" in path:
            return None
        if path.startswith("/"):
            path = posixpath.normpath(path)
            return next((path.removeprefix(top) for top in self._tops if path.startswith(top)), None)
        path = posixpath.normpath(f"{folder}/{path}" if folder else path)
        return None if path == ".." or path.startswith("../") else path


def unpacked(name: str) -> tuple[str, ...]:
    """The paths of a file once its archives are unpacked: where they lie, or into folders of their names."""
    *folders, filename = name.split("/")
    if not any(map(is_archive_name, folders)):
        return ()
    in_place = [folder for folder in folders if not is_archive_name(folder)]
    named = [folder.partition(".")[0] if is_archive_name(folder) else folder for folder in folders]
    return "/".join([*in_place, filename]), "/".join([*named, filename])


def _key(name: str) -> str:
    return as_text(name).replace("\\", "/")
