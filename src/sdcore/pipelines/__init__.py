"""Steps that take a dict and return it, configured by a list and chained by `Compose`."""

from sdcore.pipelines.audio.steps import CropOrPad, Resample
from sdcore.pipelines.core.compose import Compose
from sdcore.pipelines.core.keys import DeleteUseless, ToTensor
from sdcore.pipelines.core.randomness import generator
from sdcore.pipelines.core.registry import PIPELINES
from sdcore.pipelines.core.step import MissingKey
from sdcore.pipelines.core.step_files import read_steps
from sdcore.pipelines.images.steps import (
    CenterCrop,
    Normalize,
    RandomCrop,
    RandomHorizontalFlip,
    RandomResizedCrop,
    Resize,
)
from sdcore.pipelines.nerf.depths import GetBounds, GetPts, GetZvals, PerturbZvals
from sdcore.pipelines.nerf.rays import FlattenRays, GetRays, GetViewdirs, Sample, SelectRays, ToNDC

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
