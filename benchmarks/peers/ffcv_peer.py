"""FFCV. Arguments: a folder of JPEGs or an .npy file of images, a file for its copy, and the cores.

After these, "augment" asks for a padded crop and a flip of the images, as in FFCV's CIFAR example.
"""

import sys
from pathlib import Path

import numpy as np
from ffcv.fields import IntField, RGBImageField
from ffcv.fields.decoders import IntDecoder, RandomResizedCropRGBImageDecoder, SimpleRGBImageDecoder
from ffcv.loader import Loader, OrderOption
from ffcv.transforms import RandomHorizontalFlip, RandomTranslate
from ffcv.writer import DatasetWriter
from PIL import Image
from turns import epoch_of, serve


class Rows:
    def __init__(self, source: Path) -> None:
        self.items = sorted(source.glob("*/*.jpg")) if source.is_dir() else np.load(source)

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, index: int) -> tuple[np.ndarray, int]:
        item = self.items[index]
        return np.asarray(Image.open(item).convert("RGB")) if isinstance(item, Path) else item, index % 10


def prepare() -> list:
    source, beton, cores = Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3])
    rows, photos = Rows(source), source.is_dir()
    if not beton.exists():
        # FFCV cannot keep a photo's own bytes: it encodes each anew, at 4:2:0.
        fields = {"image": RGBImageField("jpg" if photos else "raw", jpeg_quality=90), "label": IntField()}
        DatasetWriter(f"{beton}.partial", fields, num_workers=cores).from_indexed_dataset(rows)
        Path(f"{beton}.partial").rename(beton)

    def loader(workers: int) -> Loader:
        decoder = RandomResizedCropRGBImageDecoder((224, 224)) if photos else SimpleRGBImageDecoder()
        steps = [RandomTranslate(padding=4), RandomHorizontalFlip()] if "augment" in sys.argv[4:] else []
        pipelines = {"image": [decoder, *steps], "label": [IntDecoder()]}
        order = OrderOption.RANDOM
        return Loader(str(beton), 256, workers, order=order, drop_last=False, pipelines=pipelines)

    return [epoch_of(loader(workers), len(rows)) for workers in ([cores] if photos else {1, cores})]


if __name__ == "__main__":
    serve(prepare)
