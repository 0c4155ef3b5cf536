"""Which shards a pass reads, and when."""

from collections.abc import Sequence

import numpy as np

from sdcore.loader.blocks import Share, Spans
from sdcore.loader.selection import Selection

Positions = Sequence[int] | np.ndarray | Share
_CHUNK = 1 << 20


def spans_of(positions: Positions, selection: Selection, shard_starts: np.ndarray) -> Spans:
    if isinstance(positions, Share):
        return positions.spans()
    edges, by_row = selection.by_shard(shard_starts)
    if by_row is None and isinstance(positions, range) and positions == range(len(selection)):
        firsts, lasts = edges[:-1], edges[1:] - 1
    else:
        firsts, lasts = np.full(len(edges) - 1, len(positions)), np.full(len(edges) - 1, -1)
        for start in range(0, len(positions), _CHUNK):
            indices = selection.indices(np.asarray(positions[start : start + _CHUNK]))
            shards, rows = shard_starts.searchsorted(indices, "right") - 1, start + np.arange(len(indices))
            np.minimum.at(firsts, shards, rows)
            np.maximum.at(lasts, shards, rows)
    read = np.flatnonzero(firsts <= lasts)
    return Spans(read, firsts[read], lasts[read])


def most_at_once(spans: Spans) -> int:
    begun = np.arange(1, len(spans.firsts) + 1)
    return int((begun - np.sort(spans.lasts).searchsorted(np.sort(spans.firsts))).max(initial=0))
