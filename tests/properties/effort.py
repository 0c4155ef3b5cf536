"""How many examples a property gets."""

from faults.sampling import SOAK
from hypothesis import HealthCheck, Phase, settings


def examples(count):
    return settings(
        max_examples=count * (10 if SOAK else 1),
        deadline=None,
        derandomize=True,
        database=None,
        phases=[Phase.explicit, Phase.generate, Phase.shrink],
        suppress_health_check=list(HealthCheck),
    )
