"""WebDataset shards: tars in which neighbouring files with one name up to the first dot form a sample."""

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

from sdcore.errors import BadInput, SourceError
from sdcore.features.media import KINDS
from sdcore.recipes.own.columns import ColumnSurvey, column_name
from sdcore.recipes.own.file_columns import ARRAY, FileColumn, names_mask
from sdcore.recipes.own.labels import Labels, written_label
from sdcore.recipes.own.listing import Entry, Listing, is_archive_name
from sdcore.recipes.own.names import DEPTH_WORDS, PICTURE_WORDS, split_named, words
from sdcore.recipes.own.tables import MAX_ROW_CHARACTERS, Row, json_object
from sdcore.sources.archives.split_folders import split_and_rest, split_level

ANNOTATIONS = ("cls", "json", "txt")
# Suffixes that the webdataset library writes, and that seldom lie beside pictures elsewhere.
_OF_WEBDATASET = ("cls", "cls2", "npz", "pyd", "pth", "ten", "msg", "mp", "msgpack")
# More files than this under one key are a numbered series, such as cat.1.jpg, cat.2.jpg and so on.
_MAX_FIELDS = 64
# A lone README.txt or stats.json is no sample.
_STRAY = re.compile(r"[A-Za-z_ -]{4,}")


@dataclass
class Sample:
    """`files` maps each extension, such as `mask_png`, to its file, and `contents` to what was read of it."""

    files: dict[str, Entry]
    contents: dict[str, Any]
    fault: BadInput | None = None

    @cached_property
    def main(self) -> Entry:
        """The file that gives the row its name, with the folder that gives its split."""
        entry = self.files[min(self.files, key=lambda name: _rank(name, _kind(self.files[name])))]
        return entry._replace(folder=shard_folder(entry))

    @property
    def is_row(self) -> bool:
        name, entry = next(iter(self.files.items()))
        if len(self.files) > 1 or entry.kinds:
            return any(name in ANNOTATIONS or _kind(entry) for name, entry in self.files.items())
        return name in (*ANNOTATIONS, "npy") and not _STRAY.fullmatch(entry.member.stem)

    def label(self) -> int | str | None:
        return written_label(self._text("cls")) if "cls" in self.files else None

    def cells(self) -> Row:
        """The members of the `.json` file, and the text of the `.txt` file."""
        try:
            row = json_object(self._text("json")) if "json" in self.files else {}
        except ValueError as error:
            raise BadInput(f"{self.files['json'].name} is not a usable JSON object: {error}") from error
        return row | ({"txt": self._text("txt")} if "txt" in self.files else {})

    def _text(self, name: str) -> str:
        content = self.contents[name]
        if isinstance(content, BadInput):
            raise content
        try:
            return str(content, "utf-8-sig")
        except UnicodeError as error:
            raise BadInput(f"{self.files[name].name} is not UTF-8 text ({error})") from error


def samples(entries: Iterable[Entry], read: Callable[[str, Entry], Any]) -> Iterator[Sample]:
    """`read` is called on each file while the stream stands at it; annotations are always read."""
    for _, group in itertools.groupby(entries, _key):
        sample = Sample({}, {})
        for entry in group:
            name = _extension(entry.member.filename.partition(".")[2])
            if name in sample.files:
                sample.fault = BadInput(f"the sample has {entry.member.filename} twice")
            elif len(sample.files) > _MAX_FIELDS:
                sample.fault = BadInput(f"the sample has more than {_MAX_FIELDS} files")
            else:
                sample.files[name] = entry
                sample.contents[name] = _annotation(entry) if name in ANNOTATIONS else read(name, entry)
        yield sample


_extension = lru_cache(4096)(column_name)


def _kind(entry: Entry) -> str | None:
    return entry.kinds[0] if entry.kinds else ARRAY if entry.name.lower().endswith(".npy") else None


@lru_cache(4096)
def _rank(extension: str, kind: str | None) -> tuple[Any, ...]:
    """Plain media come first, and what only describes a picture last."""
    said = words(extension)
    if kind in KINDS and "_" not in extension:
        return 0, KINDS.index(kind), extension not in ("jpg", "jpeg")
    is_companion = names_mask(extension) or not DEPTH_WORDS.isdisjoint(said)
    return 1 + (kind not in KINDS) + (kind is None), is_companion, PICTURE_WORDS.isdisjoint(said), extension


def shard_folder(entry: Entry) -> str:
    """Its folder, as if `val-0000.tar` lay in `validation`. A split's folder around the tar counts more."""
    return _placed(entry.name.rpartition("/")[0], entry.folder)


@lru_cache(4096)
def _placed(through_archives: str, folder: str) -> str:
    steps = through_archives.split("/")
    at = max((level for level, step in enumerate(steps) if is_archive_name(step)), default=-1)
    if at < 0 or split_level(steps[:at]) >= 0 or not (split := split_named(steps[at])):
        return folder
    # A folder around the tar may be its class, as in cats/train-0.tar.
    return "/".join([split, *steps[:at], *split_and_rest(steps[at + 1 :])[1]])


def _key(entry: Entry) -> str:
    folder, _, filename = entry.name.rpartition("/")
    return f"{folder}/{filename.partition('.')[0]}"


def _annotation(entry: Entry) -> bytes | BadInput:
    if entry.member.size > MAX_ROW_CHARACTERS:
        return BadInput(f"{entry.name} is over the limit of {MAX_ROW_CHARACTERS:,} bytes for an annotation")
    return entry.member.read()


class ShardSurvey:
    """What one pass over some tars shows of their samples: `look` at each file, then `see` its sample."""

    def __init__(self) -> None:
        self.listing = Listing()
        self.columns = ColumnSurvey()
        self.labels = Labels()
        # It matters only if these are shards.
        self.error: SourceError | None = None
        # For each extension, its files by suffix.
        self._files: dict[str, Counter[str]] = defaultdict(Counter)
        self._types: dict[str, FileColumn] = {}
        # The extensions such as `png` that stand in a sample beside another of their kind, such as `jpg`.
        self._seconds: set[str] = set()
        self._counts: Counter[str] = Counter()
        self._archive = ""
        self._extensions_of_key: dict[int, int] = {}

    def look(self, extension: str, entry: Entry) -> None:
        # Names with dots in them would each bring an extension of their own.
        if extension not in self._types and len(self._types) < 16 * _MAX_FIELDS:
            self._types[extension] = FileColumn(extension, _kind(entry))
        if extension in self._types:
            self._types[extension].see(entry.member)

    def see(self, sample: Sample) -> None:
        if not sample.is_row:
            self._counts["loose annotations"] += any(name in sample.files for name in ANNOTATIONS)
            return
        self.listing.add(sample.main)
        media = [name for name, entry in sample.files.items() if entry.kinds]
        is_annotated = any(name in sample.files for name in ANNOTATIONS)
        self._counts["with media"] += bool(media)
        self._counts["annotated" if media else "loose annotations"] += is_annotated
        self._counts["several"] += len(sample.files) > 1
        if media and len(sample.files) == 1:
            self._counts["bare test"] += sample.main.folder.partition("/")[0] == "test"
        for name, entry in sample.files.items():
            if name in self._types or name in ANNOTATIONS:
                self._files[name][entry.member.suffix] += 1
        if len(plain := [name for name in media if "_" not in name]) > 1:
            kinds = [sample.files[name].kinds[0] for name in plain]
            for kind in set(kinds):
                alike = [name for name, own in zip(plain, kinds, strict=True) if own == kind]
                self._seconds.update(
                    sorted(alike, key=lambda name: (name in self._seconds, _rank(name, kind)))[1:]
                )
        self._check_order(sample)
        try:
            self.labels.counts[sample.label()] += 1
            self.columns.see(sample.cells(), sample.main.name)
        except BadInput:
            # The build meets it again, and reports it under the sample's name.
            return
        except SourceError as error:
            self.error, self.columns = self.error or error, ColumnSurvey()

    def _check_order(self, sample: Sample) -> None:
        """A key may come again with a whole sample. With other files, it is the rest of the first."""
        if self._archive != sample.main.member.origin:
            self._archive, self._extensions_of_key = sample.main.member.origin, {}
        known = [*ANNOTATIONS, *itertools.islice(self._types, _MAX_FIELDS)]
        own = sum(1 << bit for bit, name in enumerate(known) if name in sample.files)
        if own and not own & self._extensions_of_key.setdefault(hash(_key(sample.main)), own):
            self._counts["scattered"] += 1
            self.error = self.error or SourceError(
                f"{sample.main.name} does not follow the other files of its sample",
                "write the tar with tar --sort=name; or pass --read-as classes for a row per media file",
            )

    @cached_property
    def fields(self) -> dict[str, FileColumn]:
        """By extension, the main one first. `1.jpg` and `2.png` share the column `image`."""
        names = [name for name in self._types if name and name in self._files]
        fields: dict[str, FileColumn] = {}
        shared: dict[str, FileColumn] = {}
        for name in sorted(names, key=lambda name: _rank(name, self._types[name].kind)):
            fields[name] = column = self._types[name]
            if column.kind in KINDS and "_" not in name and name not in self._seconds:
                fields[name] = shared.setdefault(column.kind, FileColumn(column.kind, column.kind))
                fields[name].largest = max(fields[name].largest, column.largest)
        counts: Counter[FileColumn] = Counter()
        for name, column in fields.items():
            counts[column] += self._files[name].total()
        return {
            name: column
            for name, column in fields.items()
            if 2 * counts[column] > len(self.listing) or (column.takes_gaps and len(fields) <= _MAX_FIELDS)
        }

    def count(self, column: FileColumn) -> int:
        """How many samples have a file for it."""
        return sum(self._files[name].total() for name, own in self.fields.items() if own is column)

    @property
    def sign(self) -> str | None:
        """What shows that the tars are shards, and not any archive of files."""
        counts = self._counts
        # Test samples often come without the rest, and may be the most.
        bare = counts["bare test"] if counts["bare test"] < len(self.listing) else 0
        rows = len(self.listing) - bare
        common = [c for c in dict.fromkeys(self.fields.values()) if c.kind and 2 * self.count(c) > rows]
        is_annotated = 2 * counts["annotated"] > counts["with media"] - bare
        if is_annotated and counts["annotated"] > counts["loose annotations"] and self.fields:
            return "neighbouring files in a tar share a name"
        # In cat.1.jpg, the number counts the pictures.
        named = [column for column in common if not column.name[0].isdigit()]
        is_complete = 2 * counts["several"] > rows and (counts["with media"] or rows > 1)
        has_own = any(name.rpartition("_")[2] in _OF_WEBDATASET for name in self._files)
        if is_complete and (len(named) > 1 or has_own or not counts["with media"]):
            return "neighbouring files in a tar share a name"
        if counts["scattered"] and "cls" in self._files:
            return "a tar holds .cls files"
        folders = set(self.listing.folders)
        has_one_kind = len(common) == len({*self.fields.values()}) == 1
        if has_one_kind and 1 < len(folders) <= 3:
            # Bare pictures in train-0000.tar and val-0000.tar.
            tars = sorted({name.rpartition("/")[0].rpartition("/")[2] for name in self.listing.names})
            if all(re.search(r"[0-9]\.(tar|tgz)[.a-z0-9]*$", tar) for tar in tars):
                return next(filter(split_named, tars), None)
        return None

    @property
    def files_used(self) -> Counter[str]:
        """How many files of each suffix go into the samples."""
        return sum((self._files.get(name, Counter()) for name in [*self.fields, *ANNOTATIONS]), Counter())
