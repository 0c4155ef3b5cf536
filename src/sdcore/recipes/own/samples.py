"""WebDataset shards: tars in which neighbouring files with one name up to the first dot form a sample."""

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from sdcore.errors import BadInput
from sdcore.features.media import KINDS
from sdcore.features.scalar import ClassLabel, Value
from sdcore.recipes.own.columns import ColumnSurvey, column_name
from sdcore.recipes.own.listing import Entry, Listing
from sdcore.recipes.own.tables import MAX_ROW_CHARACTERS, Row, json_object

MAX_CLASS_INDEX = 1_000_000
_WHOLE_NUMBER = re.compile(r"([-+]?[0-9]{1,100})(\.0*)?")
_ANNOTATIONS = ("cls", "json", "txt")
# More files than this under one key are a numbered series, such as cat.1.jpg, cat.2.jpg and so on.
_MAX_FIELDS = 64


@dataclass
class Sample:
    """`files` maps each field to its file, and `contents` to what was read of it."""

    files: dict[str, Entry]
    contents: dict[str, Any]

    @property
    def media(self) -> list[str]:
        """The first is the sample's main file."""
        return _main_first(n for n, entry in self.files.items() if entry.kinds)

    def label(self) -> int | str | None:
        """What the `.cls` file says; -1 is no class."""
        text = self._text("cls").strip() if "cls" in self.files else ""
        label = int(number[1]) if (number := _WHOLE_NUMBER.fullmatch(text)) else text
        return None if label in ("", -1) else label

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
            if len(sample.files) > _MAX_FIELDS:
                continue
            name = _field(entry, sample)
            sample.files[name] = entry
            sample.contents[name] = _annotation(entry) if name in _ANNOTATIONS else read(name, entry)
        yield sample


def _main_first(fields: Iterable[str]) -> list[str]:
    return sorted(fields, key=lambda name: (KINDS.index(name) if name in KINDS else len(KINDS), name))


def _key(entry: Entry) -> str:
    folder, _, filename = entry.name.rpartition("/")
    return f"{folder}/{filename.partition('.')[0]}"


def _field(entry: Entry, sample: Sample) -> str:
    """`1.jpg` and `1.png` both fill `image`; `1.depth.png` fills `depth_png`."""
    extension = column_name(entry.member.filename.partition(".")[2])
    usual = entry.kinds[0] if entry.kinds and entry.member.suffix == f".{extension}" else None
    return usual if usual and usual not in sample.files else extension


def _annotation(entry: Entry) -> bytes | BadInput:
    if entry.member.size > MAX_ROW_CHARACTERS:
        return BadInput(f"{entry.name} is over the limit of {MAX_ROW_CHARACTERS:,} bytes for an annotation")
    return entry.member.read()


class ShardSurvey:
    """What one pass over some tars shows of their samples."""

    def __init__(self) -> None:
        self.listing = Listing()
        self.columns = ColumnSurvey()
        self.labels: Counter[int | str | None] = Counter()
        # For each field, its files by suffix.
        self._fields: dict[str, Counter[str]] = defaultdict(Counter)
        self._kinds: dict[str, str | None] = {}
        self._annotated = 0
        self._loose_annotations = 0

    def see(self, sample: Sample) -> None:
        media, annotated = sample.media, any(name in sample.files for name in _ANNOTATIONS)
        if not media:
            self._loose_annotations += annotated
            return
        self._annotated += annotated
        self.listing.add(sample.files[media[0]])
        for name, entry in sample.files.items():
            # Names with dots in them would each bring a field of their own.
            if name in self._fields or len(self._fields) < 16 * _MAX_FIELDS:
                self._fields[name][entry.member.suffix] += 1
                self._kinds.setdefault(name, next(iter(entry.kinds), None))
        try:
            self.labels[sample.label()] += 1
            self.columns.see(sample.cells(), sample.files[media[0]].name)
        except BadInput:
            # The build meets it again, and reports it under the sample's name.
            return

    @property
    def fields(self) -> dict[str, str | None]:
        """The fields that most samples have, other than annotations, each with its kind of media, if any."""
        common = (name for name, files in self._fields.items() if 2 * files.total() > len(self.listing))
        return {name: self._kinds[name] for name in _main_first(common) if name and name not in _ANNOTATIONS}

    @property
    def is_webdataset(self) -> bool:
        paired = 2 * self._annotated > len(self.listing) and self._annotated > self._loose_annotations
        return paired and any(self.fields.values())

    @property
    def files_used(self) -> Counter[str]:
        """How many files of each suffix go into the samples."""
        return sum((self._fields.get(name, Counter()) for name in [*self.fields, *_ANNOTATIONS]), Counter())

    @cached_property
    def _is_numbered(self) -> bool:
        """Whether most `.cls` files hold a number. Among names such as A320, 747 is a name too."""
        numbers = sum(count for label, count in self.labels.items() if isinstance(label, int))
        return 2 * numbers > self.labels.total() - self.labels[None]

    def label_feature(self) -> ClassLabel | Value | None:
        """The column that `.cls` files give. A number stays that number, even one that can be no index."""
        unlabelled = self.labels[None] > 0
        if not self._is_numbered:
            names = sorted({str(label) for label in self.labels if label is not None})
            return ClassLabel(names, unlabelled=unlabelled) if names else None
        numbers = [label for label in self.labels if isinstance(label, int)]
        if min(numbers) < 0 or max(numbers) >= MAX_CLASS_INDEX:
            return Value("int64")
        return ClassLabel([str(index) for index in range(max(numbers) + 1)], unlabelled=unlabelled)

    def label_of(self, sample: Sample) -> int | str:
        label = sample.label()
        if self._is_numbered and isinstance(label, str):
            raise BadInput(f"{sample.files['cls'].name} says {label[:40]!r}, and most others hold a number")
        return -1 if label is None else label if self._is_numbered else str(label)
