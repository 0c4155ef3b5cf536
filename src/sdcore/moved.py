"""Keeps the import paths of earlier releases working. Code of our own uses the new ones.

Listed are the modules that the manual showed or a catalogue recipe imported, since users copy those, and the
homes of classes that a job may have pickled.
"""

import importlib
import sys
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

_NOW_IN_FOLDER = {
    "sources.formats": "csv_pixels edf hdf5 hdf5_groups idx index_files mat_arrays norb npy pickles "
    "raw_arrays records ts",
    "sources.archives": "member picking streams wrapped_slices",
    "sources.labels": "class_folders clips listed_files named_files",
    "pipelines.core": "compose randomness registry step",
}
MOVED = {
    **{
        f"{folder.partition('.')[0]}.{module}": f"{folder}.{module}"
        for folder, modules in _NOW_IN_FOLDER.items()
        for module in modules.split()
    },
    **dict.fromkeys(["pipelines.augment", "pipelines.create", "pipelines.transforms"], "pipelines"),
    "sources.nested_archives": "sources.archives.nested",
    "features.image_decoding": "features.image.decoding",
    "features.image_jpeg": "features.image.jpeg",
    "features.series": "features.audio.feature",
    "features.video_ref": "features.video.ref",
    "features.video_values": "features.video.values",
    "features.video_window": "layouts.frames.window_features",
    **{f"backends.{layout}": f"layouts.{layout}.read" for layout in ("arrow", "lance", "frames")},
    "backends.base": "layouts.backend",
    "pipelines.fusion": "pipelines.images.planning",
    "loader.piping": "loader.pipeline",
    "loader.dataset_dict": "loader.dataset",
    "loader.spellings": "loader.class_names",
    "loader.video_config": "features.video.decode_config",
    "loader.video_decoding": "features.video.decode_config",
}


class Finder:
    """On `sys.meta_path`, it answers an old name with the very module that has the new one."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name == "sdcore.backends":
            return ModuleSpec(name, None, is_package=True)
        package, _, rest = name.partition(".")
        return ModuleSpec(name, self) if package == "sdcore" and rest in MOVED else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = importlib.import_module(
            f"sdcore.{MOVED[module.__name__.partition('.')[2]]}"
        )


def open_build(folder: Path, verify: bool) -> Any:
    """For a `VideoRef` that is made or unpickled as in the first release, from its build's folder."""
    return importlib.import_module("sdcore.store.build").Build(folder, verify)
