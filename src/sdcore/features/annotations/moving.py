"""Takes a row's objects through the motions of their picture, and drops those that leave it."""

from collections.abc import Mapping, Sequence
from itertools import compress
from typing import Any

import numpy as np

from sdcore.arrays import as_array, like
from sdcore.features.base import Unstacked
from sdcore.features.motion import Motion, Size, planes_on, undecoded

# In pixels. What rounding leaves of a box that ends where a crop begins is thinner than this.
_SLIVER = 1e-3


def moved_objects(objects: Any, size: Size, motions: Sequence[Motion]) -> Unstacked:
    if not isinstance(objects, Mapping) or "clipped" in objects:
        raise undecoded(objects)
    boxes, masks = as_array(objects["boxes"]), objects.get("masks")
    count = len(boxes)
    if masks is not None:
        masks = planes_on(masks, size) if count else np.zeros((0, *size), np.uint8)
    stays = np.ones(count, bool)
    for motion in motions:
        # As float32 after each, so that it does not matter which steps run as one.
        whole = motion.boxes(boxes.astype(np.float64), size).astype(np.float32)
        size = motion.size_from(*size)
        boxes = whole.clip(0, np.array(size[::-1] * 2, np.float32))
        was_cut = np.abs(whole - boxes) > _SLIVER
        is_flat = boxes[:, 2:] - boxes[:, :2] <= _SLIVER
        stays &= ~(is_flat & (was_cut[:, :2] | was_cut[:, 2:])).any(1)
        if masks is not None:
            before, masks = masks, motion.planes(masks, 0)
            # A corner of the box may remain while all of the object has left.
            for number in np.flatnonzero(stays & was_cut.any(1)):
                stays[number] = masks[number].any() or not before[number].any()
    moved = Unstacked({name: _kept(values, stays) for name, values in objects.items() if name != "masks"})
    moved["boxes"] = like(objects["boxes"], boxes[stays])
    if masks is not None:
        moved["masks"] = like(objects["masks"], np.ascontiguousarray(masks[stays]))
    return moved


def _kept(values: Any, stays: np.ndarray) -> Any:
    """A step may have added what is not for each object, such as the picture's id."""
    if isinstance(values, list) and len(values) == len(stays):
        return list(compress(values, stays))
    return values[like(values, stays)] if getattr(values, "shape", ())[:1] == stays.shape else values
