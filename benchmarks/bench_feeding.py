"""How fast a job gets finished batches, with every core of the machine given to each side.

Photos are 2,048 JPEG files (see `photos`), cropped by `RandomResizedCrop(224)` into shuffled uint8 batches of
256. FFCV always stores them again, here at quality 90, and resizes with OpenCV's area filter; sd reads the
original files unless the row says otherwise. Pillow runs in a `DataLoader` with persistent workers; it has no
bilinear filter without antialiasing. The CIFAR-shaped set is 50,000 images of 32 x 32 x 3, in shuffled uint8
batches of 256, where each side gets the faster of two worker counts. The NeRF list draws from a whole
800 x 800 view, with lego's camera; its baseline is our own plain version in torch, not XRNeRF's code. All
data is in the page cache, each side is warmed up, the sides take turns, and the median epoch counts. FFCV and
LitData run in environments of their own; FFCV builds only with Debian's libopencv-dev, libturbojpeg0-dev and
pkg-config installed.
"""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch
from PIL import Image

import sdcore
from benchmarks import nerf_rays
from benchmarks.harness import KEPT, Row, conda_python, conversation, median_seconds, peer_python, psnr
from benchmarks.peers.turns import rows_in
from benchmarks.photos import bench_photos
from sdcore.pipelines import RandomCrop, RandomHorizontalFlip, RandomResizedCrop
from sdcore.pipelines.core.randomness import Run

CORES = len(os.sched_getaffinity(0))
PHOTOS, SMALL_IMAGES, BATCH = 2048, 50_000, 256
_PEERS = {
    "ffcv": ("torch==2.13.0", "ffcv", "numba", "opencv-python-headless", "pillow", "psutil"),
    "litdata": ("torch==2.13.0", "litdata"),
}
Epoch = Callable[[], object]


@contextmanager
def peer(name: str, source: Path, *more: str) -> Iterator[Epoch]:
    script, copy = Path(__file__).with_name("peers") / f"{name}_peer.py", KEPT / f"{source.stem}.{name}"
    python = peer_python(name, *_PEERS[name]) if name in _PEERS else conda_python(name)
    with conversation(name, [python, script, source, copy, str(CORES), *more]) as ask:
        ask()
        yield lambda: ask("")


def our_epoch(ds: sdcore.StableDataset, threads: int, batch_size: int = BATCH) -> Epoch:
    batches, epochs = ds.batches(batch_size, shuffle=True, seed=0, threads=threads), iter(range(10**9))

    def epoch() -> None:
        batches.set_epoch(next(epochs))
        assert sum(map(rows_in, batches)) == len(ds)

    epoch()
    return epoch


def our_faster_epoch(ds: sdcore.StableDataset) -> Epoch:
    settings = [our_epoch(ds, threads) for threads in (0, CORES)]
    return settings[np.argmin(median_seconds(*settings))]


def compared(
    work: str, target: float, rows: int, ours: Epoch, name: str, theirs: Epoch, rounds: int, about: str = ""
) -> Row:
    our_time, their_time = median_seconds(ours, theirs, rounds=rounds)
    detail = f"sd {rows / our_time:,.0f} rows/s; {name} {rows / their_time:,.0f} rows/s; {CORES} cores"
    detail += f"; {about}" if about else ""
    return Row(f"{work}, against {name}", their_time / our_time, target, detail)


class PillowCrops(torch.utils.data.Dataset):
    """What torchvision's ImageFolder and RandomResizedCrop do, short of making floats."""

    def __init__(self, folder: Path) -> None:
        self.paths, self.crops = sorted(folder.glob("*/*.jpg")), RandomResizedCrop(224)

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> tuple[np.ndarray, int]:
        picture = Image.open(self.paths[index]).convert("RGB")
        top, left, height, width = self.crops.plan(picture.height, picture.width, Run(None))[0]
        crop = picture.crop((left, top, left + width, top + height))
        return np.array(crop.resize((224, 224), Image.Resampling.BILINEAR)), index % 10


def cost_of_storing_again(root: Path, again: str, about: str) -> Iterator[Row]:
    both = [
        sdcore.load(address, "train", cache_dir=root).with_format("numpy") for address in ("photos", again)
    ]
    before, after = (np.mean([len(file) for file in ds.set_decode(False)["image"]]) / 1e3 for ds in both)
    detail = f"{after:.0f} against {before:.0f} kB a photo; {about}"
    yield Row("size of photos stored at quality 90, against the originals", after / before, None, detail)
    decibels = [psnr(*([ds[row]["image"]] for ds in both)) for row in range(PHOTOS)]
    lowest, low, median = np.percentile(decibels, [0, 5, 50], method="nearest")
    detail = f"one in twenty is below {low:.1f} dB, the worst at {lowest:.1f}; {about}"
    yield Row("median PSNR of those photos, against the originals", median, None, detail, "dB")


def photos(root: Path) -> Iterator[Row]:
    folder, about = bench_photos(PHOTOS)
    sdcore.prepare(folder, name="photos", cache_dir=root)
    again = sdcore.convert("photos", "arrow", codec="jpeg", quality=90, cache_dir=root).address
    yield from cost_of_storing_again(root, again, about)

    def ours(address: str, antialias: bool = True) -> Epoch:
        ds = sdcore.load(address, split="train", cache_dir=root)
        steps = [{"type": "RandomResizedCrop", "size": 224, "antialias": antialias}]
        return our_epoch(ds.with_pipeline(steps), CORES)

    with peer("ffcv", folder) as ffcv:
        for work, target, address in [
            ("random crops of the original photos", 1.3, "photos"),
            ("random crops of photos stored at quality 90", 1.8, again),
        ]:
            yield compared(work, target, PHOTOS, ours(address), "FFCV at quality 90", ffcv, 7, about)

    loader = torch.utils.data.DataLoader(
        PillowCrops(folder), BATCH, shuffle=True, num_workers=CORES, persistent_workers=True
    )

    def pillow() -> None:
        assert sum(len(images) for images, _ in loader) == PHOTOS

    pillow()
    work, plain = "random crops of the original photos, antialias=False", ours("photos", antialias=False)
    yield compared(work, 2.2, PHOTOS, plain, "Pillow in a DataLoader", pillow, 5, about)


def small_set(root: Path, count: int) -> tuple[Path, sdcore.StableDataset]:
    """CIFAR-shaped pictures, as a file for the peers and as a cache."""
    path = KEPT / f"small-{count}.npy"
    if not path.exists():
        np.save(path, np.random.default_rng(0).integers(0, 256, (count, 32, 32, 3), np.uint8))

    class Small(sdcore.BaseDatasetBuilder):
        def _info(self) -> sdcore.DatasetInfo:
            label = sdcore.ClassLabel(num_classes=10)
            return sdcore.DatasetInfo({"image": sdcore.Image((32, 32, 3)), "label": label})

        def _generate_examples(self, data_path: Path, split: str) -> Iterator:
            for number, images in enumerate(np.split(np.load(path), 10)):
                yield number, sdcore.Columns(image=images, label=np.arange(len(images)) % 10)

    sdcore.prepare(Small, cache_dir=root)
    return path, sdcore.load("small", split="train", cache_dir=root)


def small_images(root: Path) -> Iterator[Row]:
    path, ds = small_set(root, SMALL_IMAGES)
    work, ours = "CIFAR-shaped shuffled batches", our_faster_epoch(ds)
    with peer("ffcv", path) as ffcv:
        yield compared(work, 1.2, SMALL_IMAGES, ours, "FFCV raw", ffcv, 15)
    with peer("litdata", path) as litdata:
        yield compared(work, 20, SMALL_IMAGES, ours, "LitData", litdata, 3)
    steps = [RandomCrop(32, padding=4), RandomHorizontalFlip()]
    ours = our_faster_epoch(ds.with_pipeline(steps, draws="counter"))
    work = 'CIFAR: padded crop and flip, `draws="counter"`'
    with peer("ffcv", path, "augment") as ffcv:
        yield compared(work, 3, SMALL_IMAGES, ours, "FFCV", ffcv, 9)


def rays(root: Path) -> Iterator[Row]:
    source = nerf_rays.write_scene(root.with_name("lego"))
    sdcore.prepare("nerf-synthetic:lego", source=[source], split="train", skip_checksum=True, cache_dir=root)
    scene = sdcore.SceneDataset(
        sdcore.load("nerf-synthetic:lego", split="train", cache_dir=root), nerf_rays.STEPS
    )
    scene.set_iter(1000)
    poses, images = torch.tensor(scene.poses), torch.tensor(scene.images)

    def plain(view: int) -> dict:
        return nerf_rays.all_rays_then_some(scene, poses, images, view)

    def milliseconds(draw: Callable[[int], dict]) -> float:
        """Each side gets half a second: a few batches would mostly time the other's threads winding down."""
        start, count = time.perf_counter(), 0
        while time.perf_counter() - start < 0.5:
            draw(count % len(scene))
            count += 1
        return 1000 * (time.perf_counter() - start) / count

    assert {k: v.shape for k, v in scene[0].items()} == {k: v.shape for k, v in plain(0).items()}
    our_ms, plain_ms = np.median(
        [(milliseconds(scene.__getitem__), milliseconds(plain)) for _ in range(7)], axis=0
    )
    detail = f"sd {our_ms:.2f} ms a batch; all rays in torch {plain_ms:.0f} ms"
    work = "NeRF training list, against our own plain version that computes all rays"
    yield Row(work, plain_ms / our_ms, 25, detail)


def run(scratch: Path) -> Iterator[Row]:
    KEPT.mkdir(exist_ok=True)
    for part in (photos, small_images, rays):
        yield from part(scratch / "root")
