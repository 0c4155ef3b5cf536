"""One global order of a view's rows for each epoch, and a rank's place in it.

Rank r of w takes positions r, r + w, r + 2w, ... of the order. So after the same number of steps on every
rank the rows delivered are a prefix of the order, one number describes them, and any world size can go on.
"""

from __future__ import annotations

import sys
from collections.abc import Mapping
from typing import Any, Literal

import numpy as np

from sdcore.errors import UsageError
from sdcore.loader.view import View, check_epoch

# "shards" shuffles the shards and then each within itself; "shards-only" keeps each in its stored order.
Shuffle = bool | Literal["shards", "shards-only"]
_STATE_VERSION = 1


class Cursor:
    """`multiple` drops an epoch's tail down to that many rows a rank; `exact` drops nothing for evenness."""

    def __init__(
        self,
        view: View,
        shuffle: Shuffle,
        seed: int,
        rank: int | None,
        world_size: int | None,
        exact: bool,
        multiple: int = 1,
    ) -> None:
        if shuffle not in (False, True, "shards", "shards-only"):
            raise UsageError(f"shuffle is {shuffle!r}", 'use False, True, "shards" or "shards-only"')
        if not isinstance(seed, int | np.integer) or not 0 <= seed < 1 << 64:
            raise UsageError(
                f"seed is {seed!r}", "give an integer from 0 to 2**64 - 1, the same on every rank"
            )
        if exact and multiple > 1:
            raise UsageError("exact=True yields every row, and drop_last=True does not", "choose one")
        self._view = view
        self._shuffle = shuffle if isinstance(shuffle, str) else bool(shuffle)
        self.seed = int(seed)
        self.rank, self.world_size = _placement(rank, world_size)
        self._exact = exact
        self._multiple = multiple
        self.epoch = self._view_epoch = view.chosen_epoch
        # Where the next pass starts: 0 unless a state was loaded.
        self.start = 0
        self.position = 0

    def set_epoch(self, epoch: int) -> None:
        """Setting the same epoch again keeps a loaded position: a resumed training loop does just that."""
        self._view_epoch = self._view.chosen_epoch
        if check_epoch(epoch) != self.epoch:
            self.epoch, self.start, self.position = int(epoch), 0, 0

    def follow_view(self) -> None:
        """The dataset's `set_epoch` serves as well as ours; whichever was called last counts."""
        if self._view.chosen_epoch != self._view_epoch:
            self.set_epoch(self._view.chosen_epoch)

    def _end(self) -> int:
        size = len(self._view)
        return size if self._exact else size - (size - self.start) % (self.world_size * self._multiple)

    def rows_left(self) -> int:
        """How many rows the next pass gives this rank."""
        self.follow_view()
        return len(range(self.start + self.rank, self._end(), self.world_size))

    def begin(self) -> np.ndarray:
        """The positions, in the view, that this rank reads in the next pass."""
        self.follow_view()
        self.position, self._pass_end = self.start, self._end()
        return np.ascontiguousarray(self._order()[self.start + self.rank : self._pass_end : self.world_size])

    def advance(self, rows: int) -> None:
        """Count rows as delivered to this rank, and so as many to every other."""
        self.start = 0
        self.position = min(self.position + rows * self.world_size, self._pass_end)

    def finish(self) -> None:
        self.start, self.position = 0, self._pass_end

    def _order(self) -> np.ndarray:
        size = len(self._view)
        if not self._shuffle:
            return np.arange(size)
        # NumPy promises never to change RandomState's stream, so a saved position outlives an upgrade.
        random = np.random.RandomState([*divmod(self.seed, 1 << 32), self.epoch])
        order = np.arange(size) if self._shuffle == "shards-only" else random.permutation(size)
        if self._shuffle is True:
            return order
        starts = self._view.reader.backend.shard_starts
        shards = starts.searchsorted(self._view.selection.indices(order), "right") - 1
        return order[random.permutation(len(starts) - 1)[shards].argsort(kind="stable")]

    def _identity(self) -> dict[str, Any]:
        backend = self._view.reader.backend
        return {
            "version": _STATE_VERSION,
            "cache": backend.identity,
            "view": self._view.selection.digest(),
            "shuffle": self._shuffle,
            "seed": self.seed,
        }

    def state_dict(self) -> dict[str, Any]:
        self.follow_view()
        return {**self._identity(), "epoch": self.epoch, "position": self.position}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        for key, own in self._identity().items():
            if state.get(key) != own:
                raise UsageError(
                    f"this state is from another {key}: it has {state.get(key)!r}, and here it is {own!r}",
                    "resume with the same cache, view, shuffle and seed, or start the epoch again",
                )
        epoch, position = state.get("epoch"), state.get("position")
        if not (
            isinstance(epoch, int) and isinstance(position, int) and epoch >= 0 <= position <= len(self._view)
        ):
            raise UsageError(f"this state is damaged: epoch {epoch!r}, position {position!r}")
        self.set_epoch(epoch)
        self.start = self.position = position


def _placement(rank: int | None, world_size: int | None) -> tuple[int, int]:
    # A job that has started torch.distributed has imported it; no other job should pay for the import.
    distributed = sys.modules.get("torch.distributed")
    if distributed and distributed.is_available() and distributed.is_initialized():
        world_size = distributed.get_world_size() if world_size is None else world_size
        rank = distributed.get_rank() if rank is None and world_size != 1 else rank
    world_size = 1 if world_size is None else world_size
    if rank is None and world_size == 1:
        rank = 0
    if rank is None or not 0 <= rank < world_size:
        raise UsageError(
            f"rank is {rank} and world_size is {world_size}", "give both, with 0 <= rank < world_size"
        )
    return rank, world_size


class Resumable:
    """What batches and samplers offer for epochs and checkpoints."""

    _cursor: Cursor

    @property
    def epoch(self) -> int:
        return self._cursor.epoch

    def set_epoch(self, epoch: int) -> None:
        """Choose the epoch's order and seeded draws. Without it, every pass repeats the same epoch."""
        self._cursor.set_epoch(epoch)

    def state_dict(self) -> dict[str, Any]:
        """A small JSON-able position after what has been delivered. Save rank 0's; it serves every rank."""
        return self._cursor.state_dict()

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Make the next pass go on from a saved position, at any world size and batch size."""
        self._cursor.load_state_dict(state)
