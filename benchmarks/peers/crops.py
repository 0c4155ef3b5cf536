"""What the streaming peers do with a JPEG file: torchvision's crop and flip, on uint8."""

from typing import Any

import torch
from torchvision.io import ImageReadMode, decode_jpeg
from torchvision.transforms import v2

_STEPS = v2.Compose([v2.RandomResizedCrop(224), v2.RandomHorizontalFlip()])


def cropped(row: dict[str, Any]) -> dict[str, Any]:
    picture = decode_jpeg(torch.frombuffer(row["image"], dtype=torch.uint8), ImageReadMode.RGB)
    return row | {"image": _STEPS(picture)}
