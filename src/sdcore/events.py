"""What a long operation tells its caller while it runs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Progress:
    """The state of one task. Later events with the same `task` replace earlier ones."""

    task: str
    done: int
    total: int | None = None
    unit: Literal["bytes", "rows"] = "bytes"


@dataclass(frozen=True)
class Notice:
    """One line worth reading: what was found, a wait for a lock, a retry."""

    text: str


Event = Progress | Notice
Report = Callable[[Event], None]


def silent(event: Event) -> None:
    """The report callback of a caller that wants none."""
