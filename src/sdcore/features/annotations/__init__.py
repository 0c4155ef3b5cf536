"""Columns that say what is where in a picture, and move with it: `Mask` and `Objects`."""

from sdcore.features.annotations.mask import Mask
from sdcore.features.annotations.objects import Objects

__all__ = ["Mask", "Objects"]
