"""Steps that add values."""

from typing import Any

import numpy as np

from sdcore.pipelines.arguments import MAX_SIDE, flag, number, whole, wrong
from sdcore.pipelines.arrays import as_array, computed, is_tensor, like, namespace
from sdcore.pipelines.registry import PIPELINES
from sdcore.pipelines.step import Results, Step


def focal_and_centre(K: Any) -> tuple[float, float, float, float]:
    """fx, fy, cx and cy of a matrix of intrinsics."""
    try:
        matrix = as_array(K).astype(np.float64)
    except (ValueError, TypeError):
        matrix = np.zeros(0)
    if matrix.shape not in ((3, 3), (4, 4)) or not (matrix[0, 0] > 0 and matrix[1, 1] > 0):
        raise wrong("K", K, "[[fx, 0, cx], [0, fy, cy], [0, 0, 1]] with focal lengths above 0")
    return float(matrix[0, 0]), float(matrix[1, 1]), float(matrix[0, 2]), float(matrix[1, 2])


@PIPELINES.register_module()
class Sample(Step):
    """View `i_data[idx]` gives `pose` (3 x 4) and `target_s` (its pixels)."""

    def apply(self, results: Results) -> None:
        view = self.get(results, "i_data")[self.get(results, "idx")]
        results["pose"] = self.get(results, "poses")[view][:3, :4]
        results["target_s"] = self.get(results, "images")[view]


@PIPELINES.register_module()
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


@PIPELINES.register_module()
class GetViewdirs(Step):
    """`viewdirs`: `rays_d` at unit length."""

    def apply(self, results: Results) -> None:
        directions = self.get(results, "rays_d")
        results["viewdirs"] = directions / ((directions * directions).sum(-1) ** 0.5)[..., None]


@PIPELINES.register_module()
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


@PIPELINES.register_module()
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


@PIPELINES.register_module()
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
