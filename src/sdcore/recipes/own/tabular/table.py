"""One table, and what its first rows show of its columns: which name files, and which gives the split."""

import itertools
import posixpath
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from sdcore.errors import BadInput, SourceError, UsageError
from sdcore.events import Caution, first_few
from sdcore.recipes.own.columns import column_name, is_filled
from sdcore.recipes.own.file_columns import names_mask
from sdcore.recipes.own.labels import written_label
from sdcore.recipes.own.listing import as_text
from sdcore.recipes.own.names import (
    DEPTH_WORDS,
    PICTURE_WORDS,
    is_just_split,
    is_submission,
    split_folders,
    split_named,
    words,
)
from sdcore.recipes.own.scan import Scan
from sdcore.recipes.own.tables import Row, place, table_rows
from sdcore.recipes.own.tabular.finding import Finder, Found, kind_named
from sdcore.recipes.own.tabular.objects import lists_of
from sdcore.store.address import check_name

_HEAD_ROWS = 200
_SPLIT_HEADINGS = ("split", "splits", "set", "subset", "dataset", "partition", "phase", "usage", "datasplit")
# Such as is_valid, and CUB's is_training_img.
_FLAG_HEADING = re.compile(
    r"is[ _-]?(val|valid|validation|test|testing|train|training)([ _-]?(set|img|image))?"
)
_TRUTHS = {"true": True, "1": True, "false": False, "0": False}
_ID_HEADING = re.compile(r"(?<![a-z])id|id$|file|path|name|image|img|photo|picture|audio|clip|video")
_PATH_ENDING = re.compile(r"[ _-]?(file[ _-]?name|file[ _-]?path|path|file)$")


class Table:
    def __init__(self, scan: Scan, name: str) -> None:
        self._scan, self.name, self.shown = scan, name, as_text(name)
        self.folder, _, filename = self.shown.rpartition("/")
        self.notes: list[str | Caution] = []
        self.head = [row for _, row in itertools.islice(self._numbered(self.notes), _HEAD_ROWS)]
        self.headings = list(dict.fromkeys(heading for row in self.head for heading in row))
        self.is_submission = is_submission(filename)
        self.split = "test" if self.is_submission else split_of_name(self.shown, bool(scan.wrapper))
        if "partition" in self.headings and "partition" in words(filename):
            # CelebA's list_eval_partition.csv is no validation table.
            self.split = None
        self.split_heading = next(filter(self._gives_split, self.headings), None)
        # The headings of the columns that name files, the main one first, each with its kind of file.
        self.kinds: dict[str, str] = {}

    def _numbered(self, notes: list[str | Caution]) -> Iterator[tuple[int, Row]]:
        for entry in self._scan.open([self.name]):
            yield from table_rows(entry.member, self.shown, notes)

    def rows(self) -> Iterator[tuple[str, Row]]:
        for number, row in self._numbered([]):
            yield place(self.shown, number), row

    def texts(self, heading: str) -> list[str]:
        """Of the first rows."""
        return list(filter(None, (text_of(row.get(heading)) for row in self.head)))

    @property
    def has_objects(self) -> bool:
        return any(lists_of(row.get("objects")) for row in self.head)

    @property
    def path_headings(self) -> list[str]:
        """Those whose cells look like names of files, whether or not there are any."""
        return [h for h in self.headings if 2 * sum(map(bool, map(kind_named, t := self.texts(h)))) > len(t)]

    @property
    def list_headings(self) -> list[str]:
        """Those whose cells are lists of names of files."""
        lists = ((h, cell) for row in self.head for h, cell in row.items() if cell and isinstance(cell, list))
        return list(dict.fromkeys(h for h, cell in lists if isinstance(cell[0], str) and kind_named(cell[0])))

    def _gives_split(self, heading: str) -> bool:
        bare = re.sub(r"[ _-]", "", heading)
        if _FLAG_HEADING.fullmatch(heading):
            return True
        if bare in _SPLIT_HEADINGS and any(map(split_named, self.texts(heading))):
            return True
        if self._holds_only_splits(heading):
            return True
        if bare in ("split", "partition"):
            self.notes.append(
                Caution(
                    f"{self.shown}: the column {heading} says neither train, val nor test: it gives no split"
                )
            )
        return False

    def _holds_only_splits(self, heading: str) -> bool:
        """Under any heading, such as `mode` or `fold`. The first rows alone may all show trains."""
        if not (texts := self.texts(heading)) or not all(map(is_just_split, texts)):
            return False
        said = {text_of(row.get(heading)) for _, row in self.rows()}
        # `train_1` is an id.
        is_plain = all(is_just_split(text) and not re.search("[0-9]", text) for text in said)
        return (
            is_plain
            and len(set(map(split_named, said))) > 1
            and not re.search("class|label|categor", heading)
        )

    def split_of(self, row: Row) -> str | None:
        if self.split_heading is None:
            return self.split
        cell = row.get(self.split_heading)
        text = "" if cell is None else str(cell).strip().lower()
        if flag := _FLAG_HEADING.fullmatch(self.split_heading):
            if text in _TRUTHS:
                named = split_named(flag[1])
                return named if _TRUTHS[text] else "test" if named == "train" else "train"
        else:
            with suppress(UsageError):
                return split_named(str(cell)) or check_name(text, "split")
        raise BadInput(f"the row has {text[:40]!r} for its {self.split_heading}, which names no split")

    def file_of(self, finder: Finder, row: Row, heading: str, split: str | None) -> Found | None:
        if not (text := text_of(row.get(heading))):
            return None
        return finder.find(text, self.folder, split, heading, self.kinds.get(heading))

    def link(self, finder: Finder, media: str | None) -> None:
        """Find the columns that name files. `media` is the heading of the main one, if that was said."""
        paths = self.path_headings
        found = {heading: self._found(finder, heading) for heading in paths}
        ids = [h for h in self.headings if h not in paths and (h == media or (not paths and _may_be_id(h)))]
        is_short = any(len(found[heading]) < len(self.texts(heading)) for heading in paths)
        if ids or is_short:
            finder.may_hold_ids(everywhere=is_short or media is not None)
            found = {heading: self._found(finder, heading) for heading in [*paths, *ids]}
        # Any column of small numbers names some of 1.jpg, 2.jpg and so on.
        for heading in ids:
            texts = self.texts(heading)
            if all(map(str.isdigit, texts)) and 2 * len(set(found[heading])) <= len(set(texts)):
                found[heading] = []
        linked = [heading for heading, files in found.items() if files]
        for heading in [heading for heading in paths if linked and not found[heading] and heading != media]:
            # Without its masks, or with nothing but masks, a row is a bad one.
            if _is_companion(heading) or (media is None and all(map(_is_companion, linked))):
                linked.append(heading)
            else:
                self.notes.append(Caution(f"{self.shown}: {heading} stays text, for its files are not there"))
        if media in self.headings:
            linked = [media, *(heading for heading in linked if heading != media)]
        elif linked and not paths:
            linked = [self._id_heading({heading: set(found[heading]) for heading in linked})]
        else:
            linked.sort(key=_rank)
        for heading in linked:
            if re.search("[0-9]", heading) and heading not in paths and finder.has_stem(heading):
                raise SourceError(
                    f"{self.shown} starts with a row: {heading!r} is the name of a file",
                    "add a line of headings above it, such as id,label",
                )
            kinds = Counter(file.kind for file in found[heading]) or Counter(
                filter(None, map(kind_named, self.texts(heading)))
            )
            if not found[heading] or all(found[heading] != found[other] for other in self.kinds):
                self.kinds[heading] = max(kinds, key=kinds.__getitem__, default=self._scan.kind)

    def _found(self, finder: Finder, heading: str) -> list[Found]:
        files = []
        for row in self.head:
            with suppress(BadInput):
                files.append(self.file_of(finder, row, heading, self.split_of(row)))
        return list(filter(None, files))

    def _id_heading(self, found: dict[str, set[Found]]) -> str:
        most = max(map(len, found.values()))
        best = [heading for heading, files in found.items() if 2 * len(files) > most]
        pictured = [heading for heading in best if re.search("image|img|file|path", heading)]
        if len(pictured or best) > 1:
            raise SourceError(
                f"{self.shown}: any of the columns {first_few(best)} may name the files",
                "choose with --media COLUMN",
            )
        return (pictured or best)[0]

    def column_of(self, heading: str) -> str:
        """The name in the cache of a column of files. `a_file_name` gives `a`, as it does in `datasets`."""
        is_named = heading.endswith("_file_name") and posixpath.basename(self.shown).startswith("metadata.")
        if heading == next(iter(self.kinds)) and not is_named:
            return self.kinds[heading]
        return column_name(_PATH_ENDING.sub("", heading)) or heading

    def restates_folders(self) -> bool:
        """Whether a column says nothing but the name of each file's folder."""
        main = next(iter(self.kinds))
        folders = [posixpath.dirname(text_of(row.get(main))).rpartition("/")[2] for row in self.head]
        return any(self.texts(heading) == folders for heading in self.headings)


def split_of_name(name: str, is_wrapped: bool) -> str | None:
    """From a file's own name, else from its folders."""
    *folders, filename = name.split("/")
    steps = [folder.partition(".")[0] for folder in folders[is_wrapped:]]
    return split_named(filename) or next(filter(None, map(split_folders(steps).get, steps)), None)


def text_of(cell: Any) -> str:
    """A cell as the name of a file. pandas turns a column of whole numbers with a gap into floats."""
    if isinstance(cell, float) or (isinstance(cell, str) and cell.endswith(".0")):
        cell = written_label(cell)
    return str(cell).strip() if isinstance(cell, str | int) and is_filled(cell) else ""


def _may_be_id(heading: str) -> bool:
    return bool(_ID_HEADING.search(heading)) and not re.search("class|label|categor", heading)


def _is_companion(heading: str) -> bool:
    return names_mask(heading) or not DEPTH_WORDS.isdisjoint(words(heading))


def _rank(heading: str) -> tuple[bool, ...]:
    return heading != "file_name", _is_companion(heading), PICTURE_WORDS.isdisjoint(words(heading))
