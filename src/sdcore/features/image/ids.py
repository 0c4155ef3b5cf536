"""Notices a picture whose pixels are class ids or depths, which an `Image` column would blend and scale."""

from typing import Any

import numpy as np

from sdcore.errors import BadInput
from sdcore.features.image.decoding import load_picture, open_picture, pillow
from sdcore.features.image.encoding import FILES, file_bytes
from sdcore.features.image.jpeg import is_jpeg

# A photo has more shades than this, even with a palette.
MOST_IDS = 64
_PLANE_MODES = ("1", "L", "P", "I", "I;16")


def meant_type(value: Any, is_main: bool) -> str | None:
    """The column type that suits a file, PIL image or array better. A row's main picture needs more proof."""
    if isinstance(value, FILES):
        data = file_bytes(value)
        try:
            if is_jpeg(data) or open_picture(data).mode not in _PLANE_MODES:
                return None
            value = load_picture(data)
        except BadInput:
            return None
    has_palette = isinstance(value, pillow().Image) and value.mode == "P"
    pixels = np.asarray(value)
    if pixels.shape[2:] not in ((), (1,)) or pixels.dtype.kind not in "biu":
        return None
    values = np.unique(pixels)
    if 1 < len(values) <= MOST_IDS and values[-1] < 256:
        # Handwriting and line art have few shades too, but those are not dark greys.
        are_small = values[values < 255].max() in range(1, MOST_IDS) and pixels.dtype != bool
        return "Mask" if has_palette or are_small or not is_main else None
    return 'Image(mode="I;16")' if values[-1] > 255 and not is_main else None
