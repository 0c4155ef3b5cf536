"""Hugging Face `datasets` on Fashion-MNIST. It does the work that each line names, and prints the time."""

import gzip
import sys
import tempfile
import time
from pathlib import Path

import datasets
import numpy as np
import torch

SOURCE, SCRATCH = map(Path, sys.argv[1:])
FEATURES = datasets.Features(image=datasets.Image(), label=datasets.ClassLabel(num_classes=10))


def examples(prefix):
    images = gzip.decompress((SOURCE / f"{prefix}-images-idx3-ubyte.gz").read_bytes())
    labels = gzip.decompress((SOURCE / f"{prefix}-labels-idx1-ubyte.gz").read_bytes())
    for image, label in zip(
        np.frombuffer(images, np.uint8, offset=16).reshape(-1, 28, 28), labels[8:], strict=True
    ):
        yield {"image": image, "label": label}


datasets.disable_progress_bars()
for line in sys.stdin:
    start = time.perf_counter()
    if line.strip() == "build":
        folder = tempfile.mkdtemp(dir=SCRATCH)
        train, _ = (
            datasets.Dataset.from_generator(examples, FEATURES, folder, gen_kwargs={"prefix": prefix})
            for prefix in ("train", "t10k")
        )
    else:
        loader = torch.utils.data.DataLoader(train.with_format("torch"), 256, shuffle=True)
        assert sum(len(batch["image"]) for batch in loader) == 60_000
    print(time.perf_counter() - start, flush=True)
