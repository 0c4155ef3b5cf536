"""Steps that take a dict and return it, configured by a list and chained by `Compose`."""

from sdcore.pipelines.augment import (
    PerturbZvals,
    RandomCrop,
    RandomHorizontalFlip,
    RandomResizedCrop,
    SelectRays,
)
from sdcore.pipelines.compose import Compose
from sdcore.pipelines.create import GetBounds, GetPts, GetRays, GetViewdirs, GetZvals, Sample
from sdcore.pipelines.randomness import generator
from sdcore.pipelines.registry import PIPELINES
from sdcore.pipelines.step import MissingKey
from sdcore.pipelines.step_files import read_steps
from sdcore.pipelines.transforms import (
    CenterCrop,
    CropOrPad,
    DeleteUseless,
    FlattenRays,
    Normalize,
    Resample,
    Resize,
    ToNDC,
    ToTensor,
)

__all__ = [
    "PIPELINES",
    "CenterCrop",
    "Compose",
    "CropOrPad",
    "DeleteUseless",
    "FlattenRays",
    "GetBounds",
    "GetPts",
    "GetRays",
    "GetViewdirs",
    "GetZvals",
    "MissingKey",
    "Normalize",
    "PerturbZvals",
    "RandomCrop",
    "RandomHorizontalFlip",
    "RandomResizedCrop",
    "Resample",
    "Resize",
    "Sample",
    "SelectRays",
    "ToNDC",
    "ToTensor",
    "generator",
    "read_steps",
]
