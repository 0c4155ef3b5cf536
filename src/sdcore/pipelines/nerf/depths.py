"""The NeRF steps that place points along rays."""

from typing import Any

import numpy as np

from sdcore.arguments import flag, number, whole
from sdcore.arrays import computed, like, namespace
from sdcore.pipelines.core.randomness import generator
from sdcore.pipelines.core.registry import built_in
from sdcore.pipelines.core.step import Results, Step


@built_in
class GetBounds(Step):
    """`near` and `far`, N x 1."""

    def __init__(self, enable: bool = True, near: float | None = None, far: float | None = None) -> None:
        super().__init__(enable)
        self.from_scene(near=near, far=far)
        if self.enable:
            self.near = number("near", near)
            self.far = number("far", far, low=self.near)

    def apply(self, results: Results) -> None:
        column = self.get(results, "rays_d")[..., :1]
        results["near"] = namespace(column).full_like(column, self.near)
        results["far"] = namespace(column).full_like(column, self.far)


@built_in
class GetZvals(Step):
    """`z_vals`, N x `N_samples` depths from `near` to `far`: even, or with `lindisp` even in disparity."""

    def __init__(self, enable: bool = True, lindisp: bool = False, N_samples: int = 64) -> None:
        super().__init__(enable)
        self.lindisp = flag("lindisp", lindisp)
        self.N_samples = whole("N_samples", N_samples, high=65_536)

    def apply(self, results: Results) -> None:
        near, far = self.get(results, "near"), self.get(results, "far")
        if self.lindisp and near.min() <= 0:
            raise self.refuse("lindisp needs `near` above 0", "after ToNDC, set lindisp to false")
        results["z_vals"] = computed(self._depths, near, far)

    def _depths(self, near: Any, far: Any) -> Any:
        along = like(near, np.linspace(0, 1, self.N_samples, dtype=np.float32))
        if self.lindisp:
            return 1 / (1 / near * (1 - along) + 1 / far * along)
        return near * (1 - along) + far * along


@built_in
class PerturbZvals(Step):
    """Draws each of `z_vals` anew, uniformly between the midpoints to its neighbours."""

    random = True

    def apply(self, results: Results) -> None:
        depths = self.get(results, "z_vals")
        results["z_vals"] = self.drawn(depths, tuple(depths.shape))

    def fused_onto(self, stages: list[Any]) -> list[Any]:
        if [type(stage) for stage in stages[-2:]] == [GetBounds, GetZvals]:
            return [*stages[:-1], SharedDepths(stages[-1], self)]
        return [*stages, self]

    def drawn(self, depths: Any, shape: tuple[int, ...]) -> Any:
        """Draws of `shape`, to which `depths` broadcasts."""
        return computed(lambda values: _perturbed(values, shape), depths)


def _perturbed(depths: Any, shape: tuple[int, ...]) -> Any:
    middles = 0.5 * (depths[..., 1:] + depths[..., :-1])
    edges = namespace(depths).concatenate([depths[..., :1], middles, depths[..., -1:]], axis=-1)
    draws = like(depths, generator().random(shape, np.float32))
    return edges[..., :-1] + (edges[..., 1:] - edges[..., :-1]) * draws


class SharedDepths(Step):
    """Right after `GetBounds` all rays have the same depths, so their intervals are worked out once."""

    built_in = True
    name = "GetZvals and PerturbZvals"

    def __init__(self, depths: GetZvals, perturb: PerturbZvals) -> None:
        super().__init__()
        self.depths, self.perturb = depths, perturb

    def apply(self, results: Results) -> None:
        first = {key: results[key][:1] for key in ("near", "far")}
        self.depths.apply(first)
        shape = (*results["near"].shape[:-1], self.depths.N_samples)
        results["z_vals"] = self.perturb.drawn(first["z_vals"], shape)


@built_in
class GetPts(Step):
    """`pts`, N x samples x 3: the points at `z_vals` along each ray."""

    def apply(self, results: Results) -> None:
        results["pts"] = computed(
            _points, *(self.get(results, key) for key in ("rays_o", "rays_d", "z_vals"))
        )


def _points(origins: Any, directions: Any, depths: Any) -> Any:
    # An axis at a time, because broadcasting over an innermost axis of three is several times slower.
    axes = [origins[..., axis, None] + directions[..., axis, None] * depths for axis in range(3)]
    return namespace(depths).stack(axes, -1)
