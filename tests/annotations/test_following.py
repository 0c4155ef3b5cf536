"""Steps move masks, depths and boxes with their picture, wherever the steps run."""

import warnings

import numpy as np
import pytest

import sdcore
from sdcore import Image, Mask, Struct, Value
from sdcore.pipelines import PIPELINES, Compose, RandomHorizontalFlip
from support.annotated import FEATURES, SIZE, annotated, assert_aligned, build, image_file

FLIP = {"type": "RandomHorizontalFlip", "p": 1}
NORMALIZE = {"type": "Normalize", "mean": 0, "std": 1 / 255}
# With how far a box may then be from the pixels of its object.
PIPELINES_TRIED = {
    "flip": ([{"type": "RandomHorizontalFlip"}], 0),
    "centre": ([{"type": "CenterCrop", "size": (40, 20)}], 0),
    "padded": ([{"type": "RandomCrop", "size": 24, "padding": (1, 2, 3, 4)}, FLIP], 0),
    "filled": ([{"type": "RandomCrop", "size": 40, "pad_if_needed": True, "fill": 9}], 0),
    "resize": ([{"type": "Resize", "size": 21}, {"type": "RandomCrop", "size": 16}], 0.5),
    "nearest": ([{"type": "Resize", "size": 45, "interpolation": "nearest"}], 1),
    "training": (
        [{"type": "RandomResizedCrop", "size": 40}, {"type": "RandomHorizontalFlip"}, NORMALIZE],
        0.5,
    ),
    "named": ([{**step, "keys": ["mask", "image", "objects"]} for step in (FLIP, NORMALIZE)], 0),
}


def same(one, other):
    return one.keys() == other.keys() and all(np.array_equal(one[key], other[key]) for key in one)


@pytest.mark.parametrize("stored", ["JPEG", "PNG", "tensor"])
def test_every_step_keeps_annotations_on_the_picture(stored):
    features = FEATURES | ({"image": Image((*SIZE, 3))} if stored == "tensor" else {})
    rows = [annotated(n and 3, stored.replace("tensor", "PNG")) for n in range(12)]
    dataset = build(rows, features).with_format("numpy")
    for name, (steps, slack) in PIPELINES_TRIED.items():
        fused, plain = (dataset.with_pipeline(Compose(steps, fuse=fuse)) for fuse in (True, False))
        batch = next(iter(fused.batches(12, seed=0)))
        assert isinstance(batch["objects"], list) and batch["mask"].shape[0] == 12
        for n, (row, slow) in enumerate(zip(fused, plain, strict=True)):
            for each in row, slow, {key: values[n] for key, values in batch.items()}:
                if slack and (np.diff(each["objects"]["boxes"].reshape(-1, 2, 2), axis=1) < 1).any():
                    continue
                assert_aligned(each, slack)
            assert np.array_equal(row["mask"], slow["mask"]) and same(row["objects"], slow["objects"]), name
        if name != "named":
            alone = dataset.select_columns("image").with_pipeline(steps)
            assert np.array_equal(next(iter(alone.batches(12, seed=0)))["image"], batch["image"]), name


@pytest.mark.parametrize("format", [None, "torch"])
def test_formats_agree(format):
    if format:
        pytest.importorskip(format)
    dataset, steps = build([annotated()] * 4), PIPELINES_TRIED["training"][0]
    expected = dataset.with_format("numpy").with_pipeline(steps)
    for fuse in True, False:
        view = dataset.with_format(format).with_pipeline(Compose(steps, fuse=fuse))
        for row, other, unmoved in zip(view, expected, dataset.with_format(format), strict=True):
            assert np.array_equal(row["mask"], other["mask"]) and same(row["objects"], other["objects"])
            assert np.array_equal(row["depth"].squeeze(), other["depth"])
            assert [v.dtype for v in row["objects"].values()] == [
                v.dtype for v in unmoved["objects"].values()
            ]


def test_objects_that_leave_are_dropped_and_padding_is_ignored():
    corner = np.zeros(SIZE, np.uint8)
    corner[:20, 0] = corner[0, :30] = 1
    objects = {
        "boxes": [[0, 0, 14, 32], [10, 10, 20, 20], [0, 0, 30, 20], [20, 12, 20, 14]],
        "labels": [0, 1, 2, 3],
        "masks": [np.ones(SIZE), np.ones(SIZE), corner, np.zeros(SIZE)],
        "name": ["touches", "is cut", "only its box stays", "has no width"],
    }
    features = FEATURES | {"objects": sdcore.Objects(range(4), {"name": "string"})}
    dataset = build([annotated() | {"objects": objects}], features)
    left = dataset.with_pipeline([{"type": "CenterCrop", "size": 20}])[0]["objects"]
    assert left["name"] == ["is cut", "has no width"] and left["labels"].tolist() == [1, 3]
    assert left["boxes"].tolist() == [[0, 4, 6, 14], [6, 6, 6, 8]] and left["masks"].shape == (2, 20, 20)
    padded = dataset.with_pipeline([{"type": "CenterCrop", "size": 50}])[0]
    assert (padded["mask"][0, 0], padded["depth"][0, 0], padded["mask"][9, 1]) == (255, 0, 0)


def test_annotations_follow_their_own_picture_under_any_name():
    row = annotated()
    features = {"image": Image(), "right": Image(), "mask": Mask(), "other": Mask(of="right")}
    dataset = build([row | {"right": row["image"], "other": row["mask"]}], features)
    ids = dataset[0]["mask"]
    renamed = dataset.rename_columns({"image": "left", "right": "image"})
    for view, moved, still in (dataset, "mask", "other"), (renamed, "other", "mask"):
        flipped = view.with_pipeline([FLIP])[0]
        assert np.array_equal(flipped[moved], ids[:, ::-1]) and np.array_equal(flipped[still], ids)


def test_steps_outside_the_dataset_move_annotations_too():
    dataset = build([annotated()]).with_format("numpy")
    steps = Compose([FLIP])
    rows = [
        steps(dataset[0]),
        steps(next(iter(dataset)), seed=3),
        RandomHorizontalFlip(p=1)(dataset[0]),
        dataset.with_transform(steps)[0],
        dataset.with_pipeline([{"type": "CenterCrop", "size": SIZE}]).with_transform(steps)[0],
        dataset.with_pipeline([lambda row: {**row}, lambda row: steps(row, seed=1)])[0],
    ]
    for row in rows:
        assert_aligned(row)
        assert row["objects"]["boxes"][0].tolist() == [34, 4, 46, 12]


def test_what_cannot_follow_is_refused():
    dataset = build([annotated() | {"depth": np.ones((8, 12), int)}]).with_format("numpy")
    with pytest.raises(sdcore.UsageError, match=r"'depth' cannot move .* \(8, 12\)"):
        dataset.with_pipeline([FLIP])[0]
    assert (
        dataset.with_pipeline([{"type": "Resize", "size": SIZE, "keys": "depth"}, FLIP])[0]["depth"].shape
        == SIZE
    )
    mirrored = [{"type": "RandomCrop", "size": (52, 68), "padding": 10, "padding_mode": "reflect"}]
    with pytest.raises(sdcore.UsageError, match="copies of objects that have no box"):
        dataset.remove_columns("depth").with_pipeline(mirrored)[0]
    row = dataset.select_columns(["image", "mask"]).with_pipeline(mirrored)[0]
    assert np.array_equal(row["image"][..., 0] == 255, row["mask"] == 1) and row["mask"][0, 0] == 1


@PIPELINES.register_module(force=True)
class Relabel:
    def __call__(self, results):
        results["objects"]["category_id"] += 1
        results["meta"]["seen"] = True
        return results


def test_baking_stores_what_the_steps_give_when_reading():
    rows = [
        annotated(n, orientation=turn) | {"meta": {"seen": False}} for n, turn in [(0, 1), (3, 1), (3, 6)]
    ]
    dataset = build(rows, FEATURES | {"meta": Struct({"seen": Value("bool")})}).with_format("numpy")
    crop = [{"type": "Resize", "size": 20}, {"type": "CenterCrop", "size": 18}]
    for number, steps in enumerate(
        [crop, [{"type": "Resize", "size": SIZE}, NORMALIZE], [{"type": "Relabel"}]]
    ):
        variant = sdcore.convert("things", "arrow", pipeline=steps, variant=f"b{number}", workers=1)
        prepared = build(rows, dataset.features, pipeline=steps, variant=f"p{number}")
        for baked in sdcore.load(variant.address, "train"), prepared:
            assert all(baked.features[name] == FEATURES[name] for name in ("mask", "depth", "objects"))
            pairs = baked.with_format("numpy").with_pipeline([FLIP]), dataset.with_pipeline([*steps, FLIP])
            for row, expected in zip(*pairs, strict=True):
                assert same(row.pop("objects"), expected.pop("objects")) and same(row, expected)


def cautions(action):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", sdcore.DataWarning)
        action()
    return [str(each.message) for each in caught if each.category is sdcore.DataWarning]


def test_ids_in_an_image_column_are_pointed_out():
    row = annotated()
    shades = np.arange(32 * 48).reshape(SIZE).astype(np.uint8)
    row |= {
        "photo": image_file(shades, palette=np.arange(768).astype(np.uint8)),
        "binary": shades // 200 * 255,
    }
    features = dict.fromkeys(["image", "photo", "mask", "binary", "depth"], Image())
    assert not cautions(lambda: build([row], features))
    stepped = sdcore.load("things", "train").with_pipeline([FLIP])
    for action in (
        lambda: build([row] * 2, features, resize=16),
        lambda: sdcore.convert("things", "lance", resize=16, workers=1),
        lambda: build([row], features, pipeline=[{"type": "Resize", "size": 9}], variant="baked"),
        lambda: [stepped[0], stepped[0]],
    ):
        binary, depth, mask = sorted(cautions(action))
        assert "'mask'" in mask and "Mask is meant" in mask and "Mask is meant" in binary
        assert 'Image(mode="I;16") is meant' in depth
    alone = {"image": Image()}
    assert cautions(lambda: build([{"image": row["mask"]}], alone, resize=8, name="masks"))
    assert not cautions(lambda: build([{"image": row["binary"]}], alone, resize=8, name="letters"))
    assert not cautions(lambda: build([row], resize=8, name="typed").with_pipeline([FLIP])[0])


def test_what_stays_behind_is_pointed_out():
    row, steps = annotated() | {"bbox": [1, 2, 3, 4]}, Compose([FLIP])
    features = FEATURES | {"bbox": sdcore.Sequence(Value("int64"))}
    (told,) = cautions(lambda: build([row], features, resize=16, name="small"))
    assert "'bbox' seems to hold coordinates" in told
    assert not cautions(lambda: build([row], features))
    dataset = sdcore.load("things", "train").with_format("numpy")
    assert cautions(lambda: list(dataset.with_pipeline([FLIP]))) == [told]
    assert not cautions(lambda: dataset.with_pipeline([{"type": "RandomGrayscale"}])[0])
    dataset = dataset.remove_columns("bbox")
    assert not cautions(lambda: steps(dataset[0].copy()))
    behind = [told.split("'")[1] for told in cautions(lambda: steps({**dataset[0]}))]
    assert behind == ["mask", "depth", "objects"]
    (told,) = cautions(lambda: dataset.with_pipeline([lambda row: row | {"ids": row["mask"]}, FLIP])[0])
    assert "leaves 'ids' behind" in told
