"""What decides the random draws that are made while a row is read."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np


class Draws(NamedTuple):
    """`seed` is that of the batches that are being read, if they were given one.

    Where an epoch holds a row more than once, `visits` tells for each of the rows that are read together how
    often it came before. `nth` is a row's place among those.

    The two formulas are part of the released behaviour: saved runs must replay.
    """

    epoch: int = 0
    seed: int | None = None
    visits: tuple[int, ...] = ()

    def cut(self, start: int, stop: int) -> "Draws":
        return self._replace(visits=self.visits[start:stop]) if self.visits else self

    def of_pipeline(self, own_seed: int, index: int, nth: int = 0) -> tuple[int, ...]:
        """The seed of a pipeline's run on the cache's row `index`."""
        return own_seed, self.seed or 0, self.epoch, index, *self._visit(nth)

    def of_clip(self, own_seed: int | None, position: int, index: int, nth: int = 0) -> np.random.Generator:
        """For a random clip or crop. A seed of its own decides alone; with no seed at all, it is fresh."""
        if own_seed is not None:
            # In epoch 0 this is `default_rng(seed + position)`, as in stable-datasets.
            return np.random.default_rng([own_seed + position, self.epoch, *self._visit(nth)])
        return np.random.default_rng(
            None if self.seed is None else [*divmod(self.seed, 1 << 32), self.epoch, index, *self._visit(nth)]
        )

    def _visit(self, nth: int) -> tuple[int, ...]:
        return (self.visits[nth],) if self.visits and self.visits[nth] else ()


# Making one would add a tenth to the time of reading a small row.
in_epoch = lru_cache(maxsize=8)(Draws)
