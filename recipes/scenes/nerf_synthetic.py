"""NeRF's Blender scenes: PNG views, and a JSON file of cameras for each split."""

import dataclasses
import json
import math
import posixpath
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from sdcore.errors import BadInput, SourceError
from sdcore.recipes.base import BaseDatasetBuilder, Examples, Split
from sdcore.schema import DatasetInfo, DatasetSource, DownloadInfo
from sdcore.sources.archives import Archive
from sdcore.sources.member import Member
from sdrecipes.scenes import _views

# The files give no bounds; these are the ones that published results use.
NEAR, FAR = 2.0, 6.0
_MODELS = {
    "chair": "1DInc, CC0",
    "drums": "bryanajones, CC BY",
    "ficus": "Herberhold, CC0",
    "hotdog": "erickfree, CC0",
    "lego": "Heinzelnisse, CC BY-NC",
    "materials": "elbrujodelatribu, CC0",
    "mic": "up3d.de, CC0",
    "ship": "gregzaal, CC BY-SA",
}
_ALL_SCENES = DownloadInfo(
    url="https://drive.google.com/uc?id=18JxhpWD-4ZmuFKLzKlAw-w5PpzZxXOcG",
    filename="nerf_synthetic.zip",
    manual=True,
)


class NerfSynthetic(BaseDatasetBuilder):
    NAME = "nerf-synthetic"
    CONFIGS = tuple(_MODELS)
    TESTED_ON = "real files"
    SOURCE = DatasetSource(
        title="NeRF synthetic (Blender) scenes",
        homepage="http://matthewtancik.com/nerf",
        citation="Mildenhall, Srinivasan, Tancik, Barron, Ramamoorthi, Ng. NeRF: Representing Scenes as "
        "Neural Radiance Fields for View Synthesis. ECCV, 2020.",
        license="that of each scene's model",
        assets={"scenes": _ALL_SCENES},
        access_note=f"Only lego downloads by itself. Get nerf_synthetic.zip from {_views.DRIVE_FOLDER}.",
    )

    def _source(self) -> DatasetSource:
        archive = _views.example_archive(_ALL_SCENES) if self.config == "lego" else _ALL_SCENES
        credit = f"model by {_MODELS[str(self.config)]}"
        return dataclasses.replace(self.SOURCE, license=credit, assets={"scenes": archive})

    def _splits(self) -> Mapping[str, Split]:
        return {"train": Split(100), "validation": Split(100), "test": Split(200)}

    def _info(self) -> DatasetInfo:
        return DatasetInfo(_views.view_features(4), "Rendered RGBA views of an object, with their cameras.")

    def _generate_examples(self, data_path: Path, split: str) -> Examples:
        scene, cameras = str(self.config), f"transforms_{'val' if split == 'validation' else split}.json"
        with Archive(data_path) as archive:
            prefix = _views.scene_prefix(archive, scene, self.CONFIGS, cameras)
            angle, frames = _read_cameras(archive.member(prefix + cameras))
            for name, matrix in frames:
                try:
                    data = archive.read(prefix + name)
                    size = _views.image_size(data)
                except (BadInput, SourceError) as error:
                    yield prefix + name, BadInput(error.message, error.hint)
                    continue
                view = {"image": data, "pose": matrix[:3], "camera_to_world": matrix, "scene": scene}
                depths = {"bounds": (NEAR, FAR), "near": NEAR, "far": FAR, "forward_facing": False}
                focal = 0.5 * size[1] / math.tan(angle / 2)
                yield prefix + name, view | depths | _views.pinhole(size, focal)


def _read_cameras(member: Member) -> tuple[float, list[tuple[str, np.ndarray]]]:
    """The horizontal field of view, and each view's file name and camera-to-world matrix."""
    try:
        document = json.loads(member.text())
        angle = float(document["camera_angle_x"])
        if not 0 < angle < math.pi:
            raise ValueError(f"camera_angle_x is {angle}, not an angle in radians")
        return angle, [_frame(frame) for frame in document["frames"]]
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
        problem = f"it has no {error}" if isinstance(error, KeyError) else error
        raise SourceError(
            f"{member.where} is not a file of cameras: {problem}",
            "it must be JSON with camera_angle_x and frames, each with file_path and transform_matrix",
        ) from error


def _frame(frame: dict[str, Any]) -> tuple[str, np.ndarray]:
    name = posixpath.normpath(frame["file_path"].replace("\\", "/"))
    matrix = np.array(frame["transform_matrix"], np.float64)
    if matrix.shape != (4, 4) or not np.isfinite(matrix).all():
        raise ValueError(f"the transform_matrix of {name} is not 4 x 4 finite numbers")
    return name if name.lower().endswith((".png", ".jpg", ".jpeg")) else f"{name}.png", matrix
