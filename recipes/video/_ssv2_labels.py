"""The annotation files of Something-Something V2."""

import csv
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sdcore.errors import SourceError
from sdcore.sources.archives import Member, members, missing
from sdcore.sources.formats.index_files import IndexFile, plain_file
from sdcore.sources.labels.listed_files import Listed

_LISTS = ("labels", "train", "validation", "test")
# The older release has these as loose files, and no answers for `test`.
LOOSE_NAMES = {key: f"something-something-v2-{key}.json" for key in _LISTS}
_PACKED_KEYS = {f"{key}.json": key for key in _LISTS} | {"test-answers.csv": "answers"}
_HINT = "use the label files as they were published"


@dataclass(frozen=True)
class Annotations:
    files: Mapping[str, Member]
    place: Path

    @classmethod
    def packed(cls, path: Path) -> "Annotations":
        """From the published zip, or a folder that it was unpacked into."""
        files: dict[str, Member] = {}
        for member in members(path):
            if member.filename in _PACKED_KEYS:
                files.setdefault(_PACKED_KEYS[member.filename], member)
        return cls(files, path)

    @classmethod
    def loose(cls, paths: Mapping[str, Path]) -> "Annotations":
        return cls({key: plain_file(path, LOOSE_NAMES[key]) for key, path in paths.items()}, paths["labels"])

    @property
    def has_answers(self) -> bool:
        return "answers" in self.files

    def _read(self, key: str) -> IndexFile:
        if key not in self.files:
            raise missing(self.place, f"labels/{key}.json")
        return IndexFile.of(self.files[key])

    def class_names(self) -> list[str]:
        file = self._read("labels")
        try:
            names = {int(index): name for name, index in file.json().items()}
            if names:
                return [names[index] for index in range(len(file.json()))]
        except (AttributeError, KeyError, TypeError, ValueError):
            pass
        raise SourceError(f"{file.where} does not number its classes from 0 without a gap", _HINT)

    def clips(self, splits: Sequence[str]) -> dict[str, Listed]:
        """The split and columns of each clip, by its file name."""
        listed: dict[str, Listed] = {}
        for split in splits:
            file = self._read(split)
            answers = self._answers() if split == "test" and self.has_answers else None
            entries = file.json()
            if not isinstance(entries, list):
                raise SourceError(f"{file.where} is not a list of clips", _HINT)
            for number, entry in enumerate(entries, 1):
                try:
                    columns = _test_columns(entry, answers) if split == "test" else _columns(entry)
                except (AttributeError, KeyError, TypeError) as error:
                    problem = (
                        f"has no {error}" if isinstance(error, KeyError) else "is not shaped like a clip's"
                    )
                    raise SourceError(f"{file.where}: entry {number} {problem}", _HINT) from error
                if (name := f"{columns['id']}.webm") in listed:
                    raise SourceError(f"{file.where} lists the clip {columns['id']} a second time", _HINT)
                listed[name] = Listed(split, columns)
        return listed

    def _answers(self) -> dict[str, str]:
        file = self._read("answers")
        answers: dict[str, str] = {}
        # Class names hold commas, so only a semicolon separates.
        lines = csv.reader(io.StringIO(file.text), delimiter=";", skipinitialspace=True)
        try:
            for line in lines:
                if not (cells := [cell.strip() for cell in line if cell.strip()]):
                    continue
                if len(cells) != 2:
                    raise csv.Error("expected an id and a class, separated by a semicolon")
                if answers.setdefault(cells[0], cells[1]) != cells[1]:
                    raise csv.Error(f"a second class for the clip {cells[0]}")
        except csv.Error as error:
            raise SourceError(f"{file.where}, line {lines.line_num}: {error}", _HINT) from error
        return answers


def _columns(entry: dict[str, Any]) -> dict[str, Any]:
    # The field named `label` is a free caption. The class is the template without its brackets.
    return {
        "id": str(entry["id"]),
        "label": entry["template"].replace("[", "").replace("]", ""),
        "template": entry["template"],
        "caption": entry["label"],
        "placeholders": entry["placeholders"],
    }


def _test_columns(entry: dict[str, Any], answers: Mapping[str, str] | None) -> dict[str, Any]:
    clip = str(entry["id"])
    if answers is not None and clip not in answers:
        raise SourceError(f"test-answers.csv has no line for the clip {clip}", _HINT)
    name = answers[clip] if answers else None
    return {"id": clip, "label": name, "template": name or "", "caption": "", "placeholders": ()}
