"""A peer stays alive in its own environment, and reads one epoch whenever the benchmark gives it a turn."""

import os
import sys
import time
from collections.abc import Callable
from typing import Any


def serve(prepare: Callable[[], list[Callable[[], None]]]) -> None:
    """`prepare` gives an epoch for each of the peer's plausible settings. The fastest one takes the turns."""
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    # Progress bars must not mix with the answers.
    os.dup2(2, 1)
    epochs = prepare()
    for warm_up in epochs:
        warm_up()
    epoch = min(epochs, key=_seconds) if len(epochs) > 1 else epochs[0]
    answers.write("ready\n")
    for _ in sys.stdin:
        epoch()
        answers.write("done\n")


def _seconds(epoch: Callable[[], None]) -> float:
    start = time.perf_counter()
    epoch()
    return time.perf_counter() - start


def rows_in(batch: Any) -> int:
    """Of its first column, in its first view if it has views."""
    while isinstance(batch, dict | list | tuple):
        batch = next(iter(batch.values() if isinstance(batch, dict) else batch))
    return len(batch)


def epoch_of(loader: object, rows: int) -> Callable[[], None]:
    def epoch() -> None:
        seen = sum(map(rows_in, loader))
        if seen != rows:
            raise RuntimeError(f"an epoch gave {seen} rows, not {rows}")

    return epoch
