"""Checks the arguments of commands, steps and decoding configs. Each refusal names the value and the fix."""

import difflib
import reprlib
from collections.abc import Iterable, Sequence
from typing import Annotated, Any

import msgspec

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


def _converted(name: str, value: Any, kind: Any, wanted: str) -> Any:
    """NumPy's scalars count as Python's, and 2.0 as 2."""
    plain = value.tolist() if hasattr(value, "tolist") else value
    try:
        return msgspec.convert(int(plain) if isinstance(plain, float) and plain.is_integer() else plain, kind)
    except msgspec.ValidationError:
        raise wrong(name, value, wanted) from None


def flag(name: str, value: Any) -> bool:
    kind = bool | Annotated[int, msgspec.Meta(ge=0, le=1)]
    return bool(_converted(name, value, kind, "true or false, without quotes"))


def number(name: str, value: Any, low: float = -1e30, high: float = 1e30) -> float:
    bounds = f" from {low:g} to {high:g}" if high < 1e30 else f" of {low:g} or more" if low > -1e30 else ""
    return float(
        _converted(name, value, Annotated[float, msgspec.Meta(ge=low, le=high)], f"a number{bounds}")
    )


def whole(name: str, value: Any, low: int = 1, high: int | None = None) -> int:
    bounds = f"of {low} or more" if high is None else f"from {low} to {high:,}"
    return int(
        _converted(name, value, Annotated[int, msgspec.Meta(ge=low, le=high)], f"a whole number {bounds}")
    )


def parse_size(size: int | str | None, flag: str) -> int | None:
    if not isinstance(size, str):
        return size
    import humanfriendly

    try:
        return int(humanfriendly.parse_size(size))
    except (humanfriendly.InvalidSize, ValueError, OverflowError):
        raise UsageError(f"{flag} {size!r} is not a size", "write it like 500GB, 64MiB or 1000000") from None


def size_text(size: int) -> str:
    """What `parse_size` reads as this size or a little more."""
    unit = min(max(len(str(size)) - 1, 0) // 3, 4)
    return f"{-(-10 * size // 1000**unit) / 10:g}{['B', 'kB', 'MB', 'GB', 'TB'][unit]}"


def choice(name: str, value: Any, choices: Iterable[str]) -> str:
    if isinstance(value, str) and value in choices:
        return value
    raise wrong(name, value, f"one of {', '.join(choices)}")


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


def spread(
    name: str, value: Any, middle: float, low: float = -1e30, high: float = 1e30
) -> tuple[float, float]:
    """A range, given by its ends or by how far it reaches to each side of `middle`."""
    if len(given := listed(value)) == 1:
        reach = number(name, given[0], 0, high - middle)
        return middle - reach, middle + reach
    ends = [number(name, end, low, high) for end in given]
    if len(ends) != 2 or ends[0] > ends[1]:
        raise wrong(name, value, "one number, or [lowest, highest]")
    return ends[0], ends[1]


def key_list(value: Any) -> list[str]:
    if all(isinstance(key, str) for key in listed(value)):
        return list(dict.fromkeys(listed(value)))
    raise wrong("keys", value, 'a list of names, such as ["image"]')
