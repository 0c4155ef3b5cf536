"""`ds.batches(...)`: whole batches in a resumable order."""

from __future__ import annotations

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

from sdcore.draws import Draws
from sdcore.errors import UsageError
from sdcore.features.base import Column
from sdcore.loader.cursor import Cursor, Resumable
from sdcore.loader.formatting import Request, cut
from sdcore.loader.passes import Pass
from sdcore.loader.reader import Reader
from sdcore.store.files.stopping import STOP

Begun = Iterator[Callable[[], Any]]
# Rows that are gathered together, and where their batches begin and end.
Block = tuple[Request, Sequence[int]]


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
        # Other cells are copied out of a streamed file as they are gathered.
        self._gathers_in_turn = bool(reader.backend.streamed and not reader.video_columns)
        if threads and not self._gathers_in_turn:
            cursor.steps_at_once = threads + 2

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
        steps = max(1, reader.backend.at_most(rows) // self._cursor.batch_size)
        for first in range(0, len(reading.bounds) - 1, steps):
            bounds = reading.bounds[first : first + steps + 1]
            yield self.request(reading, bounds[0], bounds[-1]), bounds

    def _in_turn(self, reading: Pass, reader: Reader) -> Begun:
        for block in self._blocks(reading, takes=1):
            yield from _begin(reader, *block, partial(_gather, reader, block[0]))

    def _prefetched(self, reading: Pass, reader: Reader) -> Begun:
        from concurrent.futures import Future, ThreadPoolExecutor

        # It ends a wait for a file, which would keep a job from exiting.
        stop = threading.Event()
        # A pass may be closed as Python ends, when this module's names are gone.
        getpid = os.getpid
        threads, owner = ThreadPoolExecutor(self._threads, "sd-batches", STOP.set, (stop,)), getpid()
        ahead: deque[Future[list[Callable[[], Any]]]] = deque()
        # On one thread, so that a scratch folder need hold the files of only one block.
        in_turn = ThreadPoolExecutor(1, "sd-gather", STOP.set, (stop,))

        def gather_and_move(request: Request, end: int) -> dict[str, Column]:
            stored = _gather(reader, request)
            if moved := reading.moved:
                moved(end)
            return stored

        def oldest() -> Begun:
            for finish in ahead.popleft().result():
                yield finish
                if getpid() != owner:
                    raise UsageError(
                        "these batches were begun before a fork, and their threads stayed in the parent",
                        "iterate anew in the child; state_dict and load_state_dict carry the position over",
                    )

        try:
            # Larger blocks: a hand-over has a cost too, and NumPy keeps the GIL for few rows.
            for request, bounds in self._blocks(reading, takes=3):
                gather: Callable[[], dict[str, Column]] = partial(_gather, reader, request)
                if self._gathers_in_turn:
                    gather = in_turn.submit(gather_and_move, request, bounds[-1]).result
                ahead.append(threads.submit(_begin, reader, request, bounds, gather))
                if len(ahead) > self._threads + 1:
                    yield from oldest()
            while ahead:
                yield from oldest()
        finally:
            # In a child, a thread that is gone may hold a lock that this needs.
            if getpid() == owner:
                threads.shutdown(wait=False, cancel_futures=True)
                in_turn.shutdown(wait=False, cancel_futures=True)
                stop.set()


def _gather(reader: Reader, request: Request) -> dict[str, Column]:
    return reader.gather(request.indices, request.draws)


def _begin(
    reader: Reader, request: Request, bounds: Sequence[int], gather: Callable[[], dict[str, Column]]
) -> list[Callable[[], Any]]:
    stored, steps = gather(), pairwise(bound - bounds[0] for bound in bounds)
    return [reader.begin_batch(request.cut(*step), cut(stored, *step)) for step in steps]
