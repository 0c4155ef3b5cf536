"""One iteration over a rank's rows, and where its steps begin and end."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from sdcore.loader.blocks import Share


@dataclass(frozen=True)
class Bounds:
    """Even steps and then a few others. It is read as a list is, and takes no memory."""

    even: range
    others: list[int]

    def __len__(self) -> int:
        return len(self.even) + len(self.others)

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, slice):
            return [self[each] for each in range(len(self))[key]]
        at = range(len(self))[key]
        return self.even[at] if at < len(self.even) else self.others[at - len(self.even)]

    def __iter__(self) -> Iterator[int]:
        return chain(self.even, self.others)


@dataclass(eq=False)
class Pass:
    """The rows that one iteration gives a rank, as positions in the view."""

    epoch: int
    positions: np.ndarray | Share
    visits: np.ndarray | None
    # Where its steps begin and end among the positions.
    bounds: range | Bounds
    world_size: int
    # In the global order.
    start: int
    end: int
    # Whether all ranks take the same number of steps.
    is_even: bool
    bucket: int
    lanes: int
    # How many times the program had chosen another epoch or loaded a state.
    choices: int
    position: int
    # The pass in whose loop this one runs, and the cursor's position as this one began.
    outer: Pass | None = None
    before: int = 0
    # Whether a whole other pass has run since its last step. It may have been left for good.
    is_overtaken: bool = False
    steps_done: int = 0
    is_open: bool = True
    # Tells whoever fetches its files how many of its rows need them no more.
    moved: Callable[[int], None] | None = None

    @property
    def steps_left(self) -> int:
        return len(self.bounds) - 1 - self.steps_done
