"""Finds the type of each column of a user's metadata, and converts its cells to that type.

A JSON value brings its own type. A table's cell is `Untyped` text, and the whole column decides what it is.
"""

import json
import math
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from sdcore.errors import SourceError
from sdcore.features import Feature
from sdcore.features.scalar import Value
from sdcore.features.sequence import Sequence

MAX_COLUMNS = 10_000
_MAX_LIST_DEPTH = 4

# No leading zero and no plus sign: 007 and +4930123456 are ids.
_INTEGER = re.compile(r"0|-?[1-9][0-9]*")
_DECIMAL = re.compile(r"[-+]?((0|[1-9][0-9]*)?\.[0-9]+|(0|[1-9][0-9]*)\.)([eE][-+]?[0-9]{1,3})?")
# Among whole numbers alone, 12e4 is as likely a hexadecimal id.
_POWER = re.compile(r"-?[1-9][0-9]*[eE][-+]?[0-9]{1,3}")
_DECIMAL_COMMA = re.compile(r"[-+]?(0|[1-9][0-9]*),[0-9]+([eE][-+]?[0-9]{1,3})?")
_THOUSANDS = re.compile(r"-?[1-9][0-9]{0,2}[.,][0-9]{3}")
_WORDS = (
    {"": "blank", "true": "bool", "false": "bool", "-0": "float"}
    | dict.fromkeys(["na", "n/a", "#n/a", "null", "none"], "absent")
    | dict.fromkeys(["nan", "inf", "-inf", "+inf", "infinity", "-infinity"], "float")
)
_EMPTY = {"blank", "absent", "null"}
_NUMBERS = {"int", "long", "float", "power", "comma", "comma?", "point?"}


class Untyped(str):
    """The text of a cell in a table."""

    __slots__ = ()


class Regional(Untyped):
    """A cell of a table that commas do not separate, where a comma may be a decimal mark."""

    __slots__ = ()


@dataclass(frozen=True)
class TypedColumn:
    feature: Feature
    convert: Callable[[Any], Any]
    description: str


def column_name(heading: str) -> str:
    """Lower case, so that the spelling of a header does not matter; and without what Lance forbids."""
    name = re.sub(r"[.`]", "_", heading.strip().lower()).encode("utf-8", "backslashreplace").decode()
    return "file_name" if re.fullmatch(r"file[ _-]?name", name) else name


def free_names(given: Collection[str], taken: Iterable[str]) -> dict[str, str]:
    """For each of a user's columns, its name in a cache whose own columns are `taken`."""
    names, used = {}, set(taken)
    for wanted in given:
        name = wanted
        while name in used or name.startswith("_row") or (name != wanted and name in given):
            name = f"metadata_{name}"
        used.add(name)
        names[wanted] = name
    return names


class ColumnSurvey:
    """Sees every row once, and keeps the first example of each kind of cell in each column."""

    def __init__(self) -> None:
        self._examples: dict[str, dict[str, tuple[str, Any]]] = {}
        self._cells: Counter[str] = Counter()

    def see(self, row: Mapping[str, Any], where: str) -> None:
        for name, cell in row.items():
            self._cells[name] += 1
            kinds = self._examples.setdefault(name, {})
            if (kind := _text_kind(cell) if isinstance(cell, Untyped) else _json_kind(cell)) not in kinds:
                kinds[kind] = (where, cell)
        if len(self._examples) > MAX_COLUMNS:
            raise SourceError(
                f"{where} brings the metadata past the limit of {MAX_COLUMNS:,} columns",
                "gather the values in one list or object",
            )

    def columns(self, rows: int) -> dict[str, TypedColumn]:
        """A column that fewer than `rows` rows mention is null in the rest."""
        null = {"null": ("", None)}
        decimal_commas = any("comma" in kinds and "text" not in kinds for kinds in self._examples.values())
        return {
            name: _decide(name, kinds if self._cells[name] >= rows else kinds | null, decimal_commas)
            for name, kinds in self._examples.items()
        }


def _text_kind(cell: Untyped) -> str:
    text = cell.strip()
    if len(text) > 40:
        return "text"
    if _INTEGER.fullmatch(text):
        return _integer_kind(int(text))
    if word := _WORDS.get(text.lower()):
        return word
    if isinstance(cell, Regional) and _THOUSANDS.fullmatch(text):
        return "comma?" if "," in text else "point?"
    if isinstance(cell, Regional) and _DECIMAL_COMMA.fullmatch(text):
        return "comma"
    if (_DECIMAL.fullmatch(text) or _POWER.fullmatch(text)) and math.isfinite(float(text)):
        return "float" if {".", "-", "+"} & set(text) else "power"
    return "text"


def _integer_kind(number: int) -> str:
    if abs(number) <= 1 << 53:
        return "int"
    return "long" if -(1 << 63) <= number < 1 << 63 else "text"


def _json_kind(value: Any, depth: int = 0) -> str:
    """A list's kind is that of its items after a "[" for each level; "[" alone is an empty list."""
    if value is None:
        return "null"
    if isinstance(value, bool):
        return "bool"
    if isinstance(value, int):
        return _integer_kind(value)
    if isinstance(value, float):
        return "float"
    if isinstance(value, bytes) and not depth:
        return "bytes"
    if isinstance(value, list) and depth < _MAX_LIST_DEPTH:
        items = {_json_kind(item, depth + 1) for item in value}
        common = _common_kind(items) if items else ""
        return "json" if common is None or "null" in items else f"[{common}"
    return "text" if isinstance(value, str) else "json"


def _common_kind(kinds: set[str]) -> str | None:
    """The one kind that holds all of `kinds` without loss."""
    if kinds and all(kind.startswith("[") for kind in kinds):
        inner = {kind[1:] for kind in kinds} - {""}
        common = _common_kind(inner) if inner else ""
        return None if common is None else f"[{common}"
    if kinds in ({"bool"}, {"text"}):
        return next(iter(kinds))
    if kinds and kinds <= {"int", "long"}:
        return "long" if "long" in kinds else "int"
    # A float would round a long integer, which is an id.
    is_float = kinds <= _NUMBERS - {"long"} and not kinds <= {"int", "power"}
    return "float" if is_float else None


def _decide(name: str, examples: Mapping[str, tuple[str, Any]], decimal_commas: bool) -> TypedColumn:
    kinds = set(examples) - _EMPTY
    if kinds == {"bytes"}:
        return TypedColumn(Value("binary", nullable="null" in examples), lambda cell: cell, "bytes")
    kind = _common_kind(kinds)
    if kind is None or kind == "text":
        description = "text"
        if kinds & _NUMBERS and "text" in kinds:
            where, cell = examples["text"]
            description += f", because of {str(cell)[:40]!r} at {where}"
        return TypedColumn(Value("string", nullable="null" in examples), _as_text, description)
    if kind == "float":
        _check_decimal_mark(name, examples, decimal_commas)
    dtype = {"bool": "bool", "int": "int64", "long": "int64", "float": "float64"}.get(
        kind.lstrip("["), "string"
    )
    if depth := kind.count("["):
        feature: Feature = Value(dtype)
        for _ in range(depth):
            feature = Sequence(feature)
        return TypedColumn(feature, _as_list, "list of " * depth + dtype)
    convert = {"bool": _as_bool, "int64": _as_int, "float64": _as_float}[dtype]
    description = f"{dtype}, from decimal commas" if kinds & {"comma", "comma?"} else dtype
    return TypedColumn(Value(dtype, nullable=not _EMPTY.isdisjoint(examples)), convert, description)


def _check_decimal_mark(name: str, examples: Mapping[str, tuple[str, Any]], decimal_commas: bool) -> None:
    """1,234 is a decimal only in a table that also holds one such as 1,5; and there 1.234 is in doubt."""
    if doubtful := examples.get("point?" if decimal_commas else "comma?"):
        raise SourceError(
            f"{doubtful[0]}: {str(doubtful[1])!r} in the column {name!r} may be a decimal or thousands",
            "save the numbers with a decimal point and without thousands separators",
        )


def is_filled(cell: Any) -> bool:
    return cell is not None and not (isinstance(cell, str) and _WORDS.get(cell.strip().lower()) in _EMPTY)


def _as_bool(cell: Any) -> bool | None:
    return str(cell).strip().lower() == "true" if is_filled(cell) else None


def _as_int(cell: Any) -> int | None:
    return int(cell) if is_filled(cell) else None


def _as_float(cell: Any) -> float | None:
    return float(cell.replace(",", ".") if isinstance(cell, str) else cell) if is_filled(cell) else None


def _as_list(cell: Any) -> list[Any]:
    return cell if isinstance(cell, list) else []


def _as_text(cell: Any) -> str | None:
    if cell is None or isinstance(cell, str):
        return None if cell is None else str(cell)
    return json.dumps(cell, ensure_ascii=False, default=str)
