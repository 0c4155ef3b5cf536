"""A seeded shuffle of any length that takes no memory: each place is worked out on its own.

Saved positions and shuffled caches depend on these very numbers, so they never change.
"""

import numpy as np

from sdcore.splitmix import STRIDE, mixed

_ROUNDS = 8


def permuted(places: np.ndarray, sizes: np.ndarray | int, keys: np.ndarray | int) -> np.ndarray:
    """What stands at each place when `range(size)` is shuffled by a 64-bit key. Each may have its own two.

    A Feistel network shuffles the next power of two, and what falls past the end goes through it again.
    """
    values = np.array(places, np.uint64)
    ends = np.broadcast_to(np.asarray(sizes, np.uint64), values.shape)
    seeds = mixed(np.broadcast_to(np.asarray(keys, np.uint64), values.shape))
    # With fewer bits than four, some orders would be much likelier than others.
    bits = np.maximum(np.frexp(ends - 1)[1], 4).astype(np.uint64)
    open_places = np.arange(len(values))
    while len(open_places):
        values[open_places] = _network(values[open_places], bits[open_places], seeds[open_places])
        open_places = open_places[values[open_places] >= ends[open_places]]
    return values.astype(np.int64)


def _network(values: np.ndarray, bits: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    low_bits = bits >> 1
    masks = (1 << low_bits) - 1, (1 << (bits - low_bits)) - 1
    halves = [values & masks[0], values >> low_bits]
    for number in range(_ROUNDS):
        seeds, changed = seeds + STRIDE, number % 2
        halves[changed] = (halves[changed] + mixed(seeds + halves[1 - changed])) & masks[changed]
    return halves[1] << low_bits | halves[0]
