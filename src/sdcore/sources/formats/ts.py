"""Time series as text: `.ts` files, and the ARFF and TSV forms of the UCR and UEA archives."""

import io
import re
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from sdcore.errors import BadInput, SourceError
from sdcore.examples import Examples
from sdcore.features import ClassLabel, Feature, Sequence as ListOf, Series, Value
from sdcore.sources.archives import Member, members, missing
from sdcore.sources.archives.streams import reading
from sdcore.sources.formats.ts_header import Header, Lines, read_header, unquoted

# Room for a case of a few million values.
MAX_LINE_LENGTH = 1 << 25
_SUFFIXES = (".ts", ".arff", ".tsv")
_STAMPED_VALUE = re.compile(r"\(([^(),]+),([^(),]+)\)\s*(?:,\s*(?=\()|\Z)")


def find_ts(path: Path, *stems: str) -> "TsFile":
    """The file with the earliest of `stems` that `path` holds, as `.ts` if it is there in several forms."""
    wanted = [f"{stem}{suffix}".lower() for stem in stems for suffix in _SUFFIXES]
    found: dict[str, Member] = {}
    for member in members(path):
        if (name := member.filename.lower()) in wanted:
            found.setdefault(name, member)
            if name == wanted[0]:
                break
    if not found:
        raise missing(path, f"{stems[0]}.ts")
    return TsFile(found[min(found, key=wanted.index)])


class TsFile:
    """It is read line by line, and nothing is allocated on the word of its header."""

    def __init__(self, member: Member) -> None:
        self.member = member

    def features(self) -> dict[str, Feature]:
        """Values are float64, which keeps every digit that these files have."""
        with closing(self._lines()) as lines:
            header = self._header(lines)
        columns: dict[str, Feature] = {"series": Series("float64")}
        if header.labelled:
            columns["label"] = ClassLabel(names=header.classes) if header.classes else Value("float64")
        if header.timestamps:
            columns["timestamps"] = ListOf(ListOf(Value("string")))
        return columns

    def examples(self) -> Examples:
        """A case that cannot be read is a `BadInput`. Its key has the line's number."""
        lines = self._lines()
        header = self._header(lines)
        classes = frozenset(header.classes or ())
        number = 0
        for number, line in lines:
            key = f"{self.member.filename}, line {number}"
            try:
                yield key, self._case(line, header, classes)
            except ValueError as error:
                yield key, BadInput(str(error))
        if not number:
            raise SourceError(f"{self.member.where} has no cases", "check that the file is complete")

    def _lines(self) -> Generator[tuple[int, str], None, None]:
        with reading(self.member.where):
            # Comments are not always UTF-8; a stray byte anywhere else is refused where it stands.
            text = io.TextIOWrapper(self.member.open(), "utf-8-sig", "replace")
        number = 0
        while line := text.readline(MAX_LINE_LENGTH + 1):
            number += 1
            if len(line) > MAX_LINE_LENGTH:
                raise SourceError(
                    f"{self.member.where}, line {number}: a line may have {MAX_LINE_LENGTH:,} characters",
                    "check that this is a text file with one case on each line",
                )
            if (line := line.strip()) and line[0] not in "#%":
                yield number, line

    def _header(self, lines: Lines) -> Header:
        if self.member.suffix != ".tsv":
            return read_header(lines, self.member.where, arff=self.member.suffix == ".arff")
        labels = set()
        for number, line in self._lines():
            label = line.partition("\t")[0]
            if not (number_of_class := _class_number(label)):
                raise SourceError(
                    f"{self.member.where}, line {number}: {label[:40]!r} is not a class number",
                    "a line has a whole number and then the values, with tabs between them",
                )
            labels.add(number_of_class)
        if not labels:
            raise SourceError(f"{self.member.where} has no cases", "check that the file is complete")
        return Header(classes=sorted(sorted(labels), key=int), channels=1, equal_length=True)

    def _case(self, line: str, header: Header, classes: frozenset[str]) -> dict[str, Any]:
        case: dict[str, Any] = {}
        channels, label = self._split(line, header)
        if header.timestamps:
            channels, case["timestamps"] = map(list, zip(*map(_without_times, channels), strict=True))
        case["series"] = series = _numbers(channels)
        if header.classes:
            if label not in classes:
                raise ValueError(f"the label {label[:40]!r} is not one of the header's classes")
            case["label"] = label
        elif header.regression:
            case["label"] = _number(label)
        if header.channels not in (None, len(series)):
            raise ValueError(f"the case has {len(series)} channels where {header.channels} belong")
        if header.equal_length and header.length not in (None, series.shape[1]):
            raise ValueError(f"the case has {series.shape[1]} time steps where {header.length} belong")
        # What the header leaves open, the first good case settles.
        header.channels, header.length = series.shape
        return case

    def _split(self, line: str, header: Header) -> tuple[list[str], str]:
        """The text of each channel, and of the label."""
        if self.member.suffix == ".tsv":
            label, _, values = line.partition("\t")
            if "," in values:
                raise ValueError("a value has a comma in it; write decimals with a point")
            return [values.replace('"', "").replace("\t", ",")], _class_number(label)
        if self.member.suffix == ".arff":
            values, _, label = line.rpartition(",")
            return unquoted(values).split("\\n"), unquoted(label)
        fields = re.split(r"(?<=\))\s*:", line) if header.timestamps else line.split(":")
        if not header.labelled:
            return fields, ""
        if len(fields) < 2:
            raise ValueError("the case does not end in a colon and a label")
        return fields[:-1], fields[-1].strip()


def _class_number(label: str) -> str:
    """A whole number without the quotes or ".0" of a spreadsheet; nothing for any other text."""
    found = re.fullmatch(r"(-?[0-9]{1,18})(?:\.0+)?", unquoted(label))
    return found[1] if found else ""


def _without_times(channel: str) -> tuple[str, list[str]]:
    pairs = list(_stamped_values(channel.strip()))
    return ",".join(value for _, value in pairs), [time.strip() for time, _ in pairs]


def _stamped_values(channel: str) -> Iterator[tuple[str, str]]:
    position = 0
    while position < len(channel):
        if not (found := _STAMPED_VALUE.match(channel, position)):
            raise ValueError(f"expected (time,value), got {channel[position : position + 40]!r}")
        yield found[1], found[2]
        position = found.end()


def _numbers(channels: Sequence[str]) -> np.ndarray:
    if not all(channel.strip() for channel in channels):
        raise ValueError("a channel has no values")
    if len({channel.count(",") for channel in channels}) > 1:
        raise ValueError("the channels of the case differ in length")
    try:
        return np.loadtxt([c.replace("?", "nan") for c in channels], delimiter=",", comments=None, ndmin=2)
    except ValueError as error:
        for channel in channels:
            for found in re.finditer(r"(?:^|,)([^,]*)", channel):
                _number(found[1])
        raise ValueError("a value is not a plain decimal number") from error


def _number(text: str) -> float:
    try:
        return float(text.replace("?", "nan"))
    except ValueError:
        raise ValueError(f"{text[:40]!r} is not a number; a missing value is written ?") from None
