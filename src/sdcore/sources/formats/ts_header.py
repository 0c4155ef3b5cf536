"""What the lines before the cases of a `.ts` or ARFF file declare."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from sdcore.errors import SourceError

Lines = Iterator[tuple[int, str]]
_NOMINAL = re.compile(r"@attribute\s[^{]*\{(.*)\}", re.IGNORECASE)


@dataclass
class Header:
    """None stands for what the file does not say."""

    classes: list[str] | None = None
    regression: bool = False
    timestamps: bool = False
    channels: int | None = None
    equal_length: bool = False
    length: int | None = None

    @property
    def labelled(self) -> bool:
        return self.regression or self.classes is not None


def read_header(lines: Lines, where: str, *, arff: bool) -> Header:
    """Consume `lines` up to `@data`."""
    header = Header()
    for number, line in lines:
        tag, *words = line.split()
        if tag.lower() == "@data" and not words:
            return header
        try:
            if "\0" in line:
                raise ValueError("this is not UTF-8 text")
            if not tag.startswith("@") or tag.lower() == "@data":
                raise ValueError(f"expected a header tag, or @data on a line of its own, got {line[:40]!r}")
            if arff:
                _apply_attribute(header, line)
            else:
                _apply_tag(header, tag, words)
        except ValueError as error:
            raise SourceError(f"{where}, line {number}: {error}", "correct the header") from error
    raise SourceError(f"{where} ends before its @data line", "check that the file is complete")


def _apply_tag(header: Header, tag: str, words: list[str]) -> None:
    match tag.lower():
        case "@timestamps":
            header.timestamps = _flag(tag, words)
        case "@univariate":
            header.channels = header.channels or (1 if _flag(tag, words) else None)
        case "@dimensions" | "@dimension":
            header.channels = _count(tag, words) or None
        case "@equallength":
            header.equal_length = _flag(tag, words)
        case "@serieslength":
            header.length = _count(tag, words) or None
        case "@targetlabel":
            header.regression = _flag(tag, words)
        case "@classlabel":
            header.classes = _classes(words[1:]) if _flag(tag, words) else None


def _apply_attribute(header: Header, line: str) -> None:
    """The last attribute is the label, so each one overrides what those before it said."""
    if line.lower().startswith("@attribute"):
        nominal = _NOMINAL.fullmatch(line)
        header.classes = _classes([unquoted(name) for name in nominal[1].split(",")]) if nominal else None
        header.regression = not nominal
        header.equal_length = True
        header.length = (
            0 if header.length is None or line.lower().endswith("relational") else header.length + 1
        )
    elif line.lower().startswith("@end") and header.length:
        # The relational attribute itself is no time step.
        header.length -= 1


def unquoted(text: str) -> str:
    return text.strip().strip("'\"")


def _flag(tag: str, words: list[str]) -> bool:
    if not words or words[0].lower() not in ("true", "false"):
        raise ValueError(f"{tag} must be followed by true or false")
    return words[0].lower() == "true"


def _count(tag: str, words: list[str]) -> int:
    if len(words) != 1 or not re.fullmatch(r"[0-9]{1,18}", words[0]):
        raise ValueError(f"{tag} must be followed by a whole number")
    return int(words[0])


def _classes(names: list[str]) -> list[str]:
    if not names or len(set(names)) < len(names):
        raise ValueError("the classes must be listed, each of them once")
    if not all(name and name.isprintable() and "\ufffd" not in name for name in names):
        raise ValueError("a class name is empty, or not UTF-8 text")
    return names
