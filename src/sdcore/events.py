"""What a long operation tells its caller while it runs."""

import warnings
from collections.abc import Callable, Sequence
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


class Caution(Notice):
    """The data is not what the user may take it for. It is shown even to one who asked for quiet."""


class DataWarning(UserWarning):
    """A `Caution` that came up in a call without a `report`."""


Event = Progress | Notice
Report = Callable[[Event], None]


def silent(event: Event) -> None:
    """The report callback of a caller that wants none."""
    if isinstance(event, Caution):
        warnings.warn(event.text, DataWarning, stacklevel=2)


def first_few(names: Sequence[str], most: int = 8) -> str:
    """A list of any length, fit for one line of a message."""
    return ", ".join(names[:most]) + ", ..." * (len(names) > most)
