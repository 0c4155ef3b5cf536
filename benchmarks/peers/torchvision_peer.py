"""torchvision v2 in a DataLoader, with the steps of a pipeline file that work on rows.

Arguments: a folder of photos or a .npy file, an unused path, the workers, the pipeline file, the batch size.
"""

import sys
import tomllib
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torchvision.io import decode_image, read_file
from torchvision.transforms import InterpolationMode, v2
from turns import epoch_of, serve

SOURCE, WORKERS, BATCH = Path(sys.argv[1]), int(sys.argv[3]), int(sys.argv[5])
STEPS = tomllib.loads(Path(sys.argv[4]).read_text())["steps"]
# The far weights of a narrow blur are denormal, which would slow it several times. Workers inherit this.
torch.set_flush_denormal(True)


def transform(type: str, **arguments: object) -> Callable:
    if "transforms" in arguments:
        arguments["transforms"] = [transform(**step) for step in arguments["transforms"]]
    if "interpolation" in arguments:
        arguments["interpolation"] = InterpolationMode(arguments["interpolation"])
    if type == "Normalize":
        # All before it works on uint8, as torchvision advises for speed.
        floats = v2.ToImage(), v2.ToDtype(torch.float32, scale=True)
        return v2.Compose([*floats, v2.Normalize(**arguments, inplace=True), v2.ToPureTensor()])
    return getattr(v2, type)(**arguments)


def views() -> list[Callable]:
    entries = STEPS[0]["views"] if STEPS[0]["type"] == "MultiView" else [{"steps": STEPS}]
    return [
        v2.Compose([transform(**step) for step in entry["steps"] if step["type"] != "RandomChoice"])
        for entry in (entries.values() if isinstance(entries, dict) else entries)
        for _ in range(entry.get("count", 1))
    ]


class Pictures(torch.utils.data.Dataset):
    def __init__(self, as_tensors: bool) -> None:
        self.rows = np.load(SOURCE) if SOURCE.is_file() else sorted(SOURCE.glob("*/*.jpg"))
        self.as_tensors, self.views = as_tensors, views()

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> tuple[list[torch.Tensor], int]:
        row = self.rows[index]
        if isinstance(row, np.ndarray):
            picture = torch.from_numpy(row).permute(2, 0, 1) if self.as_tensors else Image.fromarray(row)
        else:
            picture = (
                decode_image(read_file(row), "RGB") if self.as_tensors else Image.open(row).convert("RGB")
            )
        return [view(picture) for view in self.views], index % 10


def prepare() -> list[Callable[[], None]]:
    options = {"shuffle": True, "num_workers": WORKERS, "persistent_workers": True}
    sets = Pictures(as_tensors=False), Pictures(as_tensors=True)
    return [epoch_of(torch.utils.data.DataLoader(rows, BATCH, **options), len(rows)) for rows in sets]


if __name__ == "__main__":
    serve(prepare)
