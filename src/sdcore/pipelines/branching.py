"""The steps that hold other steps."""

import copy
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from sdcore import arguments
from sdcore.errors import UsageError
from sdcore.features.rows import Followers
from sdcore.pipelines.core.batch_runs import RunsAtOnce
from sdcore.pipelines.core.compose import Compose, is_for_batches, run_stages
from sdcore.pipelines.core.randomness import Run, current_run, followers_in
from sdcore.pipelines.core.registry import recent
from sdcore.pipelines.core.step import Results, Step, View, is_built_in, with_inner
from sdcore.pipelines.images.geometry import Operation
from sdcore.pipelines.images.mixing import Mixing
from sdcore.pipelines.images.normalize import Normalize
from sdcore.pipelines.images.planning import Planned, plans


def _listed(name: str, value: Any) -> list[Any]:
    if not isinstance(value, list | tuple | Compose) or not list(value):
        raise arguments.wrong(name, value, "a list of one or more steps")
    return list(value)


class Branching(Planned):
    """Runs one of its branches. Where each of those can plan, so can this."""

    random = True

    def __init__(self, branches: list[Compose], chances: list[float], enable: bool) -> None:
        self._branches, self._ends = branches, list(accumulate(chances))
        stages = [stage for branch in branches for stage in branch.stages]
        self.can_plan = all(len(branch.stages) < 2 for branch in branches) and bool(stages)
        self.can_plan = self.can_plan and all(plans(stage) and stage.joins(stages[0]) for stage in stages)
        keys, layout = (stages[0].keys, stages[0].layout) if self.can_plan else (None, None)
        super().__init__(keys, layout, enable)
        self.moves = not self.can_plan or any(stage.moves for stage in stages)
        self.for_batches = any(map(is_for_batches, stages))
        if self.for_batches and not all(map(is_for_batches, stages)):
            raise UsageError(
                "some of its steps work on rows and some on batches", "give those on batches last"
            )

    @property
    def inner(self) -> list[Any]:
        return [step for branch in self._branches for step in branch.enabled]

    def _chosen(self, run: Run) -> list[Any]:
        number = bisect_right(self._ends, run.random.random())
        return self._branches[number].stages if number < len(self._branches) else []

    def plan(self, height: int, width: int, run: Run) -> list[Operation]:
        stages = self._chosen(run)
        return stages[0].plan(height, width, run) if stages else []

    @property
    def works_at_once(self) -> bool:
        return not self.moves and all(step.works_at_once for step in self.inner)

    def all_at_once(self, pixels: np.ndarray, runs: RunsAtOnce) -> np.ndarray:
        numbers = np.searchsorted(self._ends, runs.random(), "right")
        for number, branch in enumerate(self._branches):
            rows = np.flatnonzero(numbers == number)
            for step in branch.enabled if len(rows) else ():
                pixels[rows] = step.all_at_once(pixels[rows], runs.among(rows))
        return pixels

    def apply(self, results: Results) -> None:
        if self.can_plan:
            return super().apply(results)
        run = current_run()
        # Labels have one form, and a single row fails, whichever branch is drawn.
        for step in with_inner(self.inner):
            if isinstance(step, Mixing):
                step.labels_to_shares(results)
        changed = dict(run_stages(self._chosen(run), results, run))
        results.clear()
        results.update(changed)


@recent
class RandomApply(Branching):
    """All of `transforms`, or none."""

    def __init__(self, transforms: Sequence[Any], p: float = 0.5, *, enable: bool = True) -> None:
        self.transforms, self.p = Compose(_listed("transforms", transforms)), arguments.number("p", p, 0, 1)
        super().__init__([self.transforms], [self.p], enable)
        if 0 < self.p < 1 and any(isinstance(step, Normalize) for step in self.inner):
            raise UsageError("it would leave some pictures without Normalize", "put Normalize after it")


@recent
class RandomChoice(Branching):
    """One of `transforms`, each a step or a list of steps. `p` are their weights."""

    def __init__(
        self, transforms: Sequence[Any], p: Sequence[float] | None = None, *, enable: bool = True
    ) -> None:
        entries = _listed("transforms", transforms)
        self.transforms = [Compose(each if isinstance(each, list | tuple) else [each]) for each in entries]
        self.p = (
            [1.0] * len(entries) if p is None else [arguments.number("p", n, 0) for n in arguments.listed(p)]
        )
        if len(self.p) != len(entries) or not any(self.p):
            raise arguments.wrong("p", p, f"a weight for each of the {len(entries)} transforms, not all 0")
        super().__init__(self.transforms, [weight / sum(self.p) for weight in self.p], enable)
        self._ends[-1] = 1


@recent
class MultiView(Step):
    """Copies of the row, each through steps of its own: as the list `views`, or under their names.

    A view is a list of steps, or `dict(steps=..., count=8)` for several that are alike.
    """

    random = True

    def __init__(self, views: Sequence[Any] | Mapping[str, Any], *, enable: bool = True) -> None:
        super().__init__(enable)
        if not isinstance(views, list | tuple | Mapping) or not views:
            raise arguments.wrong("views", views, "a list of steps for each view, in a list or by name")
        named = isinstance(views, Mapping)
        entries = views.items() if isinstance(views, Mapping) else enumerate(views, 1)
        made = [each for name, entry in entries for each in _views(name, entry)]
        self.names, self.views = [name for name, _ in made] if named else None, [view for _, view in made]
        if self.names and len(set(self.names)) < len(made):
            raise UsageError(f"two of the views {', '.join(self.names)} have one name", "rename one")

    @property
    def inner(self) -> list[Any]:
        return [step for view in self.views for step in view.enabled]

    def apply(self, results: Results) -> None:
        run, followers, made = current_run(), followers_in(results), []
        for view in self.views:
            # A user's step may write to what it gets.
            row = (
                dict(results)
                if all(map(is_built_in, with_inner(view.enabled)))
                else copy.deepcopy(dict(results))
            )
            made.append(run_stages(view.stages, row, run))
        results.clear()
        results.update(self.arranged(made, followers))

    def arranged(self, rows: Sequence[Results], followers: Followers) -> Results:
        views = [View(row) for row in rows]
        for view in views:
            view.followers = followers
        return dict(zip(self.names, views, strict=True)) if self.names else {"views": views}


def _views(name: Any, entry: Any) -> list[tuple[str, Compose]]:
    is_repeated = isinstance(entry, Mapping) and "steps" in entry and entry.keys() <= {"steps", "count"}
    try:
        view = Compose(entry["steps"] if is_repeated else entry)
        count = arguments.whole("count", entry["count"], 1, 100) if is_repeated and "count" in entry else 0
    except UsageError as error:
        raise UsageError(f"view {name}: {error.message}", error.hint) from error
    if any(map(is_for_batches, view.enabled)):
        raise UsageError(f"view {name} has a step on whole batches", "mix the views in your training step")
    return [(f"{name}_{number}", view) for number in range(1, count + 1)] or [(str(name), view)]
