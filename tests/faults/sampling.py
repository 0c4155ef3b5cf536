"""How much of the suite runs, and its random choices. SD_SEED gives other ones."""

import os
import random

SOAK = os.environ.get("SD_SOAK") == "1"
SEED = os.environ.get("SD_SEED", "0")


def chance(*topic):
    return random.Random(repr((SEED, *topic)))


def some(items, count, *topic):
    """All of them in a soak, else `count` of them."""
    items = list(items)
    if SOAK or len(items) <= count:
        return items
    return [items[at] for at in sorted(chance(*topic).sample(range(len(items)), count))]


def crossed(cases, others):
    """Every pair in a soak, else each case once, with the others taking turns."""
    others = list(others)
    if SOAK:
        return [(case, other) for case in cases for other in others]
    first = chance("turns", *cases).randrange(len(others))
    return [(case, others[(first + at) % len(others)]) for at, case in enumerate(cases)]
