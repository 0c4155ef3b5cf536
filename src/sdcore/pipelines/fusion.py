"""Joins neighbouring steps where one pass gives the result of several."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sdcore.pipelines.augment import PerturbZvals, SelectRays
from sdcore.pipelines.create import GetBounds, GetRays, GetZvals
from sdcore.pipelines.geometry import Geometric, Operation
from sdcore.pipelines.randomness import Run
from sdcore.pipelines.step import Results, Step
from sdcore.pipelines.transforms import ToTensor


class ChosenRays(Step):
    """Picks the pixels first, so that only their rays are computed and only their colours converted."""

    name = "GetRays and SelectRays"

    def __init__(self, to_tensor: ToTensor | None, rays: GetRays, select: SelectRays) -> None:
        super().__init__()
        self.to_tensor, self.rays, self.select = to_tensor, rays, select

    def apply(self, results: Results) -> None:
        late = []
        if self.to_tensor:
            late = [key for key in self.to_tensor.keys if key == "target_s"]
            late = late if isinstance(results.get("target_s"), np.ndarray) else []
            self.to_tensor.convert(results, [key for key in self.to_tensor.keys if key not in late])
        pose = self.rays.get(results, "pose")
        rows, columns = self.select.pixels(results, self.rays.H, self.rays.W)
        results["rays_o"], results["rays_d"] = self.rays.through(pose, rows, columns)
        self.select.keep_colours(results, rows, columns, (self.rays.H, self.rays.W))
        if self.to_tensor:
            self.to_tensor.convert(results, late)


class SharedDepths(Step):
    """Right after `GetBounds` all rays have the same depths, so their intervals are worked out once."""

    name = "GetZvals and PerturbZvals"

    def __init__(self, depths: GetZvals, perturb: PerturbZvals) -> None:
        super().__init__()
        self.depths, self.perturb = depths, perturb

    def apply(self, results: Results) -> None:
        first = {key: results[key][:1] for key in ("near", "far")}
        self.depths.apply(first)
        shape = (*results["near"].shape[:-1], self.depths.N_samples)
        results["z_vals"] = self.perturb.drawn(first["z_vals"], shape)


class GeometryChain(Geometric):
    """Crops, resizes and flips of one key, with one conversion to pixels and back."""

    def __init__(self, steps: Sequence[Geometric]) -> None:
        super().__init__(steps[0].keys, steps[0].layout)
        self.steps = list(steps)

    @property
    def name(self) -> str:
        return self.steps[0].name

    @property
    def fills(self) -> bool:
        return any(step.fills for step in self.steps)

    def apply(self, results: Results) -> None:
        if len(self.targets(results)) == 1:
            super().apply(results)
        else:
            for step in self.steps:
                step.apply(results)

    def plan(self, height: int, width: int, run: Run) -> list[Operation]:
        operations: list[Operation] = []
        for step in self.steps:
            for operation in step.plan(height, width, run):
                height, width = operation.size_from(height, width)
                operations.append(operation)
        return operations


def is_built_in(step: Any, kind: type) -> bool:
    """A user's subclass may do anything, so it is never fused."""
    return isinstance(step, kind) and type(step).__module__.startswith(f"{__package__}.")


def fused(steps: Sequence[Any]) -> list[Any]:
    stages: list[Any] = []
    for step in steps:
        last = stages[-1] if stages else None
        if type(step) is SelectRays and type(last) is GetRays:
            stages.pop()
            to_tensor = stages.pop() if stages and type(stages[-1]) is ToTensor else None
            stages.append(ChosenRays(to_tensor, last, step))
        elif [type(each) for each in (*stages[-2:], step)] == [GetBounds, GetZvals, PerturbZvals]:
            stages[-1] = SharedDepths(stages[-1], step)
        elif last and is_built_in(step, Geometric) and is_built_in(last, Geometric) and last.joins(step):
            stages[-1] = GeometryChain([*getattr(last, "steps", [last]), step])
        else:
            stages.append(step)
    return stages
