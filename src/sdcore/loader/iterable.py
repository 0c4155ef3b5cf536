"""`ds.as_iterable(...)`: the order of `batches`, as a torch IterableDataset."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from sdcore.errors import UsageError
from sdcore.extras import require
from sdcore.loader.blocks import Turn
from sdcore.loader.cursor import Cursor
from sdcore.loader.frameworks import calling_dataloader
from sdcore.loader.order import Order, Shuffle
from sdcore.loader.passes import Pass
from sdcore.loader.shared_counter import SharedCounter
from sdcore.loader.view import View, check_epoch
from sdcore.user_code import call

_data = require("torch.utils.data", "torch")


class IterableView(_data.IterableDataset):  # type: ignore[name-defined]
    """A DataLoader asks its n workers for batches in turn, so each takes every n-th run of `batch_size`.

    In a worker the state counts that worker's rows, which is what torchdata's StatefulDataLoader saves.
    """

    def __init__(
        self,
        view: View,
        shuffle: Shuffle,
        seed: int,
        transform: Callable[[Any], Any] | None,
        batch_size: int,
        rank: int | None,
        world_size: int | None,
        exact: bool,
    ) -> None:
        if batch_size < 1:
            raise UsageError(f"batch_size is {batch_size}", "give the DataLoader's batch size")
        self._view = view.changed()
        self._transform = transform
        self._batch_size = batch_size
        self._cursor = Cursor(Order(self._view, shuffle, seed), rank, world_size, exact)
        # Shared, because persistent workers keep the copy of this object that they started with.
        self._epoch = SharedCounter(self._cursor.epoch)
        # How many passes have been read to their end since the epoch was chosen.
        self._passes = SharedCounter()
        self._yielded = 0
        self._resuming = self._chosen = False
        if shuffle is True:
            self._cursor.check_room()

    def set_epoch(self, epoch: int) -> None:
        self._chosen = True
        self._choose(epoch)

    def _choose(self, epoch: int) -> None:
        self._epoch.value, self._passes.value = check_epoch(epoch), 0
        self._follow_epoch()

    def _follow_epoch(self) -> None:
        self._cursor.meet_caller()
        if self._epoch.value != self._cursor.epoch:
            self._cursor.set_epoch(self._epoch.value)
            self._yielded, self._resuming = 0, False

    def __len__(self) -> int:
        run, loader = self._cursor.meet_caller(), calling_dataloader()
        if run and loader is not None and not self._chosen and not hasattr(loader.sampler, "set_epoch"):
            # Lightning tells the epoch to a DataLoader's sampler alone.
            loader.sampler.set_epoch = self._choose
            self._choose(run.epoch or 0)
        return self._cursor.steps()

    @property
    def steps_left(self) -> int:
        """The rows of the next pass."""
        return self._cursor.steps_left() - self._yielded * self._resuming

    def __iter__(self) -> Iterator[Any]:
        self._follow_epoch()
        self._view.epoch.value = self._cursor.epoch
        worker = _data.get_worker_info()
        self._yielded = self._yielded if self._resuming else 0
        number, workers = (worker.id, worker.num_workers) if worker else (0, 1)
        turn = Turn(self._batch_size if workers > 1 else 1, number, workers, self._yielded)
        # A DataLoader asks each worker for two batches, unless it is told otherwise.
        self._cursor.steps_at_once = 2 * workers * self._batch_size if workers > 1 else 1
        reading = self._cursor.begin()
        return self._rows(reading, turn, counts=not turn.worker and not self._resuming)

    def _rows(self, reading: Pass, turn: Turn, counts: bool) -> Iterator[Any]:
        self._resuming, view, epoch = False, self._view, self._cursor.epoch
        positions = turn.part_of(reading.positions)
        for row in view.rows_at(positions, self._cursor.ranks_on_node):
            if not self._yielded and counts:
                self._cursor.order.look_at_classes(positions, reading.lanes, self._batch_size)
            if not self._yielded and counts and self._passes.value:
                self._warn_of_repeat()
            row = call(self._transform, row) if self._transform else row
            self._yielded += 1
            yield view.reader.formatter.for_torch([row])[0]
        if counts and epoch == self._epoch.value:
            self._passes.value += 1

    def _warn_of_repeat(self) -> None:
        shuffle = self._cursor.order.shuffle
        if shuffle or self._view.has_seeded_draws:
            self._view.repeats.warn("order" if shuffle else "random draws")

    def _reader_place(self) -> list[int]:
        worker = _data.get_worker_info()
        return [
            *self._cursor.placement,
            *((worker.id, worker.num_workers, self._batch_size) if worker else ()),
        ]

    def state_dict(self) -> dict[str, Any]:
        return {**self._cursor.state_dict(), "yielded": self._yielded, "reader": self._reader_place()}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Takes its own state at an unchanged size, or that of `batches` or a sampler at any size."""
        self._cursor.meet_caller()
        if state.get("reader", here := self._reader_place()) != here:
            raise UsageError(
                f"this state is of the reader {state['reader']}, and this one is {here} "
                "(rank, world size, worker, workers, batch size)",
                "resume with the same sizes, or use ds.batches, which can change them",
            )
        self._follow_epoch()
        if self._cursor.load_state_dict(state):
            self._epoch.value = self._cursor.epoch
            self._yielded, self._resuming = state.get("yielded", 0), True
