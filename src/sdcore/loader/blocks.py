"""The order of `shuffle="blocks"`. Any place of it is worked out on its own, so nobody holds it whole.

The shards are shuffled, and the rows within each. That sequence is cut into equal stretches, which are read
side by side: place p of the order comes from stream p mod S. Each of L lanes has S / L neighbouring
stretches, and takes the places p mod L. So with L ranks each reads a part of its own, a few shards at a time.
Every other stretch runs backwards, so that the shard which two of them share is needed by both at once.

Saved positions depend on these very numbers, so they never change.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from sdcore.permutation import permuted
from sdcore.splitmix import key_of

MOST_STRETCHES = 8
# The cost of working out places is nearly all fixed below this many.
_CHUNK = 1 << 14


class Spans(NamedTuple):
    """When shards are read: for each time, the shard's number and the first and last row of the pass."""

    shards: np.ndarray
    firsts: np.ndarray
    lasts: np.ndarray


def count_streams(edges: np.ndarray, lanes: int) -> int:
    """At most an eighth of the rows are in open shards, unless the lanes alone have more."""
    shards = int(edges[-1]) // max(int(np.diff(edges).max(initial=0)), 1)
    return lanes * min(max(shards // (8 * lanes), 1), MOST_STRETCHES)


class Blocks:
    """One epoch's order. `edges` and `by_row` are those of `Selection.by_shard`."""

    def __init__(
        self, edges: np.ndarray, by_row: np.ndarray | None, lanes: int, seed: int, epoch: int
    ) -> None:
        self.size, self.streams = int(edges[-1]), count_streams(edges, lanes)
        self._by_row, key = by_row, key_of([seed, epoch])
        filled = np.flatnonzero(np.diff(edges))
        self._shards = filled[permuted(np.arange(len(filled)), len(filled), key)]
        self._edges, self._sizes = edges[self._shards], np.diff(edges)[self._shards]
        self._keys = key_of([self._shards.astype(np.uint64)], key)
        self._starts = np.concatenate([[0], self._sizes.cumsum()])
        # Of each stream: its length, where it begins in the sequence, and which way it runs.
        streams = np.arange(self.streams)
        stretches = streams % lanes * (self.streams // lanes) + streams // lanes
        self._lengths = -((streams - self.size) // self.streams)
        ends = self._lengths[stretches.argsort()].cumsum()[stretches]
        self._ways = 1 - stretches % 2 * 2
        self._origins = np.where(self._ways > 0, ends - self._lengths, ends - 1)

    def at(self, places: np.ndarray) -> np.ndarray:
        """Positions in the view. Past its end the order begins again."""
        steps, streams = np.divmod(places % self.size, self.streams)
        offsets = self._origins[streams] + self._ways[streams] * steps
        turns = self._starts.searchsorted(offsets, "right") - 1
        within = permuted(offsets - self._starts[turns], self._sizes[turns], self._keys[turns])
        return (
            self._edges[turns] + within if self._by_row is None else self._by_row[self._edges[turns] + within]
        )

    def spans(self, places: range) -> Spans:
        """For a rank that takes these places, counted among those."""
        spans = [np.empty((3, 0), np.int64)]
        every = math.gcd(places.step, self.streams)
        for stream in range(places.start % every, self.streams, every):
            first = -((stream - places.start) // self.streams)
            last = min(self._lengths[stream] - 1, (places.stop - 1 - stream) // self.streams)
            if first <= last:
                origin, way = self._origins[stream], self._ways[stream]
                low, high = sorted([origin + way * first, origin + way * last])
                begin, end = self._starts.searchsorted([low, high], "right")
                turns = np.arange(begin - 1, end)
                offsets = np.clip([self._starts[turns], self._starts[turns + 1] - 1], low, high)
                at = np.sort((offsets - origin) * way, axis=0) * self.streams + stream - places.start
                spans.append(np.stack([self._shards[turns], -(-at[0] // places.step), at[1] // places.step]))
        found = np.concatenate(spans, axis=1)
        return Spans(*found[:, found[1] <= found[2]])


@dataclass(frozen=True)
class Turn:
    """A worker's part of a rank's rows: it takes every `workers`-th run of them, less those it has had."""

    run: int = 1
    worker: int = 0
    workers: int = 1
    had: int = 0

    def part_of(self, positions: "np.ndarray | Share") -> "np.ndarray | Share":
        if isinstance(positions, Share):
            return replace(positions, turn=self)
        if self.workers == 1:
            return positions[self.had :]
        return positions[self.among_all(np.arange(self.count(len(positions))))]

    def count(self, rows: int) -> int:
        rounds, rest = divmod(rows, self.run * self.workers)
        return max(rounds * self.run + min(max(rest - self.worker * self.run, 0), self.run) - self.had, 0)

    def among_all(self, own: np.ndarray) -> np.ndarray:
        runs, within = np.divmod(own + self.had, self.run)
        return (runs * self.workers + self.worker) * self.run + within

    def start_of_run(self, among_all: np.ndarray) -> np.ndarray:
        """Where its own run of the same round begins."""
        return among_all // (self.run * self.workers) * self.run - self.had


@dataclass(frozen=True, eq=False)
class Share:
    """The positions of one reader. Its slices are arrays."""

    blocks: Blocks
    places: range
    turn: Turn = field(default_factory=Turn)
    _chunks: dict[int, np.ndarray] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        return self.turn.count(len(self.places))

    def __getitem__(self, span: slice) -> np.ndarray:
        start, stop, _ = span.indices(len(self))
        numbers = range(start // _CHUNK, -(-stop // _CHUNK))
        pieces = [self._chunk(n)[max(start - n * _CHUNK, 0) : stop - n * _CHUNK] for n in numbers]
        return np.concatenate([np.empty(0, np.int64), *pieces])

    def _chunk(self, number: int) -> np.ndarray:
        if (chunk := self._chunks.get(number)) is None:
            if len(self._chunks) > 3:
                self._chunks.clear()
            own = self.turn.among_all(np.arange(number * _CHUNK, min((number + 1) * _CHUNK, len(self))))
            chunk = self._chunks[number] = self.blocks.at(self.places.start + self.places.step * own)
        return chunk

    def spans(self) -> Spans:
        shards, firsts, lasts = self.blocks.spans(self.places)
        lasts = self.turn.start_of_run(lasts) + self.turn.run - 1
        return Spans(*np.stack([shards, self.turn.start_of_run(firsts), lasts])[:, lasts >= 0])


def one_by_one(positions: np.ndarray | Share) -> Iterator[int]:
    return chain.from_iterable(positions[at : at + _CHUNK].data for at in range(0, len(positions), _CHUNK))
