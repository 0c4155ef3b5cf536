"""Which of a source's tables give its rows."""

from collections.abc import Iterator
from contextlib import suppress

from sdcore.errors import BadInput, SourceError, UsageError
from sdcore.events import Caution, first_few
from sdcore.recipes.own.columns import column_name
from sdcore.recipes.own.file_columns import ARRAY_ENDINGS, names_mask
from sdcore.recipes.own.listing import as_text
from sdcore.recipes.own.names import is_submission, split_named
from sdcore.recipes.own.scan import Scan, is_metadata
from sdcore.recipes.own.tables import TABLE_ENDINGS
from sdcore.recipes.own.tabular.box_rows import box_headings
from sdcore.recipes.own.tabular.finding import Finder, FinderBeside
from sdcore.recipes.own.tabular.table import Table
from sdcore.recipes.own.tree import FolderTree

NO_MEDIA = "none"
# A folder with a table for each recording must not make every look at it slow.
_MOST_TRIED = 50


def is_alone(scan: Scan) -> bool:
    """Whether the source is one table."""
    return scan.source.is_file() and scan.others.names == [scan.source.name]


def finder_for(scan: Scan) -> Finder:
    return FinderBeside(scan) if is_alone(scan) else Finder(scan)


def folder_tree(scan: Scan) -> FolderTree:
    return FolderTree(dict.fromkeys(scan.media[scan.kind].folders), wrapped=bool(scan.wrapper))


def sign_of_tables(scan: Scan) -> str | None:
    names = sorted(scan.named(*TABLE_ENDINGS), key=lambda name: name.count("/"))
    if not names or not any(scan.media.values()):
        return next((as_text(name) for name in names if not _describes_arrays(scan, name)), None)
    finder, has_classes = Finder(scan), len(folder_tree(scan).classes) > 1
    linked = []
    # Beside classes, a sample of an answer says nothing.
    for name in [name for name in names[:_MOST_TRIED] if not (has_classes and is_submission(name))]:
        try:
            table = Table(scan, name)
            table.link(finder, None)
        except SourceError:
            if _is_meant(name) and not has_classes and not is_metadata(name):
                return as_text(name)
            continue
        if is_metadata(name) and "file_name" in table.headings:
            # Class folders read plain metadata.
            further = (
                h.endswith(("_file_name", "_file_names")) for h in (*table.kinds, *table.list_headings)
            )
            names_again = len(set(files := table.texts("file_name"))) < len(files)
            if table.has_objects or any(further) or (names_again and box_headings(table)[0]):
                return table.shown
        elif table.kinds:
            linked.append(table)
        elif not has_classes and (split_named(name.rpartition("/")[2]) or table.path_headings):
            return table.shown
    if any(map(is_metadata, names)) and not any(is_metadata(table.name) for table in linked):
        return None
    if linked and has_classes:
        # Class folders stay that where a table has only a few of their files, or some and nothing new.
        named, held = len(set(_named_files(linked, finder))), len(scan.media[scan.kind])
        has_split_tables = any(table.split for table in linked)
        if named < held and (linked[0].restates_folders() or (2 * named <= held and not has_split_tables)):
            return None
    return linked[0].shown if linked else None


def _describes_arrays(scan: Scan, name: str) -> bool:
    """Whether it is a mere note beside arrays."""
    return bool(scan.named(".npz", ".h5", ".hdf5")) and not _is_meant(name)


def _is_meant(name: str) -> bool:
    filename = name.rpartition("/")[2]
    return bool(split_named(filename)) or names_mask(filename) or filename.lower().startswith("metadata")


def _named_files(tables: list[Table], finder: Finder) -> Iterator[object]:
    for table in tables:
        with suppress(SourceError):
            for _, row in table.rows():
                for heading in table.kinds:
                    with suppress(BadInput):
                        yield table.file_of(finder, row, heading, table.split_of(row))


def chosen_tables(scan: Scan, finder: Finder, media: str | None, notes: list[str | Caution]) -> list[Table]:
    tables, errors = [], []
    # Only --read-as table leads here with nothing but lists such as train.txt.
    for name in scan.named(*TABLE_ENDINGS) or scan.named(".txt"):
        try:
            tables.append(Table(scan, name))
        except SourceError as error:
            if _is_meant(name) or not any(scan.media.values()):
                raise
            errors.append(error)
    if not (tables := [table for table in tables if table.headings]):
        raise next(iter(errors), None) or SourceError(
            f"{scan.source} holds no CSV, TSV, JSONL or Parquet table with rows", "check the path"
        )
    chosen = tables if media == NO_MEDIA else _linked(scan, tables, finder, media and column_name(media))
    # Its labels are placeholders. It only stands in for a list of the test files.
    if any(t.split == "test" and not t.is_submission for t in chosen) or not chosen[0].kinds:
        chosen = [table for table in chosen if not table.is_submission] or chosen
    if any(table.split == "train" for table in chosen):
        chosen = [table for table in chosen if table.split]
    if left := [t.shown for t in tables if t not in chosen and not t.is_submission]:
        notes.append(Caution(f"these tables are not read: {first_few(left)}"))
    notes += (Caution(f"a table is not read: {error.message}") for error in errors)
    _check_alike(chosen)
    return chosen


def _linked(scan: Scan, tables: list[Table], finder: Finder, media: str | None) -> list[Table]:
    first = min(tables, key=lambda table: (table.split != "train", table.is_submission))
    columns = first_few(first.headings, 30)
    if media and not any(media in table.headings for table in tables):
        raise UsageError(f"{first.shown} has no column {media!r}", f"give --media one of {columns}")
    for table in tables:
        table.link(finder, media)
    if linked := next((table for table in tables if table.kinds and not table.is_submission), None):
        for table in tables:
            if table.split and not table.kinds and next(iter(linked.kinds)) in table.headings:
                # Its files are missing, which its rows will say.
                table.kinds = {
                    heading: kind for heading, kind in linked.kinds.items() if heading in table.headings
                }
        return [table for table in tables if table.kinds]
    if paths := first.path_headings:
        raise SourceError(
            f"{first.shown} names files such as {first.texts(paths[0])[0]!r}, and they are not there",
            f"give the folder that holds both the table and the files, or pass --media {NO_MEDIA} to keep "
            "the names as text",
        )
    if any(scan.media.values()):
        raise SourceError(
            f"no column of {first.shown} is known to name the media of {scan.source}",
            f"give --media one of {columns}; or pass --media {NO_MEDIA} for the table alone, or "
            "--read-as classes for the media alone",
        )
    if arrays := scan.named(*ARRAY_ENDINGS):
        raise SourceError(
            f"no column of {first.shown} names {as_text(arrays[0])}, and their rows are not paired by order",
            "save the labels as y.npy and pass --read-as arrays; give --media a column that names .npy "
            f"files; or pass --media {NO_MEDIA} for the table alone",
        )
    return tables


def _check_alike(tables: list[Table]) -> None:
    """Tables of one split follow each other. With other columns, they were meant to be joined."""
    firsts: dict[str, Table] = {}
    for table in tables:
        first = firsts.setdefault(table.split or "train", table)
        if set(first.headings) != set(table.headings) and not is_metadata(table.name):
            raise SourceError(
                f"{first.shown} and {table.shown} are of one split, but have different columns",
                "tables are not joined: merge them, or give the one that you mean as the path",
            )
