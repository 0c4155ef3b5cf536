"""The NeRF steps that turn a view into rays."""

from typing import Any

import numpy as np

from sdcore import arguments
from sdcore.arguments import MAX_SIDE, flag, whole, wrong
from sdcore.arrays import as_array, is_tensor, like, namespace
from sdcore.pipelines.core.keys import ToTensor
from sdcore.pipelines.core.randomness import generator
from sdcore.pipelines.core.registry import built_in
from sdcore.pipelines.core.step import Results, Step


def focal_and_centre(K: Any) -> tuple[float, float, float, float]:
    """fx, fy, cx and cy of a matrix of intrinsics."""
    try:
        matrix = as_array(K).astype(np.float64)
    except (ValueError, TypeError):
        matrix = np.zeros(0)
    if matrix.shape not in ((3, 3), (4, 4)) or not (matrix[0, 0] > 0 and matrix[1, 1] > 0):
        raise wrong("K", K, "[[fx, 0, cx], [0, fy, cy], [0, 0, 1]] with focal lengths above 0")
    return float(matrix[0, 0]), float(matrix[1, 1]), float(matrix[0, 2]), float(matrix[1, 2])


@built_in
class Sample(Step):
    """View `i_data[idx]` gives `pose` (3 x 4) and `target_s` (its pixels)."""

    def apply(self, results: Results) -> None:
        view = self.get(results, "i_data")[self.get(results, "idx")]
        results["pose"] = self.get(results, "poses")[view][:3, :4]
        results["target_s"] = self.get(results, "images")[view]


@built_in
class GetRays(Step):
    """`rays_o` and `rays_d`, H x W x 3, through whole pixel coordinates of a camera that looks along -z.

    With `pixel_centers` they pass half a pixel further right and down, as in instant-ngp and nerfstudio.
    """

    def __init__(
        self, enable: bool = True, H: Any = None, W: Any = None, K: Any = None, pixel_centers: bool = False
    ) -> None:
        super().__init__(enable)
        half = 0.5 if flag("pixel_centers", pixel_centers) else 0
        self.from_scene(H=H, W=W, K=K)
        if self.enable:
            self.H, self.W = whole("H", H, high=MAX_SIDE), whole("W", W, high=MAX_SIDE)
            fx, fy, cx, cy = focal_and_centre(K)
            self.camera = fx, fy, cx - half, cy - half

    def apply(self, results: Results) -> None:
        rows, columns = np.arange(self.H)[:, None], np.arange(self.W)[None, :]
        results["rays_o"], results["rays_d"] = self.through(self.get(results, "pose"), rows, columns)

    def through(self, pose: Any, rows: np.ndarray, columns: np.ndarray) -> tuple[Any, Any]:
        """The origins and directions of the rays through some pixels."""
        pose = pose if is_tensor(pose) else np.asarray(pose)
        if tuple(pose.shape) not in ((3, 4), (4, 4), (3, 5)):
            raise self.refuse(f"pose has the shape {tuple(pose.shape)}", "give a 3 x 4 or 4 x 4 matrix")
        fx, fy, cx, cy = self.camera
        right = like(pose, (columns.astype(np.float32)[..., None] - cx) / fx)
        up = like(pose, (cy - rows.astype(np.float32)[..., None]) / fy)
        directions = right * pose[:3, 0] + up * pose[:3, 1] - pose[:3, 2]
        return namespace(pose).zeros_like(directions) + pose[:3, 3], directions


@built_in
class SelectRays(Step):
    """Keeps `sel_n` distinct pixels of `rays_o`, `rays_d` and `target_s`.

    While `iter_n < precrop_iters` they come from the central `precrop_frac` of each side.
    """

    random = True

    def __init__(
        self, enable: bool = True, sel_n: int = 1024, precrop_iters: int = 0, precrop_frac: float = 0.5
    ) -> None:
        super().__init__(enable)
        self.sel_n = arguments.whole("sel_n", sel_n)
        self.precrop_iters = arguments.whole("precrop_iters", precrop_iters, 0, 2**62)
        self.precrop_frac = arguments.number("precrop_frac", precrop_frac, 0, 1)

    def apply(self, results: Results) -> None:
        origins, directions = self.get(results, "rays_o"), self.get(results, "rays_d")
        if directions.ndim != 3:
            raise self.refuse(
                f"rays_d has the shape {tuple(directions.shape)}, not H x W x 3", "put it right after GetRays"
            )
        height, width = directions.shape[:2]
        rows, columns = self.pixels(results, height, width)
        results["rays_o"], results["rays_d"] = origins[rows, columns], directions[rows, columns]
        self.keep_colours(results, rows, columns, (height, width))

    def fused_onto(self, stages: list[Any]) -> list[Any]:
        if not stages or type(stages[-1]) is not GetRays:
            return [*stages, self]
        *before, rays = stages
        to_tensor = before.pop() if before and type(before[-1]) is ToTensor else None
        return [*before, ChosenRays(to_tensor, rays, self)]

    def pixels(self, results: Results, height: int, width: int) -> tuple[np.ndarray, np.ndarray]:
        top = left = 0
        if self.precrop_iters and self.get(results, "iter_n") < self.precrop_iters:
            half_height, half_width = (int(side // 2 * self.precrop_frac) for side in (height, width))
            top, left = height // 2 - half_height, width // 2 - half_width
            height, width = 2 * half_height, 2 * half_width
        if self.sel_n > height * width:
            raise self.refuse(
                f"sel_n is {self.sel_n}, but there are only {height} x {width} pixels to choose from",
                "lower sel_n, or raise precrop_frac",
            )
        rows, columns = np.divmod(generator().choice(height * width, self.sel_n, replace=False), width)
        return rows + top, columns + left

    def keep_colours(
        self, results: Results, rows: np.ndarray, columns: np.ndarray, size: tuple[int, int]
    ) -> None:
        colours = self.get(results, "target_s")
        if tuple(colours.shape[:2]) != size:
            raise self.refuse(
                f"target_s has the shape {tuple(colours.shape)}, but the rays cover {size}",
                "give GetRays the H, W and K of these pixels",
            )
        results["target_s"] = colours[rows, columns]


class ChosenRays(Step):
    """Picks the pixels first, so that only their rays are computed and only their colours converted."""

    built_in = True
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


@built_in
class GetViewdirs(Step):
    """`viewdirs`: `rays_d` at unit length."""

    def apply(self, results: Results) -> None:
        directions = self.get(results, "rays_d")
        results["viewdirs"] = directions / ((directions * directions).sum(-1) ** 0.5)[..., None]


@built_in
class ToNDC(Step):
    """Rays in normalised device coordinates, where depths 0 to 1 reach from the plane z = -1 to infinity."""

    def __init__(self, enable: bool = True, H: Any = None, W: Any = None, K: Any = None) -> None:
        super().__init__(enable)
        self.from_scene(H=H, W=W, K=K)
        if self.enable:
            fx, fy, _, _ = focal_and_centre(K)
            self.scales = -2 * fx / arguments.whole("W", W), -2 * fy / arguments.whole("H", H)

    def apply(self, results: Results) -> None:
        origins, directions = self.get(results, "rays_o"), self.get(results, "rays_d")
        to_plane = -(1 + origins[..., 2]) / directions[..., 2]
        start = origins + to_plane[..., None] * directions
        depth, stack = start[..., 2], namespace(start).stack
        across = [scale * start[..., axis] / depth for axis, scale in enumerate(self.scales)]
        slopes = [
            scale * (directions[..., axis] / directions[..., 2] - start[..., axis] / depth)
            for axis, scale in enumerate(self.scales)
        ]
        results["rays_o"] = stack([*across, 1 + 2 / depth], -1)
        results["rays_d"] = stack([*slopes, -2 / depth], -1)


@built_in
class FlattenRays(Step):
    """For rendering a whole view: the rays as (H W) x 3, and their former shape as `src_shape`."""

    def apply(self, results: Results) -> None:
        directions = self.get(results, "rays_d")
        results["rays_o"] = self.get(results, "rays_o").reshape(-1, 3)
        results["rays_d"] = directions.reshape(-1, 3)
        results["src_shape"] = like(directions, np.array(tuple(directions.shape)))
