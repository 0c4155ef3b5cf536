"""`ds.make_sampler(...)`: the order of `batches`, as positions for a stock DataLoader."""

from __future__ import annotations

from collections.abc import Iterator

from sdcore.errors import UsageError
from sdcore.loader.blocks import one_by_one
from sdcore.loader.cursor import Cursor, Resumable
from sdcore.loader.frameworks import rows_drawn_ahead
from sdcore.loader.order import Order, Shuffle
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
            "blocks": "blocks",
            "shard_shuffle": "shards" if within_shard == "random" else "shards-only",
        }
        if kind not in shuffles or within_shard not in ("random", "sequential"):
            raise UsageError(
                f"there is no sampler {kind!r} with within_shard={within_shard!r}",
                f"the kinds are {', '.join(shuffles)}; within_shard is random or sequential",
            )
        self._cursor = Cursor(Order(view, shuffles[kind], seed), rank, world_size, exact)
        self._cursor.is_read_later = True
        if kind == "random":
            # The room for the others depends on the DataLoader.
            self._cursor.check_room()

    def __len__(self) -> int:
        cursor = self._cursor
        if run := cursor.meet_caller():
            # As the DistributedSampler does that this stands in for.
            cursor.pads = True
            if run.epoch is not None and not cursor.has_begun:
                cursor.set_epoch(run.epoch)
        return cursor.steps()

    def set_epoch(self, epoch: int) -> None:
        super().set_epoch(epoch)
        self._cursor.view.repeats.forget()

    def __iter__(self) -> Iterator[int]:
        view = self._cursor.view
        if view.reader.backend.streamed:
            self._cursor.steps_at_once = rows_drawn_ahead()
        reading = self._cursor.begin()
        # The DataLoader reads through the dataset, so that is where the epoch's seeded draws are made.
        if view.epoch.value != reading.epoch:
            view.draw_for(reading.epoch)
        return self._cursor.deliver(reading, one_by_one(reading.positions))
