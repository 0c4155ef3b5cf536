"""Column types. Each knows its Arrow type, how a value is stored, and how it is read back."""

import importlib
from typing import Any

from sdcore.errors import FormatTooNew
from sdcore.features.base import Feature

# A manifest names a feature by its kind. Modules load on demand, so that a job imports only what it reads.
MODULES = {
    "Value": "scalar",
    "ClassLabel": "scalar",
    "Sequence": "sequence",
    "Array": "array",
    "Array2D": "array",
    "Array3D": "array",
    "Array4D": "array",
    "Struct": "struct",
    "Nullable": "nullable",
    "Image": "image",
    "Mask": "annotations",
    "Objects": "annotations",
    "Series": "audio",
    "Audio": "audio",
    "Video": "video",
}


def __getattr__(kind: str) -> Any:
    if kind not in MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {kind!r}")
    return getattr(importlib.import_module(f"{__name__}.{MODULES[kind]}"), kind)


def feature_from_json(description: dict[str, Any]) -> Feature:
    settings = dict(description)
    kind = settings.pop("type")
    if kind not in MODULES:
        raise FormatTooNew(f"this cache has a column of the unknown type {kind!r}", "upgrade sd")
    feature: Feature = __getattr__(kind).from_json(settings)
    return feature
