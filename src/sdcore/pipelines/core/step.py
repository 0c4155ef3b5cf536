"""What the built-in steps share."""

import reprlib
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from typing import Any

from sdcore.arguments import closest, flag
from sdcore.errors import UsageError
from sdcore.features.rows import AnnotatedRow

Results = dict[str, Any]

_MADE_BY = {
    key: maker
    for maker, keys in {
        "Sample": "pose target_s",
        "GetRays": "rays_o rays_d",
        "GetViewdirs": "viewdirs",
        "GetBounds": "near far",
        "GetZvals": "z_vals",
        "GetPts": "pts",
    }.items()
    for key in keys.split()
}
_FROM_SCENE = ("poses", "images", "i_data", "idx", "iter_n")


class MissingKey(UsageError, KeyError):
    """A step asked for a key that the dict does not have."""


def missing_key(step: str, key: object, results: Mapping[str, Any]) -> MissingKey:
    if key in _MADE_BY:
        hint = f"put {_MADE_BY[str(key)]} before it, and delete the key only after it"
    elif key in _FROM_SCENE:
        hint = "run the pipeline in a sdcore.SceneDataset, and delete the key only after this step"
    elif "views" in results or any(isinstance(value, View) for value in results.values()):
        hint = "put the step into each of MultiView's views"
    elif similar := closest(key, results):
        hint = f"did you mean {similar!r}?"
    else:
        hint = "name one of those in its `keys`, or add a step that makes it"
    present = ", ".join(map(repr, results)) or "nothing"
    return MissingKey(f"{step} needs the key {key!r}, but the dict holds {present}", hint)


class Step:
    # Whether it draws, which keeps it out of a baked pipeline.
    random = False
    # These two count only on the class that sets them: a user's subclass may do anything.
    built_in = False
    # It keeps no state and draws only from the run, so any thread may call it.
    thread_safe = True
    # Whether it was added after the first release. A pipeline with such a step has no older draws to keep.
    is_recent = False
    # Whether it works on a whole batch.
    for_batches = False

    def __init__(self, enable: bool = True) -> None:
        self.enable = flag("enable", enable)

    @property
    def name(self) -> str:
        return type(self).__name__

    def __repr__(self) -> str:
        settings = (f"{name}={reprlib.repr(value)}" for name, value in vars(self).items() if name[0] != "_")
        return f"{self.name}({', '.join(settings)})"

    def __call__(self, results: Results) -> Results:
        if self.enable:
            self.apply(results)
        return results

    def apply(self, results: Results) -> None:
        raise NotImplementedError

    @property
    def inner(self) -> list[Any]:
        """The steps that it runs."""
        return []

    def fused_onto(self, stages: list[Any]) -> list[Any]:
        """The stages before this step, then this step: joined to the last ones, if one pass does for all."""
        return [*stages, self]

    def get(self, results: Results, key: str) -> Any:
        if key not in results:
            raise missing_key(self.name, key, results)
        return results[key]

    def refuse(self, problem: str, hint: str) -> UsageError:
        return UsageError(f"{self.name}: {problem}", hint)

    def from_scene(self, **values: Any) -> None:
        """Check that the constructor got what a SceneDataset would pass to it."""
        absent = [name for name, value in values.items() if value is None]
        if absent and self.enable:
            raise UsageError(
                f"it needs {', '.join(absent)}",
                "run the pipeline in a sdcore.SceneDataset, which passes them, or give them as arguments",
            )


def is_built_in(step: Any, kind: type = Step) -> bool:
    return isinstance(step, kind) and vars(type(step)).get("built_in") is True


def is_thread_safe(step: Any) -> bool:
    if is_built_in(step):
        return all(map(is_thread_safe, step.inner))
    return vars(type(step)).get("thread_safe") is True


def with_inner(steps: Iterable[Any]) -> Iterator[Any]:
    for step in steps:
        yield step
        if isinstance(step, Step):
            yield from with_inner(step.inner)


class View(AnnotatedRow):
    """One of the copies of a row that `MultiView` makes."""


def media_keys(
    present: Container[str], axes: Mapping[str, str], usual: Sequence[str], axis: str
) -> list[str]:
    """The keys that a step works on by default: the usual names, else columns whose layout has `axis`."""
    keys = [key for key in usual if key in present]
    if not keys:
        keys = [key for key, layout in axes.items() if axis in layout and key in present]
    return keys or [usual[0]]
