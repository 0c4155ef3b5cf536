"""What both sides are given. A step is a dict that `sdcore` and torchvision can each build."""

from itertools import product
from typing import NamedTuple

import numpy as np

from support.steps import photo


def step(type, **arguments):
    return {"type": type, **arguments}


class Case(NamedTuple):
    """`kind` is a row of the manual's table. Both sides draw the `numbers` in turn, and then zeros."""

    kind: str
    step: dict
    numbers: tuple = ()
    # For what torchvision's tensors lack, or leave to rounding errors.
    as_pillow: bool = False


def _pictures():
    rng = np.random.default_rng(0)
    harsh = rng.choice(np.array([0, 1, 127, 128, 254, 255], np.uint8), (37, 37, 3))
    harsh[20:] = rng.integers(0, 256, (17, 37, 3))
    dull = photo(2, 33, 46) // 4 + 90
    dull[..., 2] = 200
    return [photo(1, 40, 56), harsh, dull, photo(3, 45, 32)[..., :1].copy(), harsh[:, 1:, 1:2].copy()]


PICTURES = _pictures()
# The kinds of the policies' fourteen changes, in torchvision's order.
CHANGES = ["exact", *["nearest"] * 2, *["exact"] * 2, "nearest", "brightness", "saturation", "contrast"]
CHANGES += ["sharpness", "exact", "exact", "autocontrast", "exact"]


def _colours():
    for name, factor in product(["brightness", "contrast", "saturation"], [0, 0.3, 0.97, 1.4, 2]):
        yield Case(name, step("ColorJitter", **{name: [factor, factor]}))
    for turns in [-0.5, -0.1, -0.002, 0.013, 0.25, 0.5]:
        yield Case("hue", step("ColorJitter", hue=[turns, turns]))
    jitter = step(
        "ColorJitter", brightness=[1.4] * 2, contrast=[0.6] * 2, saturation=[1.4] * 2, hue=[0.1] * 2
    )
    for order in range(24):
        yield Case("jitter", jitter, ((order + 0.5) / 24,))
    yield Case("grey", step("RandomGrayscale"))
    for kernel, sigma in [(1, 1), (3, 0.1), (3, 2), (9, 0.66), (23, 1), (23, 2), ([3, 11], 1.5), (31, 9)]:
        yield Case("blur", step("GaussianBlur", kernel_size=kernel, sigma=sigma))
    for threshold in [0, 2, 127.5, 128, 255]:
        yield Case("exact", step("RandomSolarize", threshold=threshold))


def _moves():
    yield Case("exact", step("RandomVerticalFlip"))
    yield Case("exact", step("RandomHorizontalFlip"))
    for padding, mode in product([3, [2, 5], [1, 0, 7, 4]], ["constant", "edge", "reflect", "symmetric"]):
        yield Case("exact", step("Pad", padding=padding, padding_mode=mode))
    yield Case("exact", step("Pad", padding=2, fill=77))
    yield Case("exact", step("Pad", padding=2, fill=[255, 0, 99]))
    yield Case("exact", step("RandomCrop", size=[30, 24], padding=[4, 2], fill=9), (0.1, 0.9))
    for angle, expand in product([0, 90, 180, -90], [False, True]):
        # A quarter turn within the old frame may put every pixel on a tie.
        if expand or not angle % 180:
            yield Case("exact", step("RandomRotation", degrees=[angle, angle], expand=expand))
    yield Case("exact", step("RandomAffine", degrees=0, translate=[0.3, 0.2]), (0.9, 0.2))
    for kind in ["nearest", "bilinear"]:
        for angle, more in product(
            [-171.3, -7.7, 33.1],
            [{}, {"expand": True}, {"center": [5, 21]}, {"fill": 200}, {"fill": [255, 0, 99]}],
        ):
            yield Case(kind, step("RandomRotation", degrees=[angle, angle], interpolation=kind, **more))
        everything = {"degrees": 40, "translate": [0.2, 0.3], "scale": [0.6, 1.5], "shear": [-20, 30, -25, 5]}
        for given in [
            {"degrees": 30},
            {"degrees": 0, "scale": [0.5, 2]},
            {"degrees": 0, "shear": 25},
            {"degrees": 0, "shear": [5, 20]},
            everything,
            everything | {"center": [30, 4], "fill": 128},
        ]:
            for numbers in [(0.913, 0.2, 0.7, 0.83, 0.1, 0.3), (0.271, 0.8, 0.4, 0.13, 0.9, 0.95)]:
                yield Case(kind, step("RandomAffine", interpolation=kind, **given), numbers)


def _resizes():
    for size in [25, [41, 60]]:
        yield Case("exact", step("CenterCrop", size=size))
    filters = [("exact", "nearest"), ("resize", "bilinear"), ("sharp resize", "bicubic")]
    for size, (kind, interpolation) in product([17, [50, 23], 70], filters):
        yield Case(kind, step("Resize", size=size, interpolation=interpolation))
    yield Case("resize", step("Resize", size=20, max_size=24))
    yield Case("resize", step("Resize", size=17, antialias=False))
    yield Case("resize", step("RandomResizedCrop", size=24), (0.4, 0.7, 0.2, 0.9))


def _by_pillow():
    for angle in [90, 270]:
        yield Case("exact", step("RandomAffine", degrees=[angle, angle]), as_pillow=True)
    for angle in [-7.7, 33.1]:
        for kind in ["nearest", "bicubic"]:
            yield Case(
                kind, step("RandomRotation", degrees=[angle, angle], interpolation=kind), as_pillow=True
            )


def _policies():
    for (number, kind), sign in product(enumerate(CHANGES), [0.2, 0.8]):
        change = (number + 0.5) / 14
        for more in [{}, {"magnitude": 29, "fill": 128}, {"magnitude": 7, "num_magnitude_bins": 10}]:
            yield Case(kind, step("RandAugment", num_ops=1, **more), (change, sign))
        # At 15 a shift, and at even ones a threshold, is a whole number that torchvision's float32 may miss.
        for magnitude in range(31) if number == 10 and sign < 0.5 else [0, 7, 17, 29, 30]:
            yield Case(kind, step("TrivialAugmentWide"), (change, (magnitude + 0.5) / 31, sign))
        if kind == "nearest":
            smooth = step("TrivialAugmentWide", interpolation="bilinear", fill=[255, 0, 99])
            yield Case("bilinear", smooth, (change, 0.45, sign))
    # A shift and then posterize.
    yield Case("exact", step("RandAugment", fill=255), (0.25, 0.8, 0.75))


def _others():
    for value, numbers in product(
        [0, 200, [1, 2, 3]], [(0, 0.3, 0.2, 0.9, 0.4), (0, 0.99, 0.99, 0.5, 0.5, 0.6)]
    ):
        yield Case("exact", step("RandomErasing", value=value, scale=[0.02, 0.6]), numbers)
    # No try fits.
    yield Case("exact", step("RandomErasing", scale=[0.9, 1], ratio=[5, 6]))
    both = [step("RandomVerticalFlip", p=1), step("Pad", padding=[1, 2, 3, 4])]
    for number in (0.29, 0.31):
        yield Case("exact", step("RandomApply", transforms=both, p=0.3), (number,))


PIXELS = [*_colours(), *_moves(), *_resizes(), *_by_pillow(), *_policies(), *_others()]


def pictures_for(case, pictures=PICTURES):
    colours = any(isinstance(case.step.get(name), list) for name in ("fill", "value"))
    return [picture for picture in pictures if picture.shape[2] == 3 or not colours]


MASK = photo(4, 40, 56)[..., 0] // 32
BOXES = np.array([[20, 14, 33, 25], [10.5, 8.25, 40, 30], [0, 0, 56, 40], [50, 1, 55, 5]], np.float32)
ANNOTATED = [case for case in _moves() if case.step.get("padding_mode", "constant") == "constant"]
ANNOTATED += [case for case in _resizes() if case.kind == "exact" and case.step.get("size") != [41, 60]]

MIXED = [
    (step(name, num_classes=4), share, numbers, labels)
    for name, share, numbers in [
        ("MixUp", 0.3, ()),
        ("CutMix", 0.7, (0.5, 0.4)),
        ("CutMix", 0.2, (0.05, 0.9)),
        ("CutMix", 0.9999, (0.5, 0.5)),
    ]
    for labels in (np.array([3, 0, 1]), np.eye(4, dtype=np.float32)[[3, 0, 1]] * 0.8 + 0.05)
]
BATCH = np.stack([photo(seed, 20, 28).transpose(2, 0, 1) for seed in range(3)]).astype(np.float32) / 255

NAMES = ["CenterCrop", "ColorJitter", "CutMix", "GaussianBlur", "MixUp", "Normalize", "Pad", "RandAugment"]
NAMES += ["RandomAffine", "RandomApply", "RandomChoice", "RandomCrop", "RandomErasing", "RandomGrayscale"]
NAMES += ["RandomHorizontalFlip", "RandomResizedCrop", "RandomRotation", "RandomSolarize"]
NAMES += ["RandomVerticalFlip", "Resize", "TrivialAugmentWide"]

COUNT, SIZE = 1200, (16, 22)
# Each pixel tells where it came from, and none is black.
PLACES = np.dstack([*np.indices(SIZE) + 1, np.full(SIZE, 255)]).astype(np.uint8)
_FLIPS = [step("RandomHorizontalFlip", p=1), step("RandomVerticalFlip", p=1)]
_CROP = step("RandomResizedCrop", size=10, interpolation="nearest")
MOVED = {
    "resized crop": [_CROP],
    "resized crop that seldom fits": [_CROP | {"scale": [0.7, 1], "ratio": [0.5, 1.1]}],
    "crop and flips": [
        step("RandomCrop", size=[16, 19], padding=[1, 2]),
        step("RandomHorizontalFlip"),
        step("RandomVerticalFlip", p=0.2),
    ],
    "crop and flip": [
        step("RandomCrop", size=[19, 19], pad_if_needed=True),
        step("RandomHorizontalFlip", p=0.7),
    ],
    "rotation": [step("RandomRotation", degrees=70)],
    "affine": [
        step("RandomAffine", degrees=[-10, 30], translate=[0.1, 0.3], scale=[0.7, 2], shear=[0, 30, -20, 5])
    ],
    "erasing": [step("RandomErasing")],
    "erasing that seldom fits": [step("RandomErasing", p=0.9, scale=[0.5, 0.9], ratio=[1, 4])],
    "apply": [step("RandomApply", transforms=[step("RandomHorizontalFlip"), _FLIPS[1]], p=0.8)],
    "choice": [step("RandomChoice", transforms=[*_FLIPS, step("RandomSolarize", threshold=2)], p=[1, 2, 5])],
}
CHANGED = {
    "jitter": step("ColorJitter", brightness=0.4, contrast=1.5, saturation=[0.5, 0.9], hue=0.1),
    "jitter of two": step("ColorJitter", contrast=0.4, hue=[0, 0.3]),
    "grey": step("RandomGrayscale"),
    "blur": step("GaussianBlur", kernel_size=5),
    "rand": step("RandAugment"),
    "trivial": step("TrivialAugmentWide"),
}
MIXTURES = [step(name, alpha=alpha, num_classes=2) for name, alpha in [("MixUp", 0.2), ("CutMix", 1.0)]]
BLACK_AND_WHITE = np.arange(2, dtype=np.float32).repeat(6 * 9).reshape(2, 1, 6, 9)


def questions():
    """{name: (a function of `oracle`, its arguments)}"""
    asked = {("signature", name): ("signature", [name]) for name in NAMES}
    for number, case in enumerate(PIXELS):
        asked["pixels", number] = "pictures", [case.step, case.numbers, pictures_for(case), case.as_pillow]
    for number, case in enumerate(ANNOTATED):
        asked["annotations", number] = "annotations", [case.step, case.numbers, MASK, BOXES]
    for number, (mixing, share, numbers, labels) in enumerate(MIXED):
        asked["mixed", number] = "mixed", [mixing, share, numbers, BATCH, labels]
    asked |= {("moved", name): ("samples", [steps, PLACES, COUNT]) for name, steps in MOVED.items()}
    asked |= {("changed", name): ("changes", [one, SIZE, COUNT]) for name, one in CHANGED.items()}
    return asked | {
        ("mixtures", one["type"]): ("mixtures", [one, BLACK_AND_WHITE, COUNT]) for one in MIXTURES
    }
