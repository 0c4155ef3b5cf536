"""A `transforms.json`: NeRF's own keys, and those that instant-ngp and nerfstudio add."""

import json
import math
import posixpath
from collections import ChainMap
from collections.abc import Mapping
from typing import Any

import numpy as np

from sdcore.errors import BadInput, SourceError
from sdcore.sources.archives.member import Member
from sdrecipes.scenes import _views

# Each is a pinhole when its coefficients are zero.
_MODELS = ("PINHOLE", "SIMPLE_PINHOLE", "SIMPLE_RADIAL", "RADIAL", "OPENCV", "FULL_OPENCV")
_NOT_PINHOLE = (
    *("k1", "k2", "k3", "k4", "k5", "k6", "p1", "p2", "distortion_params", "rolling_shutter"),
    *("is_fisheye", "latlong", "equirectangular", "orthographic", *(f"ftheta_p{n}" for n in range(5))),
)
# For each axis, the keys that may give its focal length, in instant-ngp's order, with their limits.
_FOCALS = [{f"{axis}_fov": 180, f"fl_{axis}": math.inf, f"camera_angle_{axis}": math.pi} for axis in "xy"]


class Lens:
    """A view's intrinsics. What its frame says overrides what the file says."""

    def __init__(self, frame: dict[str, Any], document: dict[str, Any]) -> None:
        keys = ChainMap(frame, document)
        self.size = [_number(keys, key, 0) if key in keys else None for key in ("w", "h")]
        self.centre = [_number(keys, key) if key in keys else None for key in ("cx", "cy")]
        self.focals = [_focal(frame, limits) or _focal(document, limits) for limits in _FOCALS]
        if not any(self.focals):
            raise KeyError("camera_angle_x")

    def pinhole(self, size: tuple[int, int]) -> dict[str, Any]:
        """The columns for a picture of (height, width), which may be a scaled copy of `w` x `h`."""
        sides = size[::-1]
        scales = [side / given if given else None for side, given in zip(sides, self.size, strict=True)]
        across, down = scales[0] or scales[1] or 1, scales[1] or scales[0] or 1
        # Either side may have been rounded by up to a pixel.
        if abs(across / down - 1) > 1 / size[0] + 1 / size[1]:
            raise BadInput(f"it is {size[1]} x {size[0]}, but its camera {self.size[0]:g} x {self.size[1]:g}")
        fx, fy = map(_in_pixels, self.focals, sides, (across, down))
        cx, cy = (
            side / 2 if given is None else given * scale
            for given, side, scale in zip(self.centre, sides, (across, down), strict=True)
        )
        return _views.pinhole(size, fx or fy, fy or fx, cx, cy)


def read_cameras(member: Member) -> list[tuple[str, np.ndarray, Lens]]:
    """Each view's file name, camera-to-world matrix and lens."""
    try:
        document = json.loads(member.text())
        for frame in document["frames"]:
            _check_is_pinhole(ChainMap(frame, document), member)
        return [(*_frame(frame), Lens(frame, document)) for frame in document["frames"]]
    except (ValueError, TypeError, KeyError, AttributeError, OverflowError, RecursionError) as error:
        problem = f"it has no {error}" if isinstance(error, KeyError) else error
        raise SourceError(
            f"{member.where} is not a file of cameras: {problem}",
            "it must be JSON with camera_angle_x or fl_x, and frames with file_path and transform_matrix",
        ) from error


def _frame(frame: dict[str, Any]) -> tuple[str, np.ndarray]:
    name = posixpath.normpath(frame["file_path"].replace("\\", "/"))
    matrix = np.array(frame["transform_matrix"], np.float64)
    if matrix.shape != (4, 4) or not np.isfinite(matrix).all():
        raise ValueError(f"the transform_matrix of {name} is not 4 x 4 finite numbers")
    return name if name.lower().endswith((".png", ".jpg", ".jpeg")) else f"{name}.png", matrix


def _check_is_pinhole(keys: Mapping[str, Any], member: Member) -> None:
    found = [key for key in _NOT_PINHOLE if np.any(keys.get(key))]
    if keys.get("camera_model", "PINHOLE") not in _MODELS:
        found.append("camera_model")
    if found:
        raise SourceError(
            f"{member.where} has a camera that is not a plain pinhole: "
            + ", ".join(f"{key} is {keys[key]}" for key in found),
            "undistort the pictures first, as colmap image_undistorter does, and use the cameras it gives",
        )


def _number(keys: Mapping[str, Any], key: str, above: float = -math.inf, below: float = math.inf) -> float:
    value = float(keys[key])
    if not above < value < below:
        raise ValueError(f"{key} is {value}, not between {above:g} and {below:g}")
    return value


def _focal(keys: Mapping[str, Any], limits: Mapping[str, float]) -> tuple[str, float] | None:
    return next(((key, _number(keys, key, 0, limit)) for key, limit in limits.items() if key in keys), None)


def _in_pixels(focal: tuple[str, float] | None, side: int, scale: float) -> float:
    """0 for an axis that the file leaves to the other."""
    if focal is None:
        return 0
    key, value = focal
    if key.startswith("fl_"):
        return value * scale
    return 0.5 * side / math.tan((math.radians(value) if key.endswith("_fov") else value) / 2)
