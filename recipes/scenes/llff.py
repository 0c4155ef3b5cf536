"""LLFF's forward-facing scenes: photographs, and a table with a camera for each in sorted order."""

import dataclasses
import io
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from sdcore.errors import BadInput, SourceError
from sdcore.recipes.base import BaseDatasetBuilder, Examples, Split
from sdcore.schema import DatasetInfo, DatasetSource, DownloadInfo
from sdcore.sources.archives import Archive, missing
from sdcore.sources.archives.member import Member
from sdrecipes.scenes import _views

_CAMERAS = "poses_bounds.npy"
# The first that is present is read. The NeRF paper trains on images_4.
_FOLDERS = ("images_4", "images_8", "images_2", "images")
_TEST_EVERY = 8
# NeRF's conventions: the nearest depth becomes 1 / 0.75, behind the plane z = -1 where NDC starts, and
# sampling starts a tenth before a view's nearest depth.
_PLANE_OVER_NEAREST, _NEAR_MARGIN = 0.75, 0.9
_ALL_SCENES = DownloadInfo(
    url="https://drive.google.com/uc?id=16VnMcF1KJYxN9QId6TClMsZRahHNMW5g",
    filename="nerf_llff_data.zip",
    manual=True,
)


class LLFF(BaseDatasetBuilder):
    NAME = "llff"
    CONFIGS = ("fern", "flower", "fortress", "horns", "leaves", "orchids", "room", "trex")
    SOURCE = DatasetSource(
        title="LLFF real forward-facing scenes",
        homepage="https://bmild.github.io/llff/",
        citation="Mildenhall, Srinivasan, Ortiz-Cayon, Kalantari, Ramamoorthi, Ng, Kar. Local Light Field "
        "Fusion: Practical View Synthesis with Prescriptive Sampling Guidelines. SIGGRAPH, 2019.",
        assets={"scenes": _ALL_SCENES},
        access_note=f"Only fern downloads by itself. Get nerf_llff_data.zip from {_views.DRIVE_FOLDER}.",
    )

    def _source(self) -> DatasetSource:
        archive = _views.example_archive(_ALL_SCENES) if self.config == "fern" else _ALL_SCENES
        return dataclasses.replace(self.SOURCE, assets={"scenes": archive})

    def _splits(self) -> Mapping[str, Split]:
        fern = self.config == "fern"
        return {"train": Split(17 if fern else None), "test": Split(3 if fern else None)}

    def _info(self) -> DatasetInfo:
        return DatasetInfo(
            _views.view_features(3), "Photographs of a real scene; every eighth is for testing."
        )

    def _generate_examples(self, data_path: Path, split: str) -> Examples:
        with Archive(data_path) as archive:
            prefix = _views.scene_prefix(archive, str(self.config), self.CONFIGS, _CAMERAS)
            table = _read_table(archive.member(prefix + _CAMERAS))
            names = _view_names(archive, prefix, len(table))
            matrices, depths = table[:, :15].reshape(-1, 3, 5), table[:, 15:]
            # From (down, right, backwards) to OpenGL's (right, up, backwards).
            cameras = matrices[:, :, [1, 0, 2, 3]] * [1, -1, 1, 1]
            unit = _PLANE_OVER_NEAREST * depths.min()
            poses = _recentred(cameras / [1, 1, 1, unit])
            for number, name in enumerate(names):
                if (number % _TEST_EVERY == 0) != (split == "test"):
                    continue
                data = archive.read(name)
                (height, width, focal), (near, far) = matrices[number, :, 4], depths[number]
                try:
                    size = _views.image_size(data)
                    if abs(size[0] - height * size[1] / width) > 2:
                        raise BadInput(f"it is {size[1]} x {size[0]}, but its camera {width:g} x {height:g}")
                except BadInput as error:
                    yield name, error
                    continue
                view = {"image": data, "pose": poses[number], "camera_to_world": cameras[number]}
                bounds = {"bounds": (_NEAR_MARGIN * near / unit, far / unit), "near": near, "far": far}
                scene = {"forward_facing": True, "scene": self.config}
                focal = focal * size[1] / width
                camera = _views.pinhole(size, focal, focal, size[1] / 2, size[0] / 2)
                yield name, view | bounds | scene | camera


def _read_table(member: Member) -> np.ndarray:
    """For each view a 3 x 5 matrix (rotation, position, height-width-focal), then near and far."""
    hint = "it must hold a row of 17 numbers for each view"
    try:
        table = np.lib.format.read_array(io.BytesIO(member.read()), allow_pickle=False).astype(np.float64)
    except (ValueError, TypeError, EOFError) as error:
        raise SourceError(f"{member.where} is not a NumPy file of numbers: {error}", hint) from error
    if table.ndim != 2 or table.shape[1] != 17 or not len(table):
        raise SourceError(f"{member.where} has the shape {table.shape}", hint)
    if not np.isfinite(table).all() or table[:, [4, 9, 14, 15, 16]].min() <= 0:
        raise SourceError(f"{member.where} has a size, focal length or depth that is not above 0", hint)
    return table


def _view_names(archive: Archive, prefix: str, count: int) -> list[str]:
    pictures = [name for name in archive.names() if name.lower().endswith((".png", ".jpg", ".jpeg"))]
    for folder in _FOLDERS:
        names = sorted(name for name in pictures if name.rpartition("/")[0] == prefix + folder)
        if len(names) == count:
            return names
        if names:
            raise SourceError(
                f"{prefix}{folder} in {archive.path} has {len(names)} views, but {_CAMERAS} has {count}",
                "only the sorted order links a view to its camera, so none may be missing or added",
            )
    raise missing(archive.path, f"views in {prefix}{' or '.join(_FOLDERS)}")


def _recentred(cameras: np.ndarray) -> np.ndarray:
    """The cameras as seen from their mean, which then stands at the origin and looks along -z."""
    _, up, backwards, centre = cameras.mean(0).T
    right = np.cross(up, backwards)
    axes = np.array([right, np.cross(backwards, right), backwards])
    axes /= np.linalg.norm(axes, axis=1, keepdims=True)
    moved = cameras.copy()
    moved[:, :, 3] -= centre
    return axes @ moved
