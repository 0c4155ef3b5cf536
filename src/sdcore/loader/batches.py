"""`ds.batches(...)`: whole batches in a resumable order."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any

from sdcore.draws import Draws
from sdcore.errors import UsageError
from sdcore.loader.cursor import Cursor, Pass, Resumable
from sdcore.loader.formatting import Request, cut
from sdcore.loader.reader import Reader

Begun = Iterator[Callable[[], Any]]
# Rows that are gathered together, and where their batches begin and end.
Block = tuple[Request, list[int]]


class _Unseeded(int):
    """Counts as 0 for the order and for steps, and leaves random clips fresh."""


UNSEEDED = _Unseeded()


class Batches(Resumable):
    """Iterate it once for each epoch. A batch is never written to after it has been handed out."""

    def __init__(self, cursor: Cursor, reader: Reader, seeded: bool, threads: int) -> None:
        if cursor.batch_size < 1 or threads < 0:
            raise UsageError(
                f"batch_size is {cursor.batch_size} and threads is {threads}", "they start at 1 and at 0"
            )
        self._cursor, self._reader, self._seeded, self._threads = cursor, reader, seeded, threads

    @property
    def sampler(self) -> Batches:
        """Where Lightning looks for `set_epoch`."""
        return self

    def __iter__(self) -> Iterator[Any]:
        # Lightning asks for the iterator before it tells the epoch.
        return self._later() if self._cursor.lightning else self._now()

    def _later(self) -> Iterator[Any]:
        yield from self._now()

    def _now(self) -> Iterator[Any]:
        reading = self._cursor.begin()
        return self._cursor.deliver(reading, self.read(reading, self._reader))

    def read(self, reading: Pass, reader: Reader) -> Iterator[Any]:
        """The batches of a pass, without counting them as delivered."""
        for finish in self._prefetched(reading, reader) if self._threads else self._in_turn(reading, reader):
            yield finish()

    def request(self, reading: Pass, start: int, stop: int) -> Request:
        order, positions = self._cursor.order, reading.positions[start:stop]
        visits = () if reading.visits is None else tuple(reading.visits[start:stop].tolist())
        draws = Draws(reading.epoch, order.seed if self._seeded else None, visits)
        return Request(order.view.selection.indices(positions), positions, draws)

    def _blocks(self, reading: Pass, takes: int) -> Iterator[Block]:
        """Small rows are gathered several batches at a time, which spreads a gather's fixed cost."""
        reader = self._reader
        # What a user's steps make of a row can be any size, so they get one batch at a time.
        rows = (
            0
            if reader.pipeline or reader.transform
            else takes * reader.backend.rows_per_take(reader.stored_names)
        )
        steps = max(1, rows // self._cursor.batch_size)
        for first in range(0, len(reading.bounds) - 1, steps):
            bounds = reading.bounds[first : first + steps + 1]
            yield self.request(reading, bounds[0], bounds[-1]), [bound - bounds[0] for bound in bounds]

    def _in_turn(self, reading: Pass, reader: Reader) -> Begun:
        for block in self._blocks(reading, takes=1):
            yield from _begin(reader, *block)

    def _prefetched(self, reading: Pass, reader: Reader) -> Begun:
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
            for block in self._blocks(reading, takes=3):
                ahead.append(threads.submit(_begin, reader, *block))
                if len(ahead) > self._threads + 1:
                    yield from oldest()
            while ahead:
                yield from oldest()
        finally:
            # In a child, a thread that is gone may hold a lock that this needs.
            if os.getpid() == owner:
                threads.shutdown(wait=False, cancel_futures=True)


def _begin(reader: Reader, request: Request, bounds: list[int]) -> list[Callable[[], Any]]:
    stored = reader.gather(request.indices, request.draws)
    return [reader.begin_batch(request.cut(*step), cut(stored, *step)) for step in pairwise(bounds)]
