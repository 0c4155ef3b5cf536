"""Given the same random numbers, each step is as near to torchvision's as the manual's table says."""

import inspect
import re
from unittest import mock

import cv2
import numpy as np
import pytest
from against_torchvision import cases
from against_torchvision.cases import ANNOTATED, BATCH, BOXES, MASK, MIXED, NAMES, PIXELS, pictures_for, step
from scipy.ndimage import binary_erosion

import sdcore
from sdcore.pipelines import PIPELINES, Compose
from sdcore.pipelines.core.counter import Counted
from support.annotated import build, image_file
from support.manual import PAGES

# The words in the manual's table that stand for each kind of case.
ROWS = {
    "exact": "`Pad`",
    "brightness": "brightness",
    "contrast": "contrast",
    "saturation": "saturation",
    "hue": "hue",
    "jitter": "all four",
    "grey": "`RandomGrayscale`",
    "blur": "`GaussianBlur`",
    "sharpness": "sharpness",
    "autocontrast": "auto-contrast",
    "resize": "resizing by bilinear",
    "sharp resize": "resizing by bicubic",
    "nearest": "`nearest`",
    "bilinear": "`bilinear`",
    "bicubic": "`bicubic`",
}


def tolerance(kind):
    """The manual's two figures; with an older OpenCV, those in brackets."""
    table = re.findall(r"(?m)^\| (.*) \| (\d.*) \| (\d.*) \|$", PAGES["torchvision.md"].read_text())
    (cells,) = [cells for words, *cells in table if re.search(rf"(?<![\w-]){ROWS[kind]}", words)]
    return [float(re.findall(r"[\d.]+", cell)[-1 if cv2.getVersionMajor() < 5 else 0]) for cell in cells]


def drawing(numbers):
    left = iter(numbers)
    return mock.patch.object(Counted, "random", lambda _: next(left, 0.0))


def ours(case, picture, **others):
    with drawing(case.numbers):
        return Compose([case.step], draws="counter")({"image": picture, **others})["image"]


@pytest.mark.parametrize("kind", ROWS)
def test_pixels(torchvision, kind):
    most, mean = tolerance(kind)
    chosen = [(number, case) for number, case in enumerate(PIXELS) if case.kind == kind]
    assert chosen
    for number, case in chosen:
        for picture, theirs in zip(pictures_for(case), torchvision["pixels", number], strict=True):
            result = ours(case, picture)
            assert (result.shape, result.dtype) == (theirs.shape, theirs.dtype), case
            off = np.abs(result.astype(int) - theirs)
            if kind in ("bilinear", "bicubic"):
                white = ours(case._replace(step=case.step | {"fill": 0}), np.full_like(picture, 255))
                off = off[binary_erosion(white[..., 0] == 255, iterations=2 if kind == "bicubic" else 1)]
            worst = 100 * off.any(2).mean() if kind == "nearest" else off.max()
            assert worst <= most and off.mean() <= mean, case


def test_floats_with_channels_first_give_what_uint8_gives():
    picture = cases.PICTURES[0]
    for case in PIXELS[::3]:
        if (
            "value" in case.step
            or case.step.get("fill")
            or case.kind in ("bicubic", "resize", "sharp resize")
        ):
            continue
        floats = ours(case, picture.transpose(2, 0, 1).astype(np.float32) / 255)
        assert np.abs(floats.transpose(1, 2, 0) * 255 - ours(case, picture)).max() < 1, case


def test_a_threshold_up_to_one_is_a_share_of_white():
    levels = np.arange(256, dtype=np.uint8).reshape(16, 16)
    for level in range(256):
        result = Compose([step("RandomSolarize", threshold=level / 255, p=1)])({"image": levels})["image"]
        assert np.array_equal(result, np.where(levels < level, levels, 255 - levels))


def test_masks_and_boxes(torchvision):
    features = {"image": sdcore.Image(mode="RGB"), "mask": sdcore.Mask(), "objects": sdcore.Objects(["a"])}
    objects = {"boxes": BOXES, "labels": [0] * len(BOXES)}
    row = {"image": image_file(np.dstack([MASK] * 3)), "mask": image_file(MASK), "objects": objects}
    ds, (most, _) = build([row], features).with_format("numpy"), tolerance("nearest")
    for number, case in enumerate(ANNOTATED):
        with drawing(case.numbers):
            moved = Compose([case.step], draws="counter")(ds[0])
        mask, boxes = torchvision["annotations", number]
        assert 100 * (moved["mask"] != mask).mean() <= (case.kind != "exact") * most, case
        if case.kind != "bilinear":
            shown = moved["mask"] != 255
            assert np.array_equal(moved["image"][shown, 0], moved["mask"][shown]), case
        slack = 1 if case.step.get("expand") and case.kind != "exact" else 1e-3
        remain = boxes[(boxes[:, 2:] > boxes[:, :2]).all(1)]
        np.testing.assert_allclose(moved["objects"]["boxes"], remain, rtol=0, atol=slack, err_msg=str(case))


@pytest.mark.parametrize("channels", [2, 3, 5])
@pytest.mark.parametrize("dtype", ["uint8", "int64", "float32"])
def test_ties_fall_alike_in_every_type(dtype, channels):
    """So that a mask stays on its picture. A shear of 1 in 5 puts every fifth row between two pixels."""
    plane = np.random.default_rng(0).integers(0, 256, (100, 90), np.uint8)
    shear = Compose([step("RandomAffine", degrees=0, shear=[np.degrees(np.arctan(0.2))] * 2, layout="HWC")])
    moved = shear({"image": np.dstack([plane] * channels).astype(dtype)})["image"]
    assert (moved == shear({"image": plane[..., None]})["image"]).all()


def test_whole_numbers_of_other_types_are_rounded_and_do_not_wrap():
    edge = np.tile(np.repeat([0, 127], 8).astype(np.int8), (16, 1))
    for one in (
        step("GaussianBlur", kernel_size=5),
        step("RandomRotation", degrees=30, interpolation="bicubic"),
    ):
        whole, floats = (
            Compose([one])({"image": x}, seed=1)["image"] for x in (edge, edge.astype("float32"))
        )
        assert np.array_equal(whole, floats.round().clip(-128, 127))


def test_noise_and_fill_are_on_the_scale_of_the_format():
    ds = build([{"image": image_file(cases.PICTURES[0])}], {"image": sdcore.Image(mode="RGB")})
    steps = [step("RandomErasing", p=1, scale=[0.5, 0.5], ratio=[1, 1], value="random")]
    pytest.importorskip("torch")
    plain = ds.with_format("torch")[0]["image"]
    (erased,) = next(iter(ds.with_format("torch").with_pipeline(steps).batches(1)))["image"]
    noise = erased[erased != plain]
    assert len(noise) == 3 * 33 * 33 and abs(noise.mean()) < 0.1 and abs(noise.std() - 1) < 0.1
    for format, fill in ("torch", 0.4), ("numpy", 102):
        turned = ds.with_format(format).with_pipeline([step("RandomRotation", degrees=[45, 45], fill=fill)])
        assert next(iter(turned.batches(1)))["image"][0, 0, 0, 0] == pytest.approx(fill)


def test_mixing(torchvision):
    for number, (mixing, share, numbers, labels) in enumerate(MIXED):
        with drawing((0, *numbers)), mock.patch("numpy.random.RandomState") as state:
            state().beta.return_value = share
            batch = Compose([mixing])({"image": BATCH, "label": labels})
        for name, theirs in zip(("image", "label"), torchvision["mixed", number], strict=True):
            np.testing.assert_allclose(batch[name], theirs, rtol=0, atol=1e-6, strict=True)


def test_shares_for_another_number_of_classes_are_refused():
    with pytest.raises(sdcore.UsageError, match="MixUp: 'label' has 1 numbers a row, and num_classes is 4"):
        Compose([step("MixUp", num_classes=4)])({"image": BATCH, "label": np.array([[3], [0], [1]])})


def test_arguments_have_torchvisions_names_order_and_defaults(torchvision):
    for name in NAMES:
        own = [
            (p.name, p.kind.name, "required" if p.default is p.empty else p.default)
            for p in inspect.signature(PIPELINES.get(name)).parameters.values()
            if p.name not in ("keys", "layout", "enable")
        ]
        assert own == torchvision["signature", name], name
