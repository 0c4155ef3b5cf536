"""Open dataset caches with `load`; build and look after them with `prepare` and its siblings.

Every name is imported at its first use, so a training job never imports the build side.
"""

import importlib
from typing import Any

__version__ = "0.1.0"

_EXPORTS = {
    "errors": "SdError UsageError CacheNotFound CacheDamaged FormatTooNew SourceError DownloadError "
    "ChecksumMismatch BadInput RecipeError MissingExtra",
    "schema": "DatasetInfo DatasetSource DownloadInfo Features Version",
    "features": "Value ClassLabel Sequence Array Array2D Array3D Array4D Image Series Audio Video",
    "features.video": "VideoFile VideoArray",
    "features.video_ref": "VideoRef",
    "loader.opening": "load",
    "loader.dataset": "StableDataset",
    "loader.dataset_dict": "StableDatasetDict",
    "loader.video_decoding": "VideoDecodeConfig",
    "loader.video_config": "ClipTooShort",
    "backends.frames": "ShortClipsWarning",
    "loader.scenes": "SceneDataset",
    "recipes.base": "BaseDatasetBuilder Columns Split",
    "sources.archives": "members",
    "operations.prepare": "prepare",
    "operations.convert": "convert",
    "operations.inspect": "inspect",
    "operations.verify": "verify",
    "operations.purge": "purge",
    "operations.listing": "list_recipes",
    "operations.scaffold": "new",
    "operations.transfer": "push pull",
}
_MODULE_OF = {name: module for module, names in _EXPORTS.items() for name in names.split()}
__all__ = list(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name in ("pipelines", "images", "timeseries", "video"):
        return importlib.import_module(f"sdcore.{name}")
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'sdcore' has no attribute {name!r}")
    return getattr(importlib.import_module(f"sdcore.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__
