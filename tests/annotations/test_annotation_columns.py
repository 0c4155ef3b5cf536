"""Masks, objects, depths, dicts and ragged arrays come back as they went in."""

import pickle

import cv2
import numpy as np
import PIL.Image
import pytest
from pycocotools import mask as coco

import sdcore
from sdcore import Array, ClassLabel, Image, Mask, Nullable, Objects, Sequence, Struct, Value
from support.annotated import BOXES, FEATURES, NAMES, SIZE, annotated, assert_aligned, build, image_file
from support.numbers import LAYOUTS
from support.steps import encoded

# pycocotools warns of itself under NumPy 2.
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools")

COUNTS = [3, 0, 2]
PLAIN = {
    "points": Array((None, 2), "int16"),
    "meta": Struct(
        {
            "rank": Value("int8"),
            "score": Value("float32", nullable=True),
            "pair": Array((2,), "int16"),
            "trail": Array((None,), "float32"),
            "tags": Sequence(Struct({"text": Value("binary"), "side": ClassLabel(["left", "right"])})),
        }
    ),
}
PAIR = {"image": FEATURES["image"], "objects": FEATURES["objects"]}
BLANK = np.zeros(SIZE, np.uint8)


def plain_row(n):
    tags = [{"text": b"\xff", "side": "right"}] * n
    meta = {"rank": n, "score": n or None, "pair": [n, -n], "trail": [0.5] * n, "tags": tags}
    return {"points": [[n, at] for at in range(n)], "meta": meta}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_format_gives_the_stored_values(layout):
    rows = [annotated(n) | plain_row(n) for n in COUNTS]
    dataset = build(rows, FEATURES | PLAIN, format=layout)
    other = sdcore.convert("things", next(name for name in LAYOUTS if name != layout), workers=1)
    assert sdcore.verify(deep=True).ok
    for view in dataset.with_format("numpy"), sdcore.load(other.address, "train").with_format("numpy"):
        for n, row in zip(COUNTS, pickle.loads(pickle.dumps(list(view))), strict=True):
            assert_aligned(row)
            assert row["objects"]["boxes"].tolist() == BOXES[:n].tolist()
            assert row["points"].shape == (n, 2) and row["points"].tolist() == plain_row(n)["points"]
            assert (row["meta"]["score"], row["meta"]["tags"]) == (
                n or None,
                [{"text": b"\xff", "side": 1}] * n,
            )
    row = dataset[0]
    assert (row["mask"][4, 2], row["depth"][0, 0], row["depth"].dtype) == (1, 1234, np.uint16)
    assert (row["objects"]["boxes"].dtype, row["objects"]["labels"].dtype) == (np.float32, np.int64)
    for view in dataset, dataset.with_transform(dict):
        batch = next(iter(view.batches(3)))
        assert batch["mask"].shape == batch["depth"].shape == (3, *SIZE)
        assert [each["labels"].tolist() for each in batch["objects"]] == [[1, 2, 3], [], [1, 2]]
        assert [len(each) for each in batch["points"]] == batch["meta"]["rank"].tolist() == COUNTS
        # Also where the lengths happen to agree.
        alike = next(iter(view.select([0, 0]).batches(2)))
        assert {type(value) for value in (alike["objects"], alike["points"], alike["meta"]["trail"])} == {
            list
        }
    for view in dataset.with_format("raw"), dataset.set_decode(False):
        assert pickle.loads(pickle.dumps(view[0]))["mask"] == rows[0]["mask"]
    runs = dataset.set_decode(False)[0]["objects"]["masks"]
    assert np.array_equal(coco.decode(runs).transpose(2, 0, 1), rows[0]["objects"]["masks"])


def test_tensors_are_what_losses_and_detectors_take():
    torch = pytest.importorskip("torch")
    dataset = build([annotated(n) for n in COUNTS]).with_format("torch")
    for batches in dataset.batches(3), torch.utils.data.DataLoader(dataset, 3):
        batch = next(iter(batches))
        assert (batch["mask"].dtype, batch["mask"].shape, batch["mask"].max()) == (torch.int64, (3, *SIZE), 3)
        assert batch["depth"].shape == (3, 1, *SIZE) and batch["depth"][0, 0, 0, 0] == 1234
        assert [each["boxes"].tolist() for each in batch["objects"]] == [BOXES[:n].tolist() for n in COUNTS]
        types = {name: values.dtype for name, values in batch["objects"][1].items() if name != "category_id"}
        assert types == {"boxes": torch.float32, "labels": torch.int64, "masks": torch.uint8}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("absent", [(0, 2), (0, 1, 2, 3)], ids=["some", "all"])
def test_a_nullable_column_reads_none(layout, absent):
    features = {n: Nullable(f) for n, f in (FEATURES | PLAIN | {"cube": Array((2, 2), "float32")}).items()}
    whole = annotated() | plain_row(2) | {"cube": np.eye(2)}
    build([dict.fromkeys(whole) if n in absent else whole for n in range(4)], features, format=layout)
    small = sdcore.load(sdcore.convert("things", layout, resize=16, workers=1).address, "train")
    assert sdcore.verify(deep=True).ok
    flipped = small.with_format("numpy").with_pipeline([{"type": "RandomHorizontalFlip", "p": 1}])
    for view in small, flipped:
        batch = next(iter(view.batches(4)))
        for n in range(4):
            row = {name: values[n] for name, values in batch.items()}
            if n in absent:
                assert row == view[n] == dict.fromkeys(whole)
            else:
                assert_aligned(row)
                assert row["objects"]["boxes"][0, 0] == (1 if view is small else 17)
                assert (row["cube"].tolist(), row["meta"]["pair"].tolist()) == ([[1, 0], [0, 1]], [2, -2])


def test_none_and_free_lengths_collate_in_every_loader():
    stock = pytest.importorskip("torch").utils.data.DataLoader
    features = {"image": Nullable(Image()), "age": Value("int64", nullable=True)} | PLAIN
    picture = annotated()["image"]
    rows = [
        {"image": image, "age": age} | plain_row(n)
        for image, age, n in [(None, 3, 0), (picture, None, 1), (picture, 5, 2), (picture, 6, 2)]
    ]
    dataset = build(rows, features).with_format("torch")
    for view in (
        dataset,
        dataset.with_transform(dict),
        dataset.with_pipeline([{"type": "Resize", "size": 32}]),
    ):
        stream = view.as_iterable(shuffle=False, batch_size=2)
        for mixed, whole in view.batches(2), view.loader(2), stock(view, 2), stock(stream, 2):
            assert mixed["age"] == [3, None] and whole["age"].tolist() == [5, 6]
            assert mixed["image"][0] is None and mixed["image"][1].shape == (3, *SIZE)
            assert [each.tolist() for each in mixed["points"]] == [[], [[1, 0]]]
            assert mixed["meta"]["score"] == [None, 1] and mixed["meta"]["rank"].tolist() == [0, 1]
            assert type(whole["image"]) is type(whole["points"]) is type(whole["meta"]["trail"]) is list
            assert whole["meta"]["tags"] == [[{"text": b"\xff", "side": 1}] * 2] * 2
    assert next(iter(stock(dataset.select_columns("age").with_format(None), 2)))["age"] == [3, None]


def test_masks_are_those_of_pycocotools():
    random = np.random.default_rng(0)
    polygons = [[random.uniform(-3, 50, 2 * n).tolist() for n in (3 + at, 5)] for at in range(20)]
    expected = [coco.decode(coco.merge(coco.frPyObjects(each, *SIZE))) for each in polygons]
    noise = [random.random(SIZE) < share for share in (0, 0.02, 0.5, 1)]
    given = [*polygons, *(coco.encode(np.asfortranarray(each, np.uint8)) for each in noise)]
    given.append({"size": SIZE, "counts": [32 * 47 + 30, 2]})
    corner = np.pad([[1], [1]], ((30, 0), (47, 0)))
    objects = {"boxes": [[0, 0, 1, 1]] * 25, "labels": ["cat"] * 25, "masks": given}
    masks = build([annotated() | {"objects": objects}], PAIR)[0]["objects"]["masks"]
    assert np.array_equal(masks, [*expected, *noise, corner])


def one(**changes):
    return {"objects": {"boxes": [[1, 2, 3, 4]], "labels": [1]} | changes}


BAD = {
    "is not a box": one(boxes=[[1, 2, np.nan, 4]]),
    r"\[3.0, 2.0, 1.0, 4.0\] is not a box": one(boxes=[[3, 2, 1, 4]]),
    "lies outside its 48 x 32 picture": one(boxes=[[50, 2, 60, 4]]),
    "'fish' does not name": one(labels=["fish"]),
    "1 boxes and 2 labels": one(labels=[1, 1]),
    "is for 32 x 48 pixels, and its picture has 48 x 32": one(size=(48, 32)),
    "do not add up": one(masks=[{"size": SIZE, "counts": [5, 5]}]),
    "is for 4 x 3 pixels": {"mask": np.zeros((3, 4), int)},
    "has the id 7, and there are 4 classes": {"mask": np.full(SIZE, 7)},
    "it is a JPEG": {"mask": image_file(np.zeros(SIZE, np.uint8), "JPEG")},
    "it is WEBP, whose compression": {"mask": image_file(np.zeros(SIZE, np.uint8), "WEBP")},
    "16-bit colour": {"depth": cv2.imencode(".png", np.full((*SIZE, 3), 1234, np.uint16))[1].tobytes()},
    "its maximum is 4095": {"depth": b"P5 48 32 4095\n" + np.full(SIZE, 1234, ">u2").tobytes()},
    "2 full-size pages": {
        "mask": encoded(BLANK, "TIFF", save_all=True, append_images=[PIL.Image.fromarray(BLANK)])
    },
    "it has colours": {"mask": annotated()["image"]},
    "not all whole numbers": {"depth": np.full(SIZE, 0.5)},
    "has the EXIF orientation 3": {"image": annotated(orientation=3)["image"]},
}


@pytest.mark.parametrize("problem", BAD)
def test_a_bad_annotation_is_refused_by_its_example(problem):
    with pytest.raises(sdcore.BadInput, match=f"example '1': field .*{problem}"):
        build([annotated(), annotated() | BAD[problem]])


def test_lossless_files_give_their_numbers():
    ids, depth = np.arange(32 * 48).reshape(SIZE) % 4, np.arange(32 * 48).reshape(SIZE) + 1234
    rows = [
        {
            "mask": cv2.imencode(of_mask, ids.astype(dtype))[1].tobytes(),
            "depth": cv2.imencode(of_depth, depth.astype(np.uint16))[1].tobytes(),
        }
        for of_mask, dtype, of_depth in [
            (".webp", "u1", ".png"),
            (".pgm", "u1", ".pgm"),
            *((".tiff", dtype, ".tiff") for dtype in ("u2", "i2", "i4")),
        ]
    ]
    for row in build([annotated() | row for row in rows]):
        assert np.array_equal(row["mask"], ids) and np.array_equal(row["depth"], depth)
    with pytest.raises(sdcore.RecipeError, match="255 is one of this Mask's classes"):
        Mask(range(300))


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF"])
def test_annotations_turn_upright_with_their_picture(format):
    turned = [annotated(3, format, orientation) for orientation in range(1, 9)]
    rows = [{n: v if n == "image" else sdcore.Drawn(v, "stored") for n, v in row.items()} for row in turned]
    upright = list(build(rows).with_format("numpy"))
    assert len({row["mask"].tobytes() for row in upright}) == 8
    # As a tool draws them that shows the picture upright. For a quarter turn, the size alone tells.
    redrawn = [
        {n: given[n] if n == "image" else sdcore.Drawn(v, "upright") for n, v in row.items()}
        for given, row in zip(turned, upright, strict=True)
    ]
    bare = [*turned[4:], upright[5] | {"image": turned[5]["image"]}]
    # A tool may copy the picture's tag into the files that it writes.
    ids, depths = upright[0]["mask"], upright[0]["depth"]
    for turn, row in enumerate(rows, 1):
        tagged = sdcore.Drawn(image_file(ids, "PNG", turn), "stored")
        bare.append(row | {"mask": tagged, "depth": image_file(depths, "TIFF", turn)})
    small = build([*rows, *redrawn, *bare], resize=16).with_format("numpy")
    for row in [*upright, *small]:
        assert_aligned(row)
    assert {row["mask"].shape for row in small} == {(16, 24), (24, 16)}


def test_a_mask_follows_a_16_bit_picture():
    features = {"image": Image(mode="I;16"), "mask": Mask()}
    row = annotated()
    dataset = build([row | {"image": row["depth"]}], features, resize=20)
    for view in (
        dataset,
        dataset.with_pipeline([{"type": "RandomResizedCrop", "size": 27, "scale": (0.5, 0.9)}]),
    ):
        assert view[0]["mask"].any()
        assert np.array_equal(view[0]["image"], view[0]["mask"].astype(int) * 1000 + 1234)


def test_inspect_counts_objects_and_draws_them(sd, tmp_path):
    import PIL.Image

    grey = {"image": np.full((*SIZE, 3), 100, np.uint8)}
    overhanging = annotated(0) | one(boxes=[[24, -5, 60, 16]], labels=["bird"])
    events = []
    features = FEATURES | PLAIN | {"objects": Objects(NAMES, {"area": "float32"})}
    rows = [row | grey | plain_row(1) for row in (annotated(2), overhanging)]
    assert build(rows, features, report=events.append)[1]["objects"]["boxes"].tolist() == [[24, 0, 48, 16]]
    assert "train: clipped 1 box that overhangs the picture" in [getattr(e, "text", "") for e in events]
    details = sdcore.inspect("things").caches[0].details
    assert details.class_counts == {"objects": {"ground": 0, "cat": 1, "dog": 1, "bird": 1}}
    assert details.totals == {"objects": {"objects": 3, "clipped_boxes": 1}}
    shown = sd("inspect", "things", "--preview", tmp_path / "sheet.png").stdout
    assert "Struct(rank: Value(dtype=int8)" in shown and "clipped boxes" in shown

    sheet = np.array(PIL.Image.open(tmp_path / "sheet.png")).astype(int)
    first, second = (sheet[42:232, left : left + 285] for left in (12, 309))

    def is_coloured(tile, x, y):
        return np.ptp(tile[min(round(y * 190 / 32), 189), round(x * 190 / 32)]) > 50

    assert is_coloured(first, 8, 9) and is_coloured(first, 28, 25) and not is_coloured(first, 8, 25)
    assert is_coloured(second, 24, 10) and not is_coloured(second, 30, 10)
