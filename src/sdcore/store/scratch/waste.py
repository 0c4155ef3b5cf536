"""Notices a job that thrashes the folder with an order of its own, such as a stock DataLoader's."""

import warnings

from sdcore.events import DataWarning
from sdcore.store.address import Address
from sdcore.store.manifest import ListedFile

# It judges after so many files have come again, and warns if less than this share of their rows was read.
_REFETCHES, _SHARE = 16, 1 / 8


class Waste:
    def __init__(self) -> None:
        self.rows_read = 0
        self._fetched: set[str] = set()
        self._again: list[int] = []
        self._has_warned = False

    def note_fetch(self, file: ListedFile, address: Address) -> None:
        """For a file that a reader had to wait for."""
        if file.path in self._fetched:
            self._again.append(file.rows)
        self._fetched.add(file.path)
        if len(self._again) < _REFETCHES:
            return
        is_waste, self._again, self.rows_read = self.rows_read < _SHARE * sum(self._again), [], 0
        if is_waste and not self._has_warned:
            self._has_warned = True
            warnings.warn(
                f"files of {address} are fetched again and again, for a few rows each time. Read it with "
                'shuffle="blocks" or make_sampler("blocks"), or give a larger scratch_size.',
                DataWarning,
                stacklevel=2,
            )
