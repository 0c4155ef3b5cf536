"""Samplers that Lightning leaves alone: it would divide the rows of any other kind among the ranks again."""

from sdcore.extras import require
from sdcore.loader.sampler import Sampler

data = require("torch.utils.data", "torch")


class DividedSampler(Sampler, data.DistributedSampler):  # type: ignore[name-defined]
    @property
    def rank(self) -> int:
        return self._cursor.placement[0]

    @property
    def num_replicas(self) -> int:
        return self._cursor.placement[1]
