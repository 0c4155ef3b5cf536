"""Every step gives a row the same pixels however it is read, and treats clips and annotations rightly."""

import pickle
import warnings

import numpy as np
import pytest

import sdcore
from sdcore import pipelines as steps
from sdcore.pipelines import PIPELINES, Compose
from sdcore.pipelines.core.counter import Counted, uniforms
from sdcore.splitmix import key_of
from support.annotated import FEATURES, annotated, assert_aligned, build
from support.steps import dataset, photo

JITTER = steps.ColorJitter(0.4, 0.4, 0.4, 0.1)
COLOURS = [
    JITTER,
    steps.RandomGrayscale(0.7),
    steps.GaussianBlur(5, (0.5, 2)),
    steps.RandomSolarize(100, 0.7),
    steps.RandomErasing(0.8),
    steps.RandomApply([JITTER, steps.GaussianBlur(3)], 0.7),
]
MOVES = [
    steps.RandomVerticalFlip(),
    steps.RandomRotation(40),
    steps.RandomAffine(20, (0.2, 0.2), (0.8, 1.2), 10),
    steps.Pad([1, 2, 3, 4]),
    steps.RandomChoice(
        [steps.RandomVerticalFlip(1), [steps.RandomRotation(90), steps.RandomHorizontalFlip()]]
    ),
]
POLICIES = [steps.RandAugment(3, 15), steps.TrivialAugmentWide()]
CIFAR = [steps.RandomCrop(18, padding=3), steps.RandomHorizontalFlip(), steps.RandomVerticalFlip()]


def named(step):
    return step.name


def by_id(batches):
    found = {
        int(n): np.asarray(v) for batch in batches for n, v in zip(batch["id"], batch["image"], strict=True)
    }
    return np.stack([found[n] for n in sorted(found)])


def singly(ds):
    return np.stack([np.asarray(row["image"]) for row in ds])


@pytest.mark.parametrize("kind", ["small", "grey", "files"])
@pytest.mark.parametrize("step", [*COLOURS, *MOVES, *POLICIES], ids=named)
def test_the_fast_path_gives_what_each_step_gives_alone(labelled, kind, step):
    ds, listed = labelled[kind], [*CIFAR, step]
    plain = singly(ds.with_pipeline(Compose(listed, fuse=False)))
    assert np.array_equal(by_id(ds.with_pipeline(listed).batches(9)), plain)
    is_idle = (kind, step.name) == ("grey", "RandomGrayscale")
    assert np.array_equal(plain, singly(ds.with_pipeline(CIFAR))) == is_idle


@pytest.mark.parametrize("draws", ["counter", "twister"])
@pytest.mark.parametrize("channels", [(), (3,), (4,)], ids=["grey", "RGB", "RGBA"])
def test_views_of_a_whole_batch_equal_those_of_single_rows(tmp_path, monkeypatch, channels, draws):
    pictures = np.random.default_rng(0).integers(0, 256, (90, 15, 21, *channels), np.uint8)
    ds = dataset(
        {"image": sdcore.Image(pictures.shape[1:])}, [{"image": each} for each in pictures], tmp_path
    )
    # Some rows draw ten crops that do not fit.
    crops = steps.RandomResizedCrop(17), steps.RandomResizedCrop(9, (0.7, 1), (0.5, 1.2), "bicubic")
    either = steps.RandomChoice([[JITTER, COLOURS[3]], COLOURS[5], steps.ColorJitter(hue=(0.2, 0.2))])
    views = steps.MultiView([[crop, *CIFAR[1:], either, *COLOURS[:4]] for crop in crops])
    ds = ds.with_format("numpy").with_pipeline([steps.RandomCrop((15, 19), 2), views], draws=draws)
    expected = [[view["image"] for view in row["views"]] for row in (ds[n] for n in range(90))]
    monkeypatch.setattr(steps.ColorJitter, "plan", None)
    (batch,) = ds.batches(90, threads=2)
    for view, own in zip(batch["views"], zip(*expected, strict=True), strict=True):
        assert np.array_equal(view["image"], own)


@pytest.mark.parametrize("step", [*COLOURS, *MOVES, *POLICIES], ids=named)
def test_tensors_hold_the_pixels_of_arrays(labelled, step):
    pytest.importorskip("torch")
    ds, listed = labelled["small"], [*CIFAR, step]
    expected = singly(ds.with_pipeline(listed)).transpose(0, 3, 1, 2) / 255
    for fuse in (True, False):
        tensors = ds.with_format("torch").with_pipeline(Compose(listed, fuse=fuse))
        assert np.allclose(by_id(tensors.batches(9)), expected, atol=1.01 / 255, rtol=0)


@pytest.mark.parametrize("draws", ["counter", "twister"])
@pytest.mark.parametrize("kind", ["small", "files"])
def test_draws_depend_on_seeds_epoch_and_row_alone(labelled, kind, draws):
    listed = [*CIFAR, JITTER, *POLICIES, steps.Normalize(0.5, 0.2), steps.RandomErasing(value="random")]
    ds = labelled[kind].with_pipeline(listed, seed=3, draws=draws)

    def read(ds=ds, epoch=1, seed=5, size=12, world_size=1, **options):
        ranks = [
            ds.batches(size, seed=seed, rank=r, world_size=world_size, **options) for r in range(world_size)
        ]
        for batches in ranks:
            batches.set_epoch(epoch)
        return by_id(batch for batches in ranks for batch in batches)

    expected = read()
    for options in [{"size": 1}, {"size": 5, "shuffle": True, "threads": 3}, {"size": 2, "world_size": 3}]:
        assert np.array_equal(read(**options), expected)
    assert np.array_equal(read(pickle.loads(pickle.dumps(ds))[::-1]), expected)
    for other in [read(epoch=2), read(seed=6), read(ds.with_pipeline(listed, seed=4, draws=draws))]:
        assert (other != expected).any((1, 2, 3)).all()


def test_only_a_recent_step_or_a_request_changes_the_released_draws(labelled, tmp_path):
    ds, crop = labelled["small"], [steps.RandomCrop(8)]
    twister, counter = (singly(ds.with_pipeline(crop, draws=draws)) for draws in ("twister", "counter"))
    (file := tmp_path / "crop.toml").write_text(
        'draws = "counter"\nsteps = [{type = "RandomCrop", size = 8}]'
    )
    assert not np.array_equal(twister, counter)
    assert np.array_equal(singly(ds.with_pipeline(crop)), twister)
    assert np.array_equal(singly(ds.with_pipeline([*crop, steps.Pad(0)])), counter)
    assert np.array_equal(singly(ds.with_pipeline(file)), counter)
    assert np.array_equal(singly(ds.with_pipeline(file, draws="twister")), twister)
    file.write_text(file.read_text().replace("draws", "draw"))
    with pytest.warns(sdcore.DataWarning, match="did you mean draws"):
        Compose(file)


def test_counted_draws_are_splitmix64():
    """Its published first outputs for the seed 1234567. Saved runs replay only while these stay."""
    outputs = [6457827717110365317, 3203168211198807973, 9817491932198370423]
    draws = Counted(1234567)
    assert [draws.random() for _ in outputs] == [(bits >> 11) / 2**53 for bits in outputs]
    assert key_of([3, 5, 1, 7, 0]) == 9161086023976748872


def test_counted_draws_of_neighbouring_rows_and_epochs_are_unrelated():
    rows = np.arange(20_000, dtype=np.uint64)
    now, later = (uniforms(key_of([0, 0, epoch, rows, 0]), 0, 4) for epoch in (0, 1))
    columns = np.hstack([now[1:], now[:-1], later[1:], later[:-1]])
    assert np.abs(np.corrcoef(columns.T) - np.eye(16)).max() < 0.03
    assert np.abs(np.histogram(columns, 10, (0, 1))[0] / columns.size - 0.1).max() < 0.004
    assert len(np.unique([now, later])) == 2 * now.size


@pytest.mark.parametrize("layout", ["THWC", "TCHW", "CTHW"])
@pytest.mark.parametrize("step", [*COLOURS, *MOVES, *POLICIES], ids=named)
def test_all_frames_of_a_clip_get_one_draw(step, layout):
    frames = np.stack([photo(n, 16, 20) for n in range(5)])
    to_layout, compose = ["THWC".index(axis) for axis in layout], Compose([step])
    for seed in range(6):
        expected = np.stack([compose({"image": frame}, seed)["image"] for frame in frames])
        moved = compose({"video": frames.transpose(to_layout)}, seed)["video"]
        assert np.array_equal(moved, expected.transpose(to_layout))


@pytest.mark.parametrize("fuse", [True, False])
def test_annotations_follow_moves_and_ignore_colours(fuse):
    ds = build([annotated()] * 12, FEATURES).with_format("numpy")
    for step in MOVES:
        for row in ds.with_pipeline(Compose([step], fuse=fuse)):
            # A turned box is that around the old one's corners, which the picture's edge may cut.
            assert_aligned(row, slack=0 if step.name in ("Pad", "RandomVerticalFlip") else 8)
    for row in ds.with_pipeline(Compose(COLOURS, fuse=fuse)):
        assert_aligned(row | {"image": ds[0]["image"]})
    shifted = [row["mask"] for row in ds.with_pipeline(Compose(POLICIES, fuse=fuse))]
    assert set(np.unique(shifted)) == {0, 1, 2, 3, 255}


@pytest.mark.parametrize(("format", "fill", "wrong"), [("numpy", 51, 0.2), ("torch", 0.2, 51)])
@pytest.mark.parametrize("fuse", [True, False])
def test_a_fill_is_on_the_scale_of_the_format(labelled, format, fill, wrong, fuse):
    pytest.importorskip(format)
    ds = labelled["small"].with_format(format)
    for batch in ds.with_pipeline(Compose([steps.Pad(2, fill)], fuse=fuse)).batches(12):
        assert np.allclose(np.asarray(batch["image"]).reshape(12, -1)[:, :2], fill)
    with pytest.raises(sdcore.UsageError, match="Pad: fill is"):
        list(ds.with_pipeline(Compose([steps.Pad(2, wrong)], fuse=fuse)).batches(12))


@pytest.mark.parametrize("value", [128, "random"])
@pytest.mark.parametrize("after", [[], [steps.Normalize(0.5, 0.25)]], ids=len)
def test_a_loader_erases_as_single_rows_do(labelled, value, after):
    pytest.importorskip("torch")
    ds = labelled["small"].with_pipeline([*CIFAR, steps.RandomErasing(1, value=value), *after])
    expected = singly(ds).transpose(0, 3, 1, 2) / (1 if after else 255)
    assert np.allclose(by_id(ds.with_format(None).loader(5, seed=0)), expected, atol=1e-6)


@pytest.mark.parametrize("step", [steps.RandomErasing(1, value=128), steps.Pad(2, 128)], ids=named)
def test_a_level_is_refused_after_normalize(labelled, step):
    with pytest.raises(sdcore.UsageError, match=f"{step.name}: .* is 128"):
        next(iter(labelled["small"].with_pipeline([steps.Normalize(0.5, 0.25), step]).batches(4)))


def test_numbers_on_the_wrong_scale_warn(labelled):
    with pytest.warns(sdcore.DataWarning, match="divide both by 255"):
        list(labelled["small"].with_pipeline([steps.Normalize(124, 58)]).batches(4))
    levels = {"image": photo(0).astype("f4")}
    with pytest.warns(sdcore.DataWarning, match="for pixels from 0 to 1"):
        steps.Normalize(0.5, 0.25)(dict(levels))
    with pytest.warns(sdcore.DataWarning, match="hardly any crop fits"):
        steps.RandomResizedCrop(8, (8, 100))
    with warnings.catch_warnings(action="error"):
        assert abs(steps.Normalize(124, 58)(levels)["image"]).max() < 3


def test_copies_of_a_row_in_a_batch_warn_unless_they_draw_anew(labelled):
    copies = labelled["small"].select([5] * 4)
    with pytest.warns(sdcore.DataWarning, match="seed=None"):
        list(copies.with_pipeline([JITTER]).batches(4))
    with warnings.catch_warnings(action="error"):
        (batch,) = copies.with_pipeline([JITTER], seed=None).batches(4)
    assert len(np.unique(batch["image"], axis=0)) == 4


def test_colours_after_normalize_are_refused(labelled):
    with pytest.raises(sdcore.UsageError, match="ColorJitter") as caught:
        labelled["small"].with_pipeline([steps.Normalize(0.5, 0.1), JITTER])[0]
    assert "before Normalize" in caught.value.hint


@pytest.mark.parametrize(
    ("step", "words"),
    [
        ({"type": "ColorJitter", "hue": 0.7}, "hue"),
        ({"type": "ColorJitter", "brightness": [1.2, 0.8]}, "brightness"),
        ({"type": "ColorJitter", "brightnes": 0.4}, "brightness"),
        ({"type": "GaussianBlur", "kernel_size": 4}, "odd"),
        ({"type": "GaussianBlur"}, "kernel_size"),
        ({"type": "RandomSolarize", "threshold": 300}, "threshold"),
        ({"type": "RandomGrayscale", "p": 20}, "p"),
        ({"type": "RandomRotation", "degrees": -5}, "degrees"),
        ({"type": "RandomAffine", "degrees": 0, "translate": [4, 4]}, "translate"),
        ({"type": "Pad", "padding": [1, 2, 3]}, "one, two or four"),
        ({"type": "RandAugment", "magnitude": 31}, "magnitude"),
        ({"type": "RandomErasing", "value": "noise"}, "random"),
        ({"type": "RandomApply", "transforms": {"type": "Pad"}}, "a list"),
        ({"type": "RandomApply", "transforms": [{"type": "Blur"}]}, "GaussianBlur"),
        ({"type": "RandomChoice", "transforms": [JITTER], "p": [1, 2]}, "weight"),
        ({"type": "MixUp", "alpha": 0}, "enable=False"),
        ({"type": "Grayscale"}, "p=1"),
        ({"type": "ToDtype"}, "leave it out"),
        ({"type": "ToTensor"}, "leave that out"),
        ({"type": "ColorJitter", "p": 0.8}, "RandomApply"),
        ({"type": "RandomApply", "transforms": [steps.Normalize(0, 1)]}, "Normalize after"),
        ({"type": "MultiView", "views": 2}, "a list of steps"),
        ({"type": "MultiView", "views": [JITTER, JITTER]}, "view 1"),
        ({"type": "MultiView", "views": [{"steps": [JITTER], "count": 0}]}, "count"),
    ],
    ids=lambda value: value if isinstance(value, str) else value["type"],
)
def test_wrong_arguments_name_the_step_and_the_fix(step, words):
    with pytest.raises(sdcore.UsageError, match=step["type"]) as caught:
        Compose([step])
    assert caught.value.hint and words in caught.value.message + caught.value.hint


def test_a_users_step_keeps_a_name_that_was_free_in_the_first_release(monkeypatch):
    for name, table in vars(PIPELINES).items():
        if isinstance(table, dict | set):
            monkeypatch.setattr(PIPELINES, name, table.copy())

    @PIPELINES.register_module()
    class ColorJitter:
        def __call__(self, results):
            return results | {"own": True}

    compose = Compose([{"type": "ColorJitter"}])
    assert compose({}) == {"own": True} and not compose.is_counted
