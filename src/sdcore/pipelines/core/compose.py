"""Chains steps."""

import os
import reprlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any

from sdcore.arguments import choice
from sdcore.errors import SdError, UsageError
from sdcore.features.rows import annotated
from sdcore.pipelines.core.counter import Counted
from sdcore.pipelines.core.randomness import (
    CURRENT,
    RandomnessRefused,
    Run,
    followers_in,
    own_global_generators,
)
from sdcore.pipelines.core.registry import PIPELINES
from sdcore.pipelines.core.step import Results, Step, is_built_in, is_thread_safe, missing_key
from sdcore.pipelines.core.step_files import read_steps
from sdcore.splitmix import key_of
from sdcore.user_code import call

Steps = str | os.PathLike[str] | Iterable[Any]


class Compose:
    """`steps` is a list of configurations, step objects or functions, or a file that holds such a list.

    `scene` goes to the constructors that take its values. `fuse=False` runs every step on its own.
    `draws` is "counter", or "twister" for those of the first release, which its steps keep by default.
    """

    draws: str | None = None

    def __init__(
        self,
        steps: Steps,
        *,
        scene: Mapping[str, Any] | None = None,
        fuse: bool = True,
        draws: str | None = None,
    ) -> None:
        self.steps: list[Any] = []
        entries = read_steps(steps)
        draws = getattr(entries, "draws", None) if draws is None else draws
        self.draws = None if draws is None else choice("draws", draws, ("counter", "twister"))
        for number, entry in enumerate(entries, 1):
            try:
                step = _step(entry, scene)
            except UsageError as error:
                raise UsageError(f"step {number} of the pipeline: {error.message}", error.hint) from error
            self.steps += step.steps if isinstance(step, Compose) else [step]
        self.fuse = fuse and getattr(steps, "fuse", True)
        self.enabled = [step for step in self.steps if getattr(step, "enable", True)]
        for step, after in pairwise(self.enabled):
            if is_for_batches(step) and not is_for_batches(after):
                raise UsageError(
                    f"{name_of(after)} works on rows, and follows {name_of(step)}, which works on batches",
                    f"put {name_of(step)} last",
                )
        self.stages: list[Any] = []
        for step in self.enabled:
            self.stages = (
                step.fused_onto(self.stages) if self.fuse and is_built_in(step) else [*self.stages, step]
            )

    @cached_property
    def is_counted(self) -> bool:
        recent = (isinstance(step, Step) and step.is_recent for step in self.enabled)
        return self.draws == "counter" if self.draws else any(recent)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.steps)

    def __repr__(self) -> str:
        return f"Compose({self.steps!r})"

    def __call__(self, results: Mapping[str, Any], seed: int | Sequence[int] | None = None) -> Results:
        """The same `seed` gives the same draws. Without one they are fresh, or those of an outer pipeline."""
        if hasattr(results, "size") and not hasattr(results, "keys"):
            raise UsageError("a pipeline takes a row, not a picture", 'call it with {"image": picture}')
        followers = followers_in(results)
        run = CURRENT.get() if seed is None else None
        if run is None:
            seeds = None if seed is None else tuple(map(int, seed if isinstance(seed, Iterable) else [seed]))
            counted = Counted(key_of(seeds or [int.from_bytes(os.urandom(8))])) if self.is_counted else None
            run = Run(seeds, followers=followers, counted=counted)
        return run_stages(self.stages, annotated(dict(results), followers), run)


def _step(entry: Any, scene: Mapping[str, Any] | None) -> Any:
    if isinstance(entry, Mapping):
        entry = PIPELINES.build(entry, scene)
    if isinstance(entry, type) or not callable(entry):
        raise UsageError(
            f"{reprlib.repr(entry)} is not a step",
            'give dict(type="Resize", ...), or an object that is called with a dict and returns it',
        )
    return entry


def is_for_batches(step: Any) -> bool:
    return isinstance(step, Step) and step.for_batches


def name_of(step: Any) -> str:
    return step.name if isinstance(step, Step) else getattr(step, "__name__", type(step).__name__)


def run_stages(stages: Sequence[Any], results: Results, run: Run) -> Results:
    token = CURRENT.set(run)
    try:
        for stage in stages:
            results = _call(stage, results, run)
    finally:
        CURRENT.reset(token)
    return annotated(results, run.followers)


def _call(step: Any, results: Results, run: Run) -> Results:
    try:
        if is_built_in(step) or is_thread_safe(step):
            returned = call(step, results)
        else:
            with own_global_generators(run):
                returned = call(step, results)
    except RandomnessRefused as error:
        raise RandomnessRefused(f"{name_of(step)}: {error.message}", error.hint) from None
    except SdError:
        raise
    except Exception as error:
        key = error.args[0] if isinstance(error, KeyError) and error.args else None
        if isinstance(key, str) and key not in results:
            raise missing_key(name_of(step), key, results) from error
        error.add_note(f"in the pipeline step {name_of(step)}")
        raise
    if not isinstance(returned, dict):
        raise UsageError(
            f"{name_of(step)} returned {reprlib.repr(returned)}, not a dict", "end it with `return results`"
        )
    return returned
