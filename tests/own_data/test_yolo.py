import numpy as np
import pytest
from pycocotools import mask as coco_masks

import sdcore
from support.catalogue import write_archive
from support.layouts import HEIGHT, WIDTH, bad_inputs, built, packed, packings, photo
from support.own_data import rows

ROW = "1 0.5 0.25 0.25 0.5\n"
BOX = [15, 0, 25, 10]


@packings
def test_a_roboflow_export(tmp_path, packing):
    files = {
        "data.yaml": "train: ../train/images\nval: ../valid/images\ntest: ../test/images\n"
        "nc: 2\nnames: [no, 007]",
        "README.roboflow.txt": "Exported",
        "train/images/a.jpg": photo(),
        "train/images/b.jpg": photo(),
        "train/labels/a.txt": "\ufeff" + ROW.replace("\n", "\r\n\r\n") + "0.0\t1 1 0.5 0.5",
        "valid/images/a.jpg": photo(),
        "valid/labels/a.txt": "",
    }
    splits, said = built(packed(tmp_path, files, packing))
    first, second = (row["objects"] for row in splits["train"])
    assert splits["train"].features["objects"].names == ["no", "007"]
    assert {k: v.tolist() for k, v in first.items()} == {"boxes": [BOX, [30, 15, 40, 20]], "labels": [1, 0]}
    assert len(second["boxes"]) == len(splits["validation"][0]["objects"]["boxes"]) == 0
    for line in ("read as yolo", "no label file have no objects: 1", "clipped 1 box", "test: ../test/images"):
        assert line in said


@pytest.mark.parametrize(
    ("files", "train", "val"),
    [
        (
            {"pets.yaml": "path: ../pets\ntrain: images/a\nval: [images/b]\ntest:\nnames:\n 0: cat\n 1: dog"},
            ("images/a/1.jpg", "labels/a/1.txt"),
            ("images/b/1.jpg", "labels/b/1.txt"),
        ),
        (
            {"data.yaml": "train: 'C:\\me\\train\\images'\rval: /content/x/val\rnames: [cat, dog]"},
            ("train/images/1.jpg", "train/labels/1.txt"),
            ("val/images/1.jpg", "val/labels/1.txt"),
        ),
        (
            {"obj.names": "cat\r\ndog\r\n", "train.txt": "data/obj/1.jpg", "valid.txt": "data/obj/2.jpg"},
            ("obj/1.jpg", "obj/1.txt"),
            ("obj/2.jpg", "obj/2.txt"),
        ),
        (
            {"labels/train/classes.txt": "cat\ndog", "labels/val/classes.txt": "cat\ndog\n"},
            ("images/train/1.jpg", "labels/train/1.txt"),
            ("images/val/1.jpg", "labels/val/1.txt"),
        ),
    ],
    ids=["ultralytics", "another machine", "darknet", "labelimg"],
)  # fmt: skip
@pytest.mark.parametrize("packing", ["folder", "tar"])
def test_names_and_splits_of_other_tools(tmp_path, files, train, val, packing):
    files = files | {train[0]: photo(), train[1]: ROW, val[0]: photo(), val[1]: "0" + ROW[1:]}
    splits, _ = built(packed(tmp_path, files, packing))
    found = {
        name: [(r["file_name"], *r["objects"]["labels"]) for r in split] for name, split in splits.items()
    }
    assert found == {"train": [(train[0], 1)], "validation": [(val[0], 0)]}
    assert splits["train"].features["objects"].names == ["cat", "dog"]


def test_archives_named_after_splits_keep_their_labels_apart(tmp_path):
    for name, label in [("train", "0"), ("val", "1")]:
        files = {"images/1.jpg": photo(), "labels/1.txt": label + ROW[1:]}
        write_archive(tmp_path / f"source/{name}.zip", files)
    splits, _ = built(tmp_path / "source")
    assert {name: split[0]["objects"]["labels"].tolist() for name, split in splits.items()} == {
        "train": [0],
        "validation": [1],
    }


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_polygon_gives_a_mask_and_the_box_around_it(tmp_path):
    splits, said = built(packed(tmp_path, {"a.jpg": photo(), "a.txt": "2 .1 .1 .9 .2 .5 .8"}))
    objects = splits["train"][0]["objects"]
    (drawn,) = coco_masks.frPyObjects([[4, 2, 36, 4, 20, 16]], HEIGHT, WIDTH)
    np.testing.assert_array_equal(objects["masks"], [coco_masks.decode(drawn)])
    assert objects["boxes"].tolist() == [[4, 2, 36, 16]] and "3 classes in objects: 0, 1, 2" in said


def test_names_with_gaps_keep_their_numbers(tmp_path):
    files = {"a.jpg": photo(), "a.txt": ROW, "b.jpg": photo(), "b.txt": "2" + ROW[1:]}
    source = packed(tmp_path, files | {"data.yaml": "names: {1: cat, 3: dog}"})
    assert bad_inputs(source) == ["b.txt line 1: the class 2 is unknown: data.yaml has no such number"]
    train = built(source, on_error="skip")[0]["train"]
    assert train.features["objects"].names == ["0", "cat", "2", "dog"] and train[0]["objects"]["labels"] == [
        1
    ]


def test_bad_rows_fail_by_line_or_are_recorded(tmp_path):
    causes = {
        "0 nan nan nan nan": "not numbers from 0 to 1",
        "0 20 10 5 5": "not numbers from 0 to 1",
        "2 .5 .5 .1 .1": "the class 2 is unknown",
        "-1 .5 .5 .1 .1": "the class -1 is unknown",
        "cat .5 .5 .1 .1": "not a class number",
        "0 0,5 0,5 0,1 0,1": "not a class number",
        "0 .5 .5 .1 .1 .97": "5 coordinates",
        "0 .5 .5 -.1 .1": "is not a box",
        "0 1.5 .5 .1 .1": "outside its picture",
    }
    files = {
        "classes.txt": "cat\ndog",
        "images/ok.jpg": photo(),
        "labels/ok.txt": ROW,
        "labels/gone.txt": ROW,
    }
    for number, row in enumerate(causes):
        files |= {f"images/{number}.jpg": photo(), f"labels/{number}.txt": ROW + row}
    source = packed(tmp_path, files)
    orphan, *bad = bad_inputs(source)
    assert orphan == "labels/gone.txt: there is no picture of its name"
    for number, (line, cause) in enumerate(zip(bad, causes.values(), strict=True)):
        assert line.startswith(f"labels/{number}.txt line 2: ") and cause in line
    with pytest.raises(sdcore.BadInput, match=r"labels/gone\.txt"):
        built(source)
    assert rows(built(source, on_error="skip")[0]["train"], "file_name") == [("images/ok.jpg",)]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"data.yaml": "names: [a, b]\nnc: 3"}, "nc: 3, and has 2 names"),
        ({"data.yaml": "names: {a: 0, b: 1}"}, "a name for each number"),
        ({"data.yaml": "names: [a\ntrain: x"}, "not YAML.*line 2"),
        ({"data.yaml": "names: [a, b]\ntrain: elsewhere"}, "leads to a picture"),
        ({"data.yaml": "names: [a, b]".encode("utf-16")}, "not UTF-8"),
        ({"classes.txt": "a\n\nb"}, "empty line"),
        ({"classes.txt": "a\nb", "labels/classes.txt": "b\na"}, "different classes"),
    ],
)
def test_settings_that_leave_doubt_are_refused(tmp_path, files, cause):
    with pytest.raises((sdcore.SourceError, sdcore.BadInput), match=cause):
        built(packed(tmp_path, files | {"images/a.jpg": photo(), "labels/a.txt": ROW}))


def test_keypoints_are_no_polygon_without_a_settings_file(tmp_path):
    files = {"images/a.jpg": photo(), "labels/a.txt": f"{ROW.strip()} 0.4 0.4 2 0 0 0\n"}
    splits, said = built(packed(tmp_path, files))
    objects = splits["train"][0]["objects"]
    assert objects["boxes"].tolist() == [BOX] and "masks" not in objects and "keypoints are not read" in said


@pytest.mark.parametrize(
    ("lines", "may_be_poses"),
    [
        (["0.5 0.25 0.25 0.5 0.4 0.4 0.6 0.1", "0.2 0.7 0.2 0.2 0.15 0.7 0 0"], True),
        (["0.1 0.1 0.3 0.1 0.3 0.4 0.1 0.4", "0.6 0.6 0.9 0.6 0.9 0.9 0.6 0.9"], False),
        (["0.5 0.5 0.6 0.5 0.6 0.6", "0.5 0.5 0.6 0.5 0.6 0.6 0.5 0.6"], False),
    ],
    ids=["poses", "rotated boxes", "polygons in the middle"],
)
def test_poses_without_visibility_are_not_silently_polygons(tmp_path, lines, may_be_poses):
    files = {"images/a.jpg": photo(), "labels/a.txt": "".join(f"0 {line}\n" for line in lines)}
    source = packed(tmp_path, files)
    assert ("kpt_shape: [2, 2]" in built(source)[1]) == may_be_poses
    if may_be_poses:
        (source / "data.yaml").write_text("kpt_shape: [2, 2]")
        splits, said = built(source)
        assert splits["train"][0]["objects"]["boxes"][0].tolist() == BOX and "kpt_shape" not in said
