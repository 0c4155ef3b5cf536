"""NeRF's Blender scenes: PNG views, and a JSON file of cameras for each split."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path

from sdcore.errors import BadInput, SourceError
from sdcore.recipes.base import BaseDatasetBuilder, Examples, Split
from sdcore.schema import DatasetInfo, DatasetSource, DownloadInfo
from sdcore.sources.archives import Archive
from sdrecipes.scenes import _views
from sdrecipes.scenes._cameras import read_cameras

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
            for name, matrix, lens in read_cameras(archive.member(prefix + cameras)):
                try:
                    data = archive.read(prefix + name)
                    camera = lens.pinhole(_views.image_size(data))
                except (BadInput, SourceError) as error:
                    yield prefix + name, BadInput(error.message, error.hint)
                    continue
                view = {"image": data, "pose": matrix[:3], "camera_to_world": matrix, "scene": scene}
                depths = {"bounds": (NEAR, FAR), "near": NEAR, "far": FAR, "forward_facing": False}
                yield prefix + name, view | depths | camera
