"""Hugging Face `datasets` on Fashion-MNIST. Each line names a work and a column type, and is answered."""

import gzip
import sys
import tempfile
from pathlib import Path

import datasets
import numpy as np
import torch

SOURCE, SCRATCH = map(Path, sys.argv[1:])
COLUMNS = {"image": datasets.Image(), "array": datasets.Array2D((28, 28), "uint8")}


def examples(prefix):
    images = gzip.decompress((SOURCE / f"{prefix}-images-idx3-ubyte.gz").read_bytes())
    labels = gzip.decompress((SOURCE / f"{prefix}-labels-idx1-ubyte.gz").read_bytes())
    for image, label in zip(
        np.frombuffer(images, np.uint8, offset=16).reshape(-1, 28, 28), labels[8:], strict=True
    ):
        yield {"image": image, "label": label}


datasets.disable_progress_bars()
train = {}
print("ready", flush=True)
for work, column in map(str.split, sys.stdin):
    if work == "build":
        features = datasets.Features(image=COLUMNS[column], label=datasets.ClassLabel(num_classes=10))
        folder = tempfile.mkdtemp(dir=SCRATCH)
        train[column], _ = (
            datasets.Dataset.from_generator(examples, features, folder, gen_kwargs={"prefix": prefix})
            for prefix in ("train", "t10k")
        )
    else:
        loader = torch.utils.data.DataLoader(train[column].with_format("torch"), 256, shuffle=True)
        assert sum(len(batch["image"]) for batch in loader) == 60_000
    print("done", flush=True)
