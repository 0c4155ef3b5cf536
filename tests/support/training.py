"""What a training job saw, and what it should have seen. A step is a list of (row, pixels)."""

import numpy as np

ROWS, BATCH = 23, 3
CROPS = [{"type": "RandomCrop", "size": 2}, {"type": "RandomHorizontalFlip"}]


def step(batch):
    pixels = np.rint(np.asarray(batch["image"]) * 255).astype(np.uint8)
    return [(int(row), each.tobytes()) for row, each in zip(batch["id"], pixels, strict=True)]


def epoch_of(ds, epoch, shuffle=True):
    """The whole order, from a sampler and single rows. It shares no code that divides or resumes."""
    sampler = (ds := ds[:].with_format("torch")).make_sampler(
        "random" if shuffle else "sequential", rank=0, world_size=1
    )
    sampler.set_epoch(epoch)
    return [step({name: [ds[at][name]] for name in ("id", "image")})[0] for at in sampler]


def dealt(rows, rank, world_size, batch=BATCH):
    """A rank's steps, where the rows that cannot be shared equally are left out."""
    own = rows[: len(rows) - len(rows) % world_size][rank::world_size]
    return [own[at : at + batch] for at in range(0, len(own), batch)]


def run_of(ds, epochs, rank=0, world_size=1):
    return [each for epoch in range(epochs) for each in dealt(epoch_of(ds, epoch), rank, world_size)]


def flat(*lists_of_steps):
    return [row for steps in lists_of_steps for each in steps for row in each]
