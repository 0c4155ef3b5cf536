"""`ds.make_sampler(...)`: the order of `batches`, as positions for a stock DataLoader."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from sdcore.errors import UsageError
from sdcore.loader.order import Cursor, Resumable, Shuffle
from sdcore.loader.view import View


class Sampler(Resumable):
    """Its state counts the positions drawn. A DataLoader with workers draws ahead of what it delivers, so
    checkpoint through torchdata's StatefulDataLoader, which saves the state that goes with each batch."""

    def __init__(
        self,
        view: View,
        kind: str,
        seed: int,
        within_shard: str,
        rank: int | None,
        world_size: int | None,
        exact: bool,
    ) -> None:
        shuffles: dict[str, Shuffle] = {
            "random": True,
            "sequential": False,
            "shard_shuffle": "shards" if within_shard == "random" else "shards-only",
        }
        if kind not in shuffles or within_shard not in ("random", "sequential"):
            raise UsageError(
                f"there is no sampler {kind!r} with within_shard={within_shard!r}",
                f"the kinds are {', '.join(shuffles)}; within_shard is random or sequential",
            )
        self._view = view
        self._cursor = Cursor(view, shuffles[kind], seed, rank, world_size, exact)

    def __len__(self) -> int:
        return self._cursor.rows_left()

    def __iter__(self) -> Iterator[int]:
        positions = self._cursor.begin()
        # The DataLoader reads through the dataset, so that is where the epoch's seeded draws are made.
        self._view.epoch.value = self.epoch
        return self._draw(positions)

    def _draw(self, positions: np.ndarray) -> Iterator[int]:
        for position in positions.data:
            self._cursor.advance(1)
            yield position
        self._cursor.finish()
