"""Checks of a step's arguments. A file gives them as text, so each is checked where it is read."""

import difflib
import math
import reprlib
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from sdcore.errors import UsageError

MAX_SIDE = 65_535
Size = int | Sequence[int]
Keys = str | Sequence[str]


def wrong(name: str, value: Any, wanted: str) -> UsageError:
    quoted = isinstance(value, str) and "number" in wanted
    return UsageError(f"{name} is {reprlib.repr(value)}", f"give {wanted}{', without quotes' * quoted}")


def closest(word: object, known: Iterable[object], cutoff: float = 0.6) -> str | None:
    spellings = {str(name).lower(): str(name) for name in known}
    matches = difflib.get_close_matches(str(word)[:100].lower(), spellings, 1, cutoff)
    return spellings[matches[0]] if matches else None


def flag(name: str, value: Any) -> bool:
    if isinstance(value, bool | np.bool_ | int) and value in (0, 1):
        return bool(value)
    raise wrong(name, value, "true or false, without quotes")


def _is_number(value: Any) -> bool:
    finite = isinstance(value, float | np.floating) and math.isfinite(value)
    return finite or (isinstance(value, int | np.integer) and not isinstance(value, bool))


def number(name: str, value: Any, low: float = -1e30, high: float = 1e30) -> float:
    if _is_number(value) and low <= value <= high:
        return float(value)
    bounds = f" from {low:g} to {high:g}" if high < 1e30 else f" of {low:g} or more" if low > -1e30 else ""
    raise wrong(name, value, f"a number{bounds}")


def whole(name: str, value: Any, low: int = 1, high: int = 2**31) -> int:
    if _is_number(value) and value == int(value) and low <= value <= high:
        return int(value)
    raise wrong(name, value, f"a whole number from {low} to {high:,}")


def listed(value: Any) -> list[Any]:
    plain = value.tolist() if hasattr(value, "tolist") else value
    return list(plain) if isinstance(plain, list | tuple) else [plain]


def sides(name: str, value: Any) -> list[int]:
    """One number, or height and width."""
    if len(listed(value)) not in (1, 2):
        raise wrong(name, value, "one number, or [height, width]")
    return [whole(name, side, high=MAX_SIDE) for side in listed(value)]


def height_and_width(name: str, value: Any) -> tuple[int, int]:
    given = sides(name, value)
    return given[0], given[-1]


def interval(name: str, value: Any) -> tuple[float, float]:
    ends = [number(name, end, 0, 1e6) for end in listed(value)]
    if len(ends) != 2 or ends[0] > ends[1] or not ends[1]:
        raise wrong(name, value, "[lowest, highest]")
    return ends[0], ends[1]


def choice(name: str, value: Any, choices: Iterable[str]) -> str:
    if isinstance(value, str) and value in choices:
        return value
    raise wrong(name, value, f"one of {', '.join(choices)}")


def key_list(value: Any) -> list[str]:
    if all(isinstance(key, str) for key in listed(value)):
        return list(dict.fromkeys(listed(value)))
    raise wrong("keys", value, 'a list of names, such as ["image"]')
