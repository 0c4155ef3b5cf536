"""Goes through a JSON object of long lists an item at a time. Parsed whole, COCO's takes gigabytes."""

import json
import re
from collections.abc import Iterator
from typing import Any, TextIO

from sdcore.errors import SourceError

_CHUNK = 1 << 20
# With this much text after it, a number is not one that the end of a chunk has cut.
_MARGIN = 64
_SPACE = re.compile(r"\s*")
_DECODE = json.JSONDecoder().raw_decode


def json_items(stream: TextIO, shown: str) -> Iterator[tuple[str, int, Any]]:
    """For each item of each list in the top object: the list's key, the item's first line, and the item."""
    text = _Text(stream, shown)
    for _ in text.members("{", "}"):
        key = text.value()
        text.take(":")
        if text.peek() != "[":
            text.value()
            continue
        for _ in text.members("[", "]"):
            yield key, text.line(), text.value()
    if text.peek():
        raise text.error("more follows the end of the object")


class _Text:
    def __init__(self, stream: TextIO, shown: str) -> None:
        self._stream, self._shown = stream, shown
        self._text, self._at = "", 0
        self._line, self._counted = 1, 0

    def line(self) -> int:
        self._line += self._text.count("\n", self._counted, self._at)
        self._counted = self._at
        return self._line

    def error(self, problem: str) -> SourceError:
        return SourceError(
            f"{self._shown} line {self.line()} is not JSON: {problem}", "mend it, or export it again"
        )

    def _more(self) -> bool:
        try:
            more = self._stream.read(max(_CHUNK, len(self._text) - self._at))
        except UnicodeError as error:
            raise SourceError(f"{self._shown} is not UTF-8 text: {error}", "save it as UTF-8") from error
        if more:
            self.line()
            self._text, self._at, self._counted = self._text[self._at :] + more, 0, 0
        return bool(more)

    def peek(self) -> str:
        """The next character that is no space; empty at the end."""
        while True:
            self._at = _SPACE.match(self._text, self._at).end()  # type: ignore[union-attr]
            if self._at < len(self._text) or not self._more():
                return self._text[self._at : self._at + 1]

    def take(self, mark: str) -> None:
        if self.peek() != mark:
            raise self.error(f"expected {mark!r}" if self.peek() else "it ends too early")
        self._at += 1

    def members(self, opening: str, closing: str) -> Iterator[None]:
        """Stops at the start of each, for the caller to read it."""
        self.take(opening)
        first = True
        while self.peek() != closing:
            if not first:
                self.take(",")
                self.peek()
            first = False
            yield
        self.take(closing)

    def value(self) -> Any:
        self.peek()
        while True:
            try:
                value, end = _DECODE(self._text, self._at)
            except json.JSONDecodeError as error:
                is_cut = error.pos + _MARGIN > len(self._text) or error.msg.startswith("Unterminated")
                if not (is_cut and self._more()):
                    self._at = error.pos
                    raise self.error(error.msg) from error
            except (ValueError, RecursionError) as error:
                raise self.error(str(error)) from error
            else:
                if end + _MARGIN <= len(self._text) or not self._more():
                    self._at = end
                    return value
