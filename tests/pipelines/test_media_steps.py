"""The steps on images, clips and sound, against Pillow, torch and plain NumPy."""

import numpy as np
import PIL.Image
import pytest

from sdcore import UsageError
from sdcore.pipelines import Compose
from support.steps import photo

PIXELS = photo(0, 60, 90)
AUGMENT = [
    {"type": "Resize", "size": 50},
    {"type": "RandomCrop", "size": [40, 60], "padding": 3},
    {"type": "RandomResizedCrop", "size": [16, 24]},
    {"type": "RandomHorizontalFlip"},
]


def as_tensor(values):
    return pytest.importorskip("torch").as_tensor(values)


def run(value, seed=0, key="image", **step):
    return Compose([step])({key: value}, seed)[key]


@pytest.mark.parametrize("size", [(23, 31), (100, 130), (100, 31)])
@pytest.mark.parametrize("interpolation", ["bilinear", "bicubic", "lanczos", "box"])
def test_antialiased_resize_is_pillows(size, interpolation):
    picture = PIL.Image.fromarray(PIXELS)
    expected = picture.resize(size[::-1], PIL.Image.Resampling[interpolation.upper()])
    result = run(picture, type="Resize", size=size, interpolation=interpolation)
    assert np.abs(np.asarray(result, int) - np.asarray(expected)).max() <= 2


@pytest.mark.parametrize("size", [(23, 31), (101, 131)])
@pytest.mark.parametrize(
    ("mode", "antialias"),
    [(mode, antialias) for mode in ("bilinear", "bicubic") for antialias in (True, False)]
    + [("nearest", False), ("nearest-exact", False)],
)
def test_resize_of_a_tensor_is_torchs(size, mode, antialias):
    torch = pytest.importorskip("torch")
    tensor = torch.from_numpy(PIXELS).permute(2, 0, 1) / 255
    expected = torch.nn.functional.interpolate(tensor[None], size, mode=mode, antialias=antialias)[0]
    result = run(tensor, type="Resize", size=size, interpolation=mode, antialias=antialias)
    torch.testing.assert_close(result, expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("shape", "arguments", "expected"),
    [
        ((375, 500), {"size": 256}, (256, 341)),
        ((500, 375), {"size": [256]}, (341, 256)),
        ((100, 400), {"size": 50, "max_size": 100}, (25, 100)),
        ((9, 9, 7), {"size": 4, "layout": "HWC"}, (4, 4, 7)),
        ((7, 9, 9), {"size": 4, "layout": "THW"}, (7, 4, 4)),
    ],
)
@pytest.mark.parametrize("dtype", ["uint8", "uint16", "int64", "float64"])
def test_resize_shapes_and_types(shape, arguments, expected, dtype):
    result = run(np.full(shape, 77, dtype), type="Resize", **arguments)
    assert (result.shape, result.dtype) == (expected, dtype)
    assert np.allclose(result, 77)


def test_center_crop_rounds_and_pads_as_torchvision_does():
    assert np.array_equal(run(PIXELS, type="CenterCrop", size=[55, 83]), PIXELS[2:57, 4:87])
    expected = np.pad(PIXELS[:, 40:50], ((1, 2), (0, 0), (0, 0)))
    assert np.array_equal(run(PIXELS, type="CenterCrop", size=[63, 10]), expected)


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "symmetric"])
def test_random_crop_reaches_every_offset_of_the_padded_picture(mode):
    small = np.arange(1, 21, dtype=np.uint8).reshape(4, 5)
    padded = np.pad(small, ((1, 1), (2, 2)), mode)
    expected = {padded[y : y + 4, x : x + 5].tobytes() for y in range(3) for x in range(5)}
    step = {"type": "RandomCrop", "size": [4, 5], "padding": [2, 1], "padding_mode": mode}
    assert {run(small, seed, **step).tobytes() for seed in range(150)} == expected


def test_random_crop_of_a_small_picture():
    torch = pytest.importorskip("torch")
    with pytest.raises(UsageError, match="pad_if_needed"):
        run(PIXELS, type="RandomCrop", size=70)
    tensor = torch.zeros(3, 5, 5)
    result = run(tensor, type="RandomCrop", size=7, pad_if_needed=True, fill=[1, 2, 3])
    assert result.sum((1, 2)).tolist() == [24, 48, 72]


def test_random_resized_crop_keeps_to_scale_and_ratio():
    rows, columns = np.mgrid[:200, :200].astype(np.float32)
    step = {"type": "RandomResizedCrop", "size": 400, "scale": [0.2, 0.4], "ratio": [1.2, 1.5]}
    crops = [run(np.dstack([rows, columns]), seed, **step) for seed in range(60)]
    heights, widths = np.array([crop[-1, -1] - crop[0, 0] + 1 for crop in crops]).T
    areas, ratios = heights * widths / 200**2, widths / heights
    assert 0.195 < areas.min() < 0.23 and 0.37 < areas.max() < 0.405
    assert 1.18 < ratios.min() < 1.25 and 1.45 < ratios.max() < 1.52
    thin = run(np.dstack([rows, columns])[:3], type="RandomResizedCrop", size=[3, 4])
    assert thin[0, :, 1].tolist() == [98, 99, 100, 101]


def test_flip_follows_p():
    flips = [run(PIXELS, seed, type="RandomHorizontalFlip", p=0.25) for seed in range(200)]
    mirrored = sum(np.array_equal(flip, PIXELS[:, ::-1]) for flip in flips)
    assert 30 < mirrored < 70
    assert mirrored + sum(np.array_equal(flip, PIXELS) for flip in flips) == 200


@pytest.mark.parametrize("layout", ["THWC", "TCHW", "CTHW"])
@pytest.mark.parametrize("wrap", [np.ascontiguousarray, as_tensor])
def test_a_clip_gets_one_draw_in_every_layout(layout, wrap):
    normalize = {"type": "Normalize", "mean": [0.1, 0.5, 0.9], "std": [0.5, 1, 2]}
    frames = np.stack([photo(seed, 60, 90) for seed in range(5)])
    order = ["THWC".index(axis) for axis in layout]
    for seed in range(3):
        stills = np.stack([Compose(AUGMENT, fuse=False)({"image": f}, seed)["image"] for f in frames])
        expected = ((stills / 255 - normalize["mean"]) / normalize["std"]).transpose(order)
        clip = wrap(frames.transpose(order))
        result = Compose([*AUGMENT, normalize])({"video": clip}, seed)["video"]
        assert type(result) is type(clip)
        np.testing.assert_allclose(result, expected, atol=2.1 / 255)


def test_several_keys_get_one_draw():
    pipeline = Compose([{**step, "keys": ["image", "mask"]} for step in AUGMENT])
    for seed in range(4):
        results = pipeline({"image": PIXELS, "mask": PIXELS[..., 1]}, seed)
        assert np.abs(results["image"][..., 1].astype(int) - results["mask"]).max() <= 1


def test_what_is_not_a_picture_is_refused():
    with pytest.raises(UsageError, match="is a bytes, not pixels"):
        run(b"", type="Resize", size=3)
    with pytest.raises(UsageError, match="give the step a `layout`"):
        run(np.zeros((20, 20, 20)), type="Resize", size=3)
    with pytest.raises(UsageError, match="3 means and 3 deviations for 1 channels"):
        run(PIXELS[..., 0], type="Normalize", mean=[0, 0, 0], std=[1, 1, 1])
    with pytest.raises(UsageError, match="over 300,000,000 pixels"):
        run(PIXELS, type="Resize", size=[60_000, 60_000])


def test_to_tensor():
    torch = pytest.importorskip("torch")
    frozen = np.broadcast_to(np.float32(2), (4, 5))
    row = {"image": PIL.Image.fromarray(PIXELS), "array": frozen, "label": 3, "name": "x"}
    results = Compose([{"type": "ToTensor", "keys": ["image", "array", "label"]}])(row)
    assert torch.equal(results["image"], torch.from_numpy(PIXELS).permute(2, 0, 1) / 255)
    assert results["array"].add_(1).sum() == 60 and frozen[0, 0] == 2 and results["label"].item() == 3
    with pytest.raises(UsageError, match="'name' is a str"):
        Compose([{"type": "ToTensor", "keys": "name"}])(row)


@pytest.mark.parametrize("wrap", [np.asarray, as_tensor])
def test_resample_keeps_a_tone_and_removes_what_would_alias(wrap):
    def tones(rate, *pitches):
        return np.sin(2 * np.pi * np.outer(pitches, np.arange(rate) / rate)).astype(np.float32)

    row = {"series": wrap(tones(48_000, 440, 10_000)), "sample_rate": wrap(48_000)}
    results = Compose([{"type": "Resample", "sample_rate": 16_000}])(row)
    assert results["sample_rate"] == 16_000 and type(results["series"]) is type(row["series"])
    np.testing.assert_allclose(results["series"][:, 500:-500], tones(16_000, 440, 0)[:, 500:-500], atol=1e-3)
    with pytest.raises(UsageError, match="source_rate"):
        Compose([{"type": "Resample", "sample_rate": 16_000}])({"series": row["series"]})


def test_crop_or_pad():
    def fitted(seed=0, **arguments):
        row = {"series": np.arange(1, 7)[None], "sample_rate": 2}
        return tuple(Compose([{"type": "CropOrPad", **arguments}])(row, seed)["series"][0])

    assert fitted(length=2) == (1, 2)
    assert fitted(seconds=1, position="center") == (3, 4)
    assert fitted(length=8, position="random") == (1, 2, 3, 4, 5, 6, 0, 0)
    assert {fitted(seed, length=4, position="random")[0] for seed in range(30)} == {1, 2, 3}
