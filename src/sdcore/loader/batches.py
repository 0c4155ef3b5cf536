"""`ds.batches(...)`: whole batches in a resumable order."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

from sdcore.draws import Draws
from sdcore.errors import UsageError
from sdcore.loader.formatting import Request, cut
from sdcore.loader.order import Cursor, Resumable, Shuffle
from sdcore.loader.view import View

Begun = Iterator[Callable[[], Any]]


class _Unseeded(int):
    """Counts as 0 for the order and for steps, and leaves random clips fresh."""


UNSEEDED = _Unseeded()


class Batches(Resumable):
    """Iterate it once for each epoch. A batch is never written to after it has been handed out."""

    def __init__(
        self,
        view: View,
        batch_size: int,
        shuffle: Shuffle,
        seed: int,
        rank: int | None,
        world_size: int | None,
        drop_last: bool,
        exact: bool,
        threads: int,
    ) -> None:
        if batch_size < 1 or threads < 0:
            raise UsageError(
                f"batch_size is {batch_size} and threads is {threads}", "they start at 1 and at 0"
            )
        self._view = view
        self._batch_size = batch_size
        self._threads = threads
        self._seeded = seed is not UNSEEDED
        self._cursor = Cursor(
            view,
            shuffle,
            seed,
            rank,
            world_size,
            exact,
            batch_size if drop_last else 1,
        )

    def __len__(self) -> int:
        """The steps of the next pass on this rank."""
        return -(-self._cursor.rows_left() // self._batch_size)

    def __iter__(self) -> Iterator[Any]:
        positions = self._cursor.begin()
        draws = Draws(self.epoch, self._cursor.seed if self._seeded else None)
        whole = Request(self._view.selection.indices(positions), positions, draws)
        return self._deliver(self._prefetched(whole) if self._threads else self._in_turn(whole))

    def _deliver(self, begun: Begun) -> Iterator[Any]:
        for finish in begun:
            batch = finish()
            self._cursor.advance(self._batch_size)
            yield batch
        self._cursor.finish()

    def _blocks(self, whole: Request, takes: int) -> Iterator[Request]:
        """Small rows are gathered several batches at a time, which spreads a gather's fixed cost."""
        reader, size = self._view.reader, self._batch_size
        # What a user's steps make of a row can be any size, so they get one batch at a time.
        rows = (
            0
            if reader.pipeline or reader.transform
            else takes * reader.backend.rows_per_take(reader.stored_names)
        )
        block = size * max(1, rows // size)
        for start in range(0, len(whole.indices), block):
            yield whole.cut(start, start + block)

    def _begin(self, block: Request) -> list[Callable[[], Any]]:
        reader, size = self._view.reader, self._batch_size
        stored = reader.gather(block.indices, block.draws)
        return [
            reader.begin_batch(block.cut(start, start + size), cut(stored, start, start + size))
            for start in range(0, len(block.indices), size)
        ]

    def _in_turn(self, whole: Request) -> Begun:
        for block in self._blocks(whole, takes=1):
            yield from self._begin(block)

    def _prefetched(self, whole: Request) -> Begun:
        from concurrent.futures import Future, ThreadPoolExecutor

        threads, owner = ThreadPoolExecutor(self._threads, "sd-batches"), os.getpid()
        ahead: deque[Future[list[Callable[[], Any]]]] = deque()

        def oldest() -> Begun:
            for finish in ahead.popleft().result():
                yield finish
                if os.getpid() != owner:
                    raise UsageError(
                        "these batches were begun before a fork, and their threads stayed in the parent",
                        "iterate anew in the child; state_dict and load_state_dict carry the position over",
                    )

        try:
            # Larger blocks: a hand-over has a cost too, and NumPy keeps the GIL for few rows.
            for block in self._blocks(whole, takes=3):
                ahead.append(threads.submit(self._begin, block))
                if len(ahead) > self._threads + 1:
                    yield from oldest()
            while ahead:
                yield from oldest()
        finally:
            # In a child, a thread that is gone may hold a lock that this needs.
            if os.getpid() == owner:
                threads.shutdown(wait=False, cancel_futures=True)
