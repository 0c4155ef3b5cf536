"""Steps that take a dict and return it, configured by a list and chained by `Compose`."""

from sdcore.pipelines.audio.steps import CropOrPad, Resample
from sdcore.pipelines.compose import Compose
from sdcore.pipelines.images.steps import (
    CenterCrop,
    Normalize,
    RandomCrop,
    RandomHorizontalFlip,
    RandomResizedCrop,
    Resize,
)
from sdcore.pipelines.keys import DeleteUseless, ToTensor
from sdcore.pipelines.nerf.depths import GetBounds, GetPts, GetZvals, PerturbZvals
from sdcore.pipelines.nerf.rays import FlattenRays, GetRays, GetViewdirs, Sample, SelectRays, ToNDC
from sdcore.pipelines.randomness import generator
from sdcore.pipelines.registry import PIPELINES
from sdcore.pipelines.step import MissingKey
from sdcore.pipelines.step_files import read_steps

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
