import numpy as np
import pytest

import sdcore
from support.annotated import image_file
from support.layouts import bad_inputs, built, ids, mask_file, packed, packings, photo, voc
from support.own_data import rows

HEAD = "<part><name>head</name><bndbox><xmin>2</xmin></bndbox></part><difficult>1</difficult></object>"
DEVKIT = {
    f"VOCdevkit/VOC2012/{name}": data
    for name, data in {
        **{f"JPEGImages/{stem}.jpg": photo() for stem in "abc"},
        "Annotations/a.xml": voc(("dog", 1, 1, 10, 5)).replace("</object>", HEAD),
        "Annotations/b.xml": voc().replace("<size>", "<database>The VOC2007 Database</database><size>"),
        "Annotations/c.xml": voc(("cat", 3, 4, 40, 20)),
        "SegmentationClass/a.png": mask_file(12),
        "SegmentationClass/c.png": mask_file(255),
        "SegmentationObject/a.png": mask_file(1),
        "ImageSets/Main/train.txt": "a\r\nb\r\n",
        "ImageSets/Main/val.txt": "c\n",
        "ImageSets/Main/trainval.txt": "a\nb\nc\n",
        "ImageSets/Main/dog_train.txt": "a  1\nb -1\n",
        "ImageSets/Segmentation/train.txt": "c\n",
        "ImageSets/Segmentation/val.txt": "a\n",
    }.items()
}


@packings
def test_the_devkit_gives_boxes_from_0_and_masks(tmp_path, packing):
    splits, said = built(packed(tmp_path, DEVKIT, packing))
    (a, b), (c,) = splits["train"], splits["validation"]
    assert {k: v.tolist() for k, v in a["objects"].items()} == {
        "boxes": [[0, 0, 10, 5]],
        "labels": [11],
        "difficult": [1],
    }
    assert c["objects"]["boxes"].tolist() == [[2, 3, 40, 20]] and len(b["objects"]["boxes"]) == 0
    np.testing.assert_array_equal([a["mask"], c["mask"]], [ids(12), ids(255)])
    assert b["mask"] is None and "read as voc" in said and "clipped" not in said


def test_read_as_masks_takes_the_segmentation_task(tmp_path):
    splits, _ = built(packed(tmp_path, DEVKIT), read_as="masks")
    np.testing.assert_array_equal([split[0]["mask"] for split in splits.values()], [ids(255), ids(12)])
    assert [len(split) for split in splits.values()] == [1, 1]
    assert splits["train"].features["mask"].names[12] == "dog"


def test_a_list_of_classes_without_the_background_names_the_masks_from_1(tmp_path):
    files = {"JPEGImages/a.jpg": photo(), "Annotations/a.xml": voc(("cat", 1, 1, 10, 5))}
    files |= {"SegmentationClass/a.png": mask_file(1), "classes.txt": "cat\ndog"}
    features = built(packed(tmp_path, files))[0]["train"].features
    assert (features["objects"].names, features["mask"].names) == (
        ["cat", "dog"],
        ["background", "cat", "dog"],
    )


def test_pictures_of_face_masks_are_no_masks(tmp_path):
    names = ["face/1.jpg", "mask/1.jpg", "mask_2.png"]
    files = {name: photo() for name in names} | {f"{n[:-3]}xml": voc((n, 1, 1, 5, 5)) for n in names}
    train = built(packed(tmp_path, files))[0]["train"]
    classes = train.features["objects"].names
    assert {row["file_name"]: classes[row["objects"]["labels"][0]] for row in train} == {n: n for n in names}


def test_xml_beside_the_pictures(tmp_path):
    files = {
        "train/1.jpg": photo(),
        "train/1.xml": voc(("zebra", 1, 1, 9.5, 9), size=(0, 0)),
        "test/1.jpg": photo(),
        "test/1.xml": ('<?xml version="1.0" encoding="latin-1"?>' + voc(("émeu", 1, 1, 2, 2))).encode(
            "latin-1"
        ),
    }
    splits, _ = built(packed(tmp_path, files))
    assert splits["test"].features["objects"].names == ["zebra", "émeu"]
    assert [split[0]["objects"]["boxes"].tolist() for split in splits.values()] == [
        [[0, 0, 9.5, 9]],
        [[0, 0, 2, 2]],
    ]


def test_the_colours_of_a_cvat_export_become_ids(tmp_path):
    colours = np.array([[0, 0, 0], [9, 9, 9], [250, 50, 83]], np.uint8)
    files = {
        "labelmap.txt": "# label:color_rgb:parts:actions\nbackground:0,0,0::\ncat:9,9,9::\ndog:250,50,83::\n",
        "ImageSets/Segmentation/default.txt": "a\nb",
        "JPEGImages/a.jpg": photo(),
        "JPEGImages/b.jpg": photo(),
        "SegmentationClass/a.png": image_file(colours[ids(2)]),
        "SegmentationClass/b.png": image_file(colours[ids(2)] + 1),
    }
    with pytest.raises(sdcore.BadInput, match=r"b\.png.*#010101"):
        built(packed(tmp_path, files))
    train = built(tmp_path / "source", on_error="skip")[0]["train"]
    np.testing.assert_array_equal(train[0]["mask"], ids(2))
    assert train.features["mask"].names == ["background", "cat", "dog"]


def test_bad_annotations_fail_by_line_or_are_recorded(tmp_path):
    good = ("cat", 1, 1, 5, 5)
    documents = {
        "a": voc(good),
        "b": voc(good, ("cat", "NaN", 1, 5, 5)),
        "c": voc(("cow", 1, 1, 5, 5)),
        "d": voc(good)[:-5],
        "e": voc(("cat", "", 1, 5, 5)),
        "f": voc(good, size=(30, 30)),
    }
    files = {f"Annotations/{stem}.xml": text for stem, text in (documents | {"gone": voc()}).items()}
    files |= {f"JPEGImages/{stem}.jpg": photo() for stem in [*documents, "g"]}
    source = packed(
        tmp_path, files | {"classes.txt": "cat", "ImageSets/Main/trainval.txt": "\n".join("abcdefgh")}
    )
    assert [line.partition(": ")[0] for line in bad_inputs(source)] == [
        "Annotations/gone.xml",
        "ImageSets/Main/trainval.txt line 8",
        "Annotations/b.xml line 4",
        "Annotations/c.xml line 3",
        "Annotations/d.xml line 4",
        "Annotations/e.xml line 3",
        "JPEGImages/g.jpg",
    ]
    assert rows(built(source, on_error="skip")[0]["train"], "file_name") == [("JPEGImages/a.jpg",)]


def test_tables_of_splits_that_are_not_read_get_a_warning(tmp_path):
    files = {
        "a.jpg": photo(),
        "a.xml": voc(("cat", 1, 1, 4, 4)),
        "train_labels.csv": "",
        "test_labels.csv": "",
    }
    (warning,) = sdcore.prepare(packed(tmp_path, files), dry_run=True).warnings
    assert "test_labels.csv, train_labels.csv seem to divide it" in warning


def test_the_list_of_the_class_train_is_no_split(tmp_path):
    files = {f"JPEGImages/{n}.jpg": photo() for n in "ab"} | {f"Annotations/{n}.xml": voc() for n in "ab"}
    files |= {"ImageSets/Main/trainval.txt": "a\nb", "ImageSets/Main/train_train.txt": "a -1"}
    assert [each.num_rows for each in sdcore.prepare(packed(tmp_path, files), dry_run=True).splits] == [2]
