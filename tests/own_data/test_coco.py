import io
import json

import numpy as np
import pytest
from pycocotools import mask as coco_masks
from pycocotools.coco import COCO

import sdcore
from sdcore.recipes.own.annotated import json_items
from support.layouts import HEIGHT, WIDTH, bad_inputs, built, coco, ids, packed, packings, photo
from support.own_data import rows

CAT = {"category_id": 3, "bbox": [2, 4, 10, 6]}
DOG = {"category_id": 18, "bbox": [1.5, 0, 3, 5]}


@packings
def test_the_official_layout_gives_objects_captions_and_splits(tmp_path, packing):
    files = {
        "train2017/1.jpg": photo(10),
        "train2017/2.jpg": photo(20),
        "val2017/1.jpg": photo(30),
        "test2017/9.jpg": photo(),
        "annotations/instances_train2017.json": coco(["1.jpg", "2.jpg"], [CAT, DOG | {"iscrowd": "1"}]),
        "annotations/instances_val2017.json": coco(["1.jpg"], [DOG]),
        "annotations/person_keypoints_val2017.json": coco(["1.jpg"], [CAT]),
        "annotations/captions_train2017.json": coco(
            ["1.jpg", "2.jpg"], [{"caption": "a"}, {"caption": "é"}], ()
        ),
    }
    splits, said = built(packed(tmp_path, files, packing))
    first, second = splits["train"]
    assert splits["train"].features["objects"].names == ["cat", "dog"]
    assert {key: values.tolist() for key, values in first["objects"].items()} == {
        "boxes": [[2, 4, 12, 10], [1.5, 0, 4.5, 5]],
        "labels": [0, 1],
        "category_id": [3, 18],
        "iscrowd": [0, 1],
    }
    assert (list(first["captions"]), second["objects"]["boxes"].shape) == (["a", "é"], (0, 4))
    assert rows(splits["validation"], "file_name", "image_id") == [("val2017/1.jpg", 1)]
    assert "read as coco" in said and "person_keypoints_val2017.json" in said and "test2017/9.jpg" in said


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_masks_are_those_of_pycocotools(tmp_path):
    compressed = coco_masks.encode(np.asfortranarray(ids(1)))
    shapes = [
        [[1.2, 1.7, 30.4, 3.1, 12.6, 18.9], [33, 2, 39, 2, 39.5, 9, 33, 7]],
        {"size": [HEIGHT, WIDTH], "counts": [45, 7, 13, 9, 726]},
        {"size": [HEIGHT, WIDTH], "counts": compressed["counts"].decode()},
    ]
    files = {"a.jpg": photo(), "all.json": coco(["a.jpg"], [CAT | {"segmentation": each} for each in shapes])}
    source = packed(tmp_path, files)
    theirs = COCO(source / "all.json")
    expected = [theirs.annToMask(each) for each in theirs.loadAnns([1, 2, 3])]
    assert all(mask.any() for mask in expected)
    np.testing.assert_array_equal(built(source)[0]["train"][0]["objects"]["masks"], expected)


@pytest.mark.parametrize(
    ("train", "val", "pictures", "given"),
    [
        ("train/_annotations.coco.json", "valid/_annotations.coco.json", ("train", "valid"), "{}"),
        ("annotations/instances_Train.json", "annotations/Val.json", ("images/Train", "images/Val"), "{}"),
        ("train/labels.json", "validation/labels.json", ("train/data", "validation/data"), "{}"),
        ("train.json", "val.json", ("images/train", "images/val"), "C:\\Users\\me\\{}"),
    ],
    ids=["roboflow", "cvat", "fiftyone", "windows"],
)  # fmt: skip
def test_each_file_finds_its_own_pictures_among_namesakes(tmp_path, train, val, pictures, given):
    names = [given.format("1.jpg"), given.format("2.jpg")]
    files = {
        f"{pictures[0]}/1.jpg": photo(),
        f"{pictures[0]}/2.jpg": photo(),
        f"{pictures[1]}/1.jpg": photo(),
    }
    splits, _ = built(
        packed(tmp_path, files | {train: coco(names, [CAT]), val: coco(names, [DOG])}), on_error="skip"
    )
    assert rows(splits["validation"], "file_name") == [(f"{pictures[1]}/1.jpg",)]
    assert [len(splits["train"]), splits["validation"][0]["objects"]["labels"].tolist()] == [2, [1]]


def test_a_split_whose_pictures_are_missing_does_not_take_those_of_another(tmp_path):
    files = {"train/1.jpg": photo(), "train.json": coco(["1.jpg"], [CAT]), "val.json": coco(["1.jpg"], [DOG])}
    assert bad_inputs(packed(tmp_path, files)) == ["val.json line 1, image 1: the picture '1.jpg' is missing"]


def test_files_that_number_their_categories_differently_are_joined_by_name(tmp_path):
    files = {
        "train/a.jpg": photo(),
        "test/b.jpg": photo(),
        "train/x.json": coco(["a.jpg"], [CAT]),
        "test/x.json": coco(["b.jpg"], [DOG], [(3, "dog"), (18, "cat")]),
    }
    splits, _ = built(packed(tmp_path, files))
    assert [split[0]["objects"]["labels"].tolist() for split in splits.values()] == [[0], [0]]


@pytest.mark.parametrize(
    ("annotation", "cause"),
    [
        (CAT | {"bbox": [float("nan")] * 4}, "annotation 2.*is not a box"),
        (CAT | {"bbox": [5, 5, -2, 2]}, "annotation 2.*is not a box"),
        (CAT | {"bbox": [50, 5, 2, 2]}, "annotation 2.*outside its picture"),
        (CAT | {"bbox": [1, 2, 3]}, "annotation 2.*not four numbers"),
        (CAT | {"category_id": 4}, "annotation 2.*category_id 4 is not among"),
        (CAT | {"image_id": 7}, "image_id 7.*no entry of images"),
    ],
)
def test_a_bad_annotation_fails_by_line_or_is_recorded(tmp_path, annotation, cause):
    text = coco(["a.jpg", "b.jpg"], [DOG | {"image_id": 2}, annotation], indent=1)
    line = text[: text.rindex('"id": 2')].count("\n")
    source = packed(tmp_path, {"a.jpg": photo(), "b.jpg": photo(), "all.json": text})
    with pytest.raises(sdcore.BadInput, match=f"all.json line {line}, {cause}"):
        built(source)
    splits, _ = built(source, on_error="skip")
    assert rows(splits["train"], "file_name") == [("a.jpg",)] * ("image_id" in cause) + [("b.jpg",)]


def test_an_overhanging_box_is_clipped_and_counted_and_an_edit_rebuilds(tmp_path):
    source = packed(tmp_path, {"a.jpg": photo(), "all.json": "\ufeff" + coco(["a.jpg"], [CAT])})
    assert "clipped" not in built(source)[1]
    assert sdcore.prepare(source, name="data").splits[0].status == "up to date"
    (source / "all.json").write_text(coco(["a.jpg"], [CAT | {"bbox": [30, -2, 20, 10]}]))
    splits, said = built(source)
    assert splits["train"][0]["objects"]["boxes"].tolist() == [[30, 0, 40, 8]] and "clipped 1 box" in said


def test_of_two_files_for_the_same_pictures_the_path_chooses(tmp_path):
    files = {f"annotations/{n}.json": coco(["a.jpg"], [each]) for n, each in [("old", CAT), ("new", DOG)]}
    source = packed(tmp_path, files | {"images/a.jpg": photo()})
    with pytest.raises(sdcore.SourceError, match="both have objects"):
        built(source)
    assert built(source / "annotations/new.json")[0]["train"][0]["objects"]["labels"].tolist() == [1]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "line 1 is not JSON"),
        (coco(["b.jpg"], [{"segments_info": []}]), "holds panoptic annotations"),
        (coco(["b.jpg"], [CAT | {"bbox": [0.1, 0.2, 0.5, 0.5]}]), "is over 1"),
    ],
    ids=["empty", "panoptic", "fractions"],
)
def test_a_file_that_cannot_be_read_is_not_passed_over(tmp_path, text, cause):
    files = {"a.jpg": photo(), "b.jpg": photo(), "instances_train.json": coco(["a.jpg"], [CAT])}
    with pytest.raises(sdcore.SourceError, match=f"instances_val.json {cause}"):
        built(packed(tmp_path, files | {"instances_val.json": text}))


def test_the_file_that_splits_were_cut_from_does_not_leak_into_train(tmp_path):
    files = {"a.jpg": photo(), "b.jpg": photo(), "all.json": coco(["a.jpg", "b.jpg"], [CAT])}
    files |= {"train.json": coco(["a.jpg"], [CAT]), "val.json": coco(["b.jpg"], [])}
    splits, said = built(packed(tmp_path, files))
    assert [rows(split, "file_name") for split in splits.values()] == [[("a.jpg",)], [("b.jpg",)]]
    assert "in no split, of all.json" in said and "no picture of validation has objects" in said


def test_a_turned_photo_needs_a_word_on_how_it_was_annotated(tmp_path):
    source = packed(tmp_path, {"a.jpg": photo(orientation=3), "all.json": coco(["a.jpg"], [CAT])})
    with pytest.raises(sdcore.BadInput, match="--drawn-on"):
        built(source)
    for way, box in {"upright": [2, 4, 12, 10], "stored": [28, 10, 38, 16]}.items():
        assert built(source, drawn_on=way)[0]["train"][0]["objects"]["boxes"].tolist() == [box]


@pytest.mark.parametrize("chunk", [1, 7, 100])
def test_json_reads_the_same_wherever_a_chunk_ends(monkeypatch, chunk):
    monkeypatch.setattr(json_items, "_CHUNK", chunk)
    items = [1.25e-7, "long " * 50 + '"\\', {"a": [[1, 2]] * 30, "b": None}, [], 12345678901234567890] * 5
    text = json.dumps({"n": 1.5, "none": [], "items": items, "last": {"x": [1]}}, indent=1)
    assert [item for _, _, item in json_items.json_items(io.StringIO(text), "f")] == items
    for broken in (text[:-1], text[:900], text + "{}", text.replace("null", "nil")):
        with pytest.raises(json.JSONDecodeError) as theirs:
            json.loads(broken)
        with pytest.raises(sdcore.SourceError, match=f"f line {theirs.value.lineno} is not JSON"):
            list(json_items.json_items(io.StringIO(broken), "f"))


def test_a_chosen_file_finds_images_beside_its_folder(tmp_path):
    text = coco(["a.jpg"], [{"category_id": 3, "bbox": [1, 1, 2, 2]}])
    source = packed(tmp_path, {"images/a.jpg": photo(), "truth/x.json": text, "guesses/x.json": text})
    assert built(source / "truth/x.json")[0]["train"][0]["file_name"] == "images/a.jpg"
