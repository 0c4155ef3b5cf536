"""Whole training recipes, from the files in examples/pipelines, with every core given to each side.

Both sides read the same file of steps and give shuffled batches of normalised float32 tensors: 64 of 512
original JPEG files (see `photos`), or 256 of 5,120 CIFAR-shaped pictures. torchvision v2 runs in a
`DataLoader` with persistent workers, decodes once for all views, and works on uint8 up to `Normalize`; the
faster of its PIL and tensor paths counts. sd uses `threads` unless the row says otherwise. Neither side mixes
the batch. The sides take turns, and the median
epoch counts.
"""

from collections.abc import Iterator
from pathlib import Path

import sdcore
from benchmarks.bench_feeding import CORES, compared, our_epoch, peer, small_set
from benchmarks.harness import PROJECT, Row
from benchmarks.peers.turns import epoch_of
from benchmarks.photos import bench_photos
from sdcore.pipelines import Compose

PHOTOS, SMALL_IMAGES = 512, 5120


def run(scratch: Path) -> Iterator[Row]:
    folder, about = bench_photos(PHOTOS)
    sdcore.prepare(folder, name="photos", cache_dir=scratch)
    photos = folder, sdcore.load("photos", split="train", cache_dir=scratch), 64, about
    small = *small_set(scratch, SMALL_IMAGES), 256, ""
    for work, target, name, (source, ds, batch_size, detail) in [
        ("two SimCLR views at 224", 2.5, "simclr", photos),
        ("DINO: two views at 224 and eight at 96", 3.5, "dino", photos),
        ("crop, flip, RandAugment, normalise, erase", 2, "imagenet", photos),
        ("CIFAR: two SimCLR views", 8, "simclr-cifar", small),
    ]:
        file = PROJECT / "examples" / "pipelines" / f"{name}.toml"
        steps = [step for step in Compose(file) if not step.for_batches]
        ds = ds.with_format("torch").with_pipeline(steps)
        ways = {work: our_epoch(ds, CORES, batch_size)}
        if source.is_file():
            loader = ds.loader(batch_size, shuffle=True, seed=1, num_workers=CORES, persistent_workers=True)
            ways[f"{work}, with `num_workers`"] = epoch = epoch_of(loader, len(ds))
            epoch()
        with peer("torchvision", source, str(file), str(batch_size)) as theirs:
            for way, ours in ways.items():
                yield compared(way, target, len(ds), ours, "torchvision", theirs, 5, detail)
