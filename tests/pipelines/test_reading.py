"""`with_pipeline`: fused decoding gives what the plain path gives, and draws do not depend on who reads."""

import pickle
import threading

import numpy as np
import PIL.Image
import pytest

import sdcore
from sdcore.pipelines import Compose
from support.catalogue import clip, pixels
from support.environment import shared
from support.steps import dataset, encoded, photo, psnr

TRAIN = [{"type": "RandomResizedCrop", "size": [24, 32]}, {"type": "RandomHorizontalFlip"}]
NORMALIZE = {"type": "Normalize", "mean": [0.4, 0.5, 0.6], "std": [0.2, 0.3, 0.4]}


def image_files():
    turned = PIL.Image.Exif()
    turned[0x0112] = 6
    return [
        *(encoded(photo(n, 97 + n, 131), quality=90, subsampling=n) for n in range(3)),
        encoded(photo(3), progressive=True),
        encoded(photo(4), restart_marker_rows=1),
        encoded(photo(5), mode="L"),
        encoded(photo(6), mode="CMYK"),
        encoded(photo(7), exif=turned),
        encoded(photo(8), "PNG"),
        encoded(np.full((90, 90, 3), 200, np.uint8)),
        encoded(pixels(0, 200, 300, 3), quality=100),
        encoded(photo(9, 401, 603), quality=95),
    ]


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    features = {"image": sdcore.Image(mode="RGB"), "id": sdcore.Value("int16")}
    rows = [{"image": data, "id": number} for number, data in enumerate(image_files())]
    return dataset(features, rows, tmp_path_factory.mktemp("root"))


def by_id(batches, key="image"):
    return {int(n): np.asarray(v) for batch in batches for n, v in zip(batch["id"], batch[key], strict=True)}


def assert_same(one, other):
    assert one and one.keys() == other.keys()
    assert all(np.array_equal(one[key], other[key]) for key in one)


@pytest.mark.parametrize(
    ("steps", "least"),
    [
        (TRAIN, 35),
        ([{"type": "Resize", "size": 20}, {"type": "CenterCrop", "size": 16}], 35),
        ([{"type": "RandomResizedCrop", "size": 24, "antialias": False}], 40),
        ([{"type": "RandomCrop", "size": 60}, {"type": "RandomCrop", "size": [14, 9]}, TRAIN[1]], 100),
        ([{"type": "RandomCrop", "size": 88, "padding": 4}], 100),
    ],
)
def test_fused_decoding_matches_the_plain_path(photos, steps, least):
    for seed in range(6):
        plain = photos.with_pipeline(Compose(steps, fuse=False), seed)
        for fused_row, plain_row in zip(photos.with_pipeline(steps, seed), plain, strict=True):
            assert psnr(fused_row["image"], plain_row["image"]) >= least, (seed, plain_row["id"])


def test_scaled_decoding_of_real_photographs():
    files = [path.read_bytes() for path in sorted(shared("samples/odd-images").glob("*_1.jpg"))]
    ds = dataset({"image": sdcore.Image()}, [{"image": data} for data in files])
    for seed, size in enumerate([32, 64, 100, 150, 224, 300] * 2):
        steps = [{"type": "RandomResizedCrop", "size": size}]
        plain = ds.with_pipeline(Compose(steps, fuse=False), seed)[0]["image"]
        assert psnr(ds.with_pipeline(steps, seed)[0]["image"], plain) >= 35


@pytest.mark.parametrize("format", [None, "numpy", "torch"])
@pytest.mark.parametrize(
    "tail", [[], [NORMALIZE], [{"type": "Brightness"}], [NORMALIZE, {"type": "OwnNoise"}]]
)
def test_rows_and_batches_agree_with_the_format(photos, format, tail):
    torch = pytest.importorskip("torch")
    ds = photos.with_format(format).with_pipeline([*TRAIN, *tail])
    (batch,) = ds.batches(len(ds))
    expected = np.stack([row["image"] for row in photos.with_format("numpy").with_pipeline(TRAIN)])
    if format == "torch" or NORMALIZE in tail:
        expected = expected / np.float32(255)
    if NORMALIZE in tail:
        expected = (expected - np.float32(NORMALIZE["mean"])) / np.float32(NORMALIZE["std"])
    if format == "torch":
        expected = expected.transpose(0, 3, 1, 2)
    assert torch.is_tensor(batch["image"]) == (format == "torch")
    np.testing.assert_allclose(np.asarray(batch["image"]), expected, atol=1e-6, strict=True)
    assert batch["id"].dtype == next(iter(photos.with_format(format).batches(1)))["id"].dtype
    for number, row in enumerate(ds):
        assert list(row) == list(batch)
        assert all(np.array_equal(row[key], batch[key][number]) for key in row)
    assert isinstance(ds[0]["image"], PIL.Image.Image) == (format is None and NORMALIZE not in tail)


@pytest.mark.parametrize(
    ("step", "key"), [("OwnNoise", "image"), ("OwnNoise", "noise"), ("GlobalNoise", "noise")]
)
def test_draws_depend_on_seed_epoch_and_row_alone(photos, step, key):
    torch = pytest.importorskip("torch")
    steps = [*TRAIN, {"type": step}]
    ds = photos.with_format("numpy").with_pipeline(steps)
    expected = by_id(ds.batches(4), key)
    assert len({value.tobytes() for value in expected.values()}) == len(ds)
    assert_same(by_id(ds.batches(3, shuffle=True, seed=0, threads=3), key), expected)
    assert_same(by_id(pickle.loads(pickle.dumps(ds.shuffle(1))).batches(5), key), expected)
    assert_same(by_id(torch.utils.data.DataLoader(ds, 2, num_workers=2), key), expected)
    later = ds.batches(4)
    later.set_epoch(1)
    for other in (later, ds.batches(4, seed=1), photos.with_pipeline(steps, seed=1).batches(4)):
        assert not np.array_equal(by_id(other, key)[0], expected[0])


def test_a_users_step_runs_on_the_consumers_thread_unless_it_is_thread_safe(photos):
    class Plain:
        def __call__(self, results):
            return {"thread": threading.get_ident()}

    class Safe(Plain):
        thread_safe = True

    def threads(step):
        return {n for batch in photos.with_pipeline([step]).batches(2, threads=2) for n in batch["thread"]}

    assert threads(Plain()) == {threading.get_ident()}
    assert threading.get_ident() not in threads(Safe())


def test_a_delivered_batch_is_never_overwritten(photos):
    kept = [
        (batch["image"], batch["image"].copy()) for batch in photos.with_pipeline(TRAIN).batches(1, threads=2)
    ]
    assert len(kept) == len(photos) and all(np.array_equal(*pair) for pair in kept)


def test_large_resizes_survive_a_fork(photos):
    torch = pytest.importorskip("torch")
    ds = photos.with_format("numpy").with_pipeline([{"type": "Resize", "size": [700, 700]}])
    expected = by_id(ds.batches(4))
    assert_same(by_id(torch.utils.data.DataLoader(ds, 4, num_workers=1, timeout=60)), expected)


def test_unequal_results_come_as_a_list(photos):
    pytest.importorskip("torch")
    (batch,) = (
        photos.select([0, 0, 7])
        .with_format("torch")
        .with_pipeline([{"type": "Resize", "size": 12}])
        .batches(3)
    )
    assert [tuple(image.shape) for image in batch["image"]] == [(3, 12, 16), (3, 12, 16), (3, 16, 12)]


@pytest.mark.parametrize("shape", [(8, 10), (8, 10, 1), (8, 10, 3)])
@pytest.mark.parametrize("format", [None, "numpy", "torch"])
def test_tensor_images_under_another_name(shape, format):
    if format == "torch":
        pytest.importorskip("torch")
    ds = dataset({"scan": sdcore.Image(shape)}, [{"scan": one} for one in pixels(0, 5, *shape)]).with_format(
        format
    )
    steps = [{"type": "RandomCrop", "size": 8, "padding": 2}, {"type": "RandomHorizontalFlip"}]
    fused, plain = ds.with_pipeline(steps), ds.with_pipeline(Compose(steps, fuse=False))
    for one, other in zip(fused, plain, strict=True):
        assert np.array_equal(one["scan"], other["scan"])
    assert next(iter(fused.batches(5)))["scan"].shape[:3] in [(5, 8, 8), (5, 1, 8), (5, 3, 8)]


@pytest.mark.parametrize("format", [None, "torch"])
def test_audio_batches_are_padded_after_the_steps(format):
    if format == "torch":
        pytest.importorskip("torch")
    rows = [{"series": (np.full((1, 800), 0.5), 8000)}, {"series": (np.full((1, 800), 0.5), 4000)}]
    ds = dataset({"series": sdcore.Audio()}, rows).with_format(format)
    (batch,) = ds.with_pipeline([{"type": "Resample", "sample_rate": 2000}]).batches(2)
    assert tuple(batch["series"].shape) == (2, 1, 400)
    assert (batch["series_length"].tolist(), batch["sample_rate"].tolist()) == ([200, 400], [2000, 2000])
    assert batch["series"][:, 0, 300].tolist() == pytest.approx([0, 0.5], abs=1e-3)


def test_clips_whose_shape_does_not_tell_the_layout():
    torch = pytest.importorskip("torch")
    ds = dataset({"video": sdcore.Video()}, [{"video": clip(seed)} for seed in range(2)])
    with pytest.raises(sdcore.UsageError, match="set_video_decode"):
        ds.with_pipeline(TRAIN)[0]
    clips = {}
    for layout in ("TCHW", "CTHW"):
        decoded = ds.set_video_decode(sdcore.VideoDecodeConfig(num_frames=3, layout=layout, decoder="av"))
        clips[layout] = next(iter(decoded.with_pipeline([*TRAIN, NORMALIZE]).batches(2)))["video"]
    assert clips["TCHW"].shape == (2, 3, 3, 24, 32)
    assert torch.equal(clips["TCHW"], clips["CTHW"].transpose(1, 2))


def test_a_damaged_jpeg_is_reported(root):
    data = encoded(photo(0))
    dataset({"image": sdcore.Image()}, [{"image": data}])
    (shard,) = (path for path in root.rglob("*.arrow") if data in path.read_bytes())
    shard.chmod(0o644)
    middle = len(data) // 3
    shard.write_bytes(shard.read_bytes().replace(data, data[:middle] + b"\xff\xd9" + data[middle + 2 :]))
    with pytest.raises(sdcore.CacheDamaged, match="sd verify"):
        sdcore.load("rows", split="train").with_pipeline([{"type": "CenterCrop", "size": 40}])[0]


@pytest.mark.parametrize("format", [None, "torch"])
def test_frame_windows(format):
    if format == "torch":
        pytest.importorskip("torch")
    dataset({"video": sdcore.Video()}, [{"video": clip(0, frames=4)}])
    sdcore.convert("rows", to="frames", codec="raw", workers=1)
    windows = sdcore.load("rows@frames-raw", split="train", window_length=3).with_format(format)
    (plain,) = windows.batches(2)
    (cropped,) = windows.with_pipeline([{"type": "CenterCrop", "size": 8}]).batches(2)
    assert plain.keys() == cropped.keys()
    assert np.array_equal(cropped["video"], plain["video"][:, :, 4:12, 12:20])
    assert np.array_equal(cropped["frame_indices"], plain["frame_indices"])
