"""`ds.loader(...)`: a DataLoader that reads as `batches` does.

Its dataset, batch sampler and collate function also work together in a stock DataLoader. That is how worker
processes read, and it keeps the rows and draws right where a framework builds a loader of its own from them.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from sdcore.errors import UsageError
from sdcore.features.base import torch_module
from sdcore.loader import frameworks
from sdcore.loader.batches import Batches
from sdcore.loader.blocks import one_by_one
from sdcore.loader.cursor import Cursor, Resumable
from sdcore.loader.formatting import Request
from sdcore.loader.order import Order
from sdcore.loader.passes import Pass
from sdcore.loader.reader import Reader
from sdcore.loader.training.distributed_sampler import DividedSampler, data
from sdcore.loader.training.tensors import LoaderReader

if TYPE_CHECKING:
    from sdcore.loader.training.accelerated import Accelerated

_FOR_WORKERS = (
    "num_workers",
    "pin_memory",
    "persistent_workers",
    "prefetch_factor",
    "timeout",
    "worker_init_fn",
    "multiprocessing_context",
)


class Step(list[int]):
    """The positions of a batch, with all else that decides it."""

    def __init__(self, request: Request) -> None:
        super().__init__(request.positions.tolist())
        self.request = request


class StepDataset:
    """Stands for the dataset, and reads a `Step` as a whole batch."""

    def __init__(self, dataset: Any, reader: LoaderReader) -> None:
        self._dataset, self.reader = dataset, reader

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._dataset, name)

    def __len__(self) -> int:
        return len(self._dataset)

    def __getitem__(self, key: Any) -> Any:
        return self._dataset[key]

    def __getitems__(self, step: Any) -> Any:
        if not isinstance(step, Step):
            return self._dataset.__getitems__(step)
        request = step.request
        return self.reader.begin_batch(request, self.reader.gather(request.indices, request.draws))()


class Positions(DividedSampler):
    """The loader's `sampler`. It shares the loader's epoch, and iterating it moves nothing."""

    def __init__(self, batches: Batches, cursor: Cursor) -> None:
        self.batches, self._cursor = batches, cursor

    def __len__(self) -> int:
        return self._cursor.bounds(0)[-1]

    def __iter__(self) -> Iterator[int]:
        return one_by_one(self._cursor.plan().positions)

    def steps(self, reading: Pass) -> Iterator[Step]:
        return (Step(self.batches.request(reading, *bounds)) for bounds in pairwise(reading.bounds))


class Steps(data.BatchSampler):  # type: ignore[name-defined]
    """The loader's `batch_sampler`. Only a DataLoader that a framework has built from it iterates it."""

    def __len__(self) -> int:
        return len(self.sampler.batches)

    def __iter__(self) -> Iterator[Step]:
        cursor = self.sampler._cursor
        if frameworks.calling("SkipBatchSampler"):
            # The caller skips what was delivered, so a loaded position must not do so too.
            cursor.rewind()
        reading = cursor.begin()
        return cursor.deliver(reading, self.sampler.steps(reading))


class AsItIs:
    """The loader's `collate_fn`: a batch is whole when it leaves the dataset."""

    device: Any = None

    def __call__(self, batch: Any) -> Any:
        return batch if self.device is None or data.get_worker_info() else self.device(batch)


class _Queue:
    """The steps for the workers, which may outlive a pass."""

    steps: Iterator[Step]

    def __iter__(self) -> Iterator[Step]:
        return self.steps


class Loader(Resumable, data.DataLoader):  # type: ignore[name-defined]
    """Get one from `ds.loader`. Lightning calls the constructor too, with a DataLoader's arguments."""

    # Has `accelerator.save_state` and `load_state` keep the position.
    use_stateful_dataloader = True
    _accelerated: Accelerated | None = None
    _told_length = _has_warned = False

    def __init__(self, dataset: StepDataset, **options: Any) -> None:
        steps: Any = options.get("batch_sampler")
        if steps is not None and isinstance(steps.sampler, data.SequentialSampler):
            # For Lightning's `overfit_batches`.
            order = Order(dataset._dataset._view, False, 0)
            cursor = Cursor(order, None, None, False, steps.batch_size, steps.drop_last, for_loader=True)
            steps.sampler = Positions(Batches(cursor, dataset.reader, True, 0), cursor)
        data.DataLoader.__init__(self, dataset, **options)
        if isinstance(self.sampler, Positions):
            self.__dict__["batch_sampler"] = Steps(self.sampler, self.batch_size, self.drop_last)
        self._positions: Positions = self.batch_sampler.sampler
        self._cursor = self._positions._cursor
        if self.num_workers:
            self._cursor.steps_at_once = self.num_workers * self.prefetch_factor
        self._cursor.check_room()
        # Fabric's wrapper offers only what is in a loader's own dict.
        for name in ("state_dict", "load_state_dict", "set_epoch"):
            self.__dict__[name] = getattr(self._positions.batches, name)

    def __len__(self) -> int:
        self._told_length = True
        return super().__len__()

    @property
    def _is_accelerate_prepared(self) -> bool:
        """`accelerator.prepare` asks this first, and would divide the rows among the ranks a second time."""
        if self._accelerated is None and (caller := frameworks.calling("Accelerator.prepare_data_loader")):
            from sdcore.loader.training.accelerated import Accelerated

            self._accelerated = Accelerated(caller["self"], caller["device_placement"], self._told_length)
            self._cursor.assigned = self._accelerated.placement
            self.collate_fn.device = self._accelerated.to_device
        return self._accelerated is not None

    @_is_accelerate_prepared.setter
    def _is_accelerate_prepared(self, value: bool) -> None:
        """Accelerate marks what it returns."""

    @property
    def total_batch_size(self) -> int:
        return self._cursor.batch_size * self._cursor.placement[1]

    @property
    def total_dataset_length(self) -> int:
        return len(self.dataset)

    def __iter__(self) -> Iterator[Any]:
        # A generator, as Lightning asks for the iterator before it tells the epoch.
        cursor = self._cursor
        reading = cursor.begin()
        self._warn_of_shares(reading)
        if hasattr(self.batch_sampler, "seen_batch_indices"):
            # For Lightning's prediction writers.
            self.batch_sampler.seen_batch_indices = [list(step) for step in self._positions.steps(reading)]
        batches = cursor.deliver(
            reading, self._in_workers(reading) if self.num_workers else self._here(reading)
        )
        yield from self._accelerated.deliver(batches, reading, cursor) if self._accelerated else batches

    def _here(self, reading: Pass) -> Iterator[Any]:
        cuda, reader = torch_module().cuda, self.dataset.reader
        if self.pin_memory and cuda.is_available():
            reader = replace(reader, pins_for=cuda.current_device())
        return self._positions.batches.read(reading, reader)

    def _in_workers(self, reading: Pass) -> Iterator[Any]:
        workers, cursor = self._workers, self._cursor
        workers.batch_sampler.steps = self._positions.steps(reading)
        # It seeds the workers. A draw from torch's own would set a resumed run apart from an unbroken one.
        place = [cursor.order.seed, reading.epoch, cursor.placement[0], len(reading.positions)]
        workers.generator.manual_seed(int(np.random.SeedSequence(place).generate_state(1)[0]))
        # Started only now, when this process is fetching the files that they will look for.
        yield from workers

    @cached_property
    def _workers(self) -> Any:
        options = {name: getattr(self, name) for name in _FOR_WORKERS}
        generator = torch_module().Generator()
        return data.DataLoader(
            self.dataset, batch_sampler=_Queue(), collate_fn=AsItIs(), generator=generator, **options
        )

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("_workers", "_accelerated")}

    def _warn_of_shares(self, reading: Pass) -> None:
        cursor = self._cursor
        if not reading.is_even:
            problem = (
                "some ranks take one step fewer than others, so a collective call in each step would hang. "
                "They take the same number with a batch_size of 2 or more, and a row for every rank."
            )
        elif not (cursor.order.shuffle or cursor.drop_last) and cursor.rows_left_out():
            problem = (
                f"the loader leaves out {cursor.rows_left_out()} of {len(cursor.view):,} rows, to give "
                f"{cursor.placement[1]} ranks equal shares. To evaluate on every row, pass exact=True."
            )
        else:
            return
        if not self._has_warned:
            self._has_warned = True
            warnings.warn(problem, stacklevel=3)


def make_loader(
    dataset: Any,
    cursor: Cursor,
    reader: Reader,
    threads: int,
    collate_fn: Callable[[list[Any]], Any] | None,
    options: Mapping[str, Any],
) -> Loader:
    if unknown := sorted(options.keys() - set(_FOR_WORKERS)):
        raise UsageError(
            f"ds.loader takes no {unknown[0]}=",
            f"it chooses the rows itself; of a DataLoader's options it takes {', '.join(_FOR_WORKERS)}",
        )
    own = LoaderReader.of(reader, collate_fn)
    return Loader(
        StepDataset(dataset, own),
        sampler=Positions(Batches(cursor, own, True, threads), cursor),
        batch_size=cursor.batch_size,
        drop_last=cursor.drop_last,
        collate_fn=AsItIs(),
        **options,
    )
