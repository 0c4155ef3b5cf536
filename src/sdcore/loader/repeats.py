"""Notices a program that reads one epoch again and again, where it surely wants a new one each time."""

import sys
import warnings

import numpy as np

from sdcore.loader.frameworks import process_group
from sdcore.loader.shared_counter import SharedBytes

# This many rows, evenly spread, stand for a larger view.
_SAMPLE = 4096
_OURS = ("sdcore.", "torch.", "torchdata.")


class RepeatedEpochWarning(UserWarning):
    """A pass had the same order or the same random draws as the one before."""


class Repeats:
    """What a view has read in one epoch. It lies in shared memory, as a DataLoader's workers come and go."""

    def __init__(self, size: int, counts_rows: bool) -> None:
        self._stride = -(-size // _SAMPLE) or 1
        # Whether it has warned, and then the reads of each sampled row.
        self._shared = SharedBytes(1 + (-(-size // self._stride) if counts_rows else 0))

    def forget(self) -> None:
        self._shared.array[1:] = 0

    def count(self, positions: np.ndarray) -> None:
        """A look at a batch before the first epoch reads some rows twice, and is no cause for a warning."""
        flag, reads = np.split(self._shared.array, [1])
        sampled = positions[positions % self._stride == 0] // self._stride
        if flag[0] or not len(reads):
            return
        before = reads[sampled]
        reads[sampled] = np.minimum(before, 254) + 1
        if before.any():
            world_size, distinct, total = (process_group() or (0, 1))[1], np.count_nonzero(reads), reads.sum()
            if total * world_size >= len(reads) and 4 * world_size * (total - distinct) > distinct:
                self.warn("random draws")

    def warn(self, what: str) -> None:
        if self._shared.array[0]:
            return
        self._shared.array[0] = 1
        level, frame = 1, sys._getframe()
        while frame.f_back and frame.f_globals.get("__name__", "").startswith(_OURS):
            level, frame = level + 1, frame.f_back
        warnings.warn(
            f"this pass over the dataset repeats the {what} of the one before. Call set_epoch(epoch) before "
            "each pass, or keep one ds.loader, which moves on after each whole pass. For fresh draws at "
            "every read, use with_pipeline(steps, seed=None).",
            RepeatedEpochWarning,
            stacklevel=level,
        )
