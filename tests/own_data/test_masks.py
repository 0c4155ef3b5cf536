"""The readers `masks` and `captions`, whose files have the names of their pictures."""

import numpy as np
import pytest

import sdcore
from support.annotated import image_file
from support.layouts import bad_inputs, built, ids, mask_file, packed, packings, photo
from support.own_data import rows


@pytest.mark.parametrize(
    ("picture", "mask"),
    [
        ("{split}/images/{n}.jpg", "{split}/masks/{n}.png"),
        ("images/{split}ing/{n}.jpg", "annotations/{split}ing/{n}.png"),
        ("{split}/{n}.jpg", "{split}_masks/{n}_mask.png"),
        ("{split}/{n}.jpg", "{split}annot/{n}_L.png"),
        ("segmentation/{split}/{n}.jpg", "segmentation/{split}/{n}-seg.png"),
        ("{split}/Imgs/img_{n}.jpg", "{split}/GroundTruth/mask_{n}.png"),
        ("{split}/Original/{n}.jpg", "{split}/Ground Truth/{n}.png"),
        ("{split}/data/{n}.jpg", "{split}/labels/{n}.jpg.png"),
        ("leftImg8bit/{split}/ulm/ulm_{n}_leftImg8bit.png", "gtFine/{split}/ulm/ulm_{n}_gtFine_labelIds.png"),
        ("ISIC_{split}_Input/ISIC_{n}.jpg", "ISIC_{split}_GroundTruth/ISIC_{n}_segmentation.png"),
        ("{split}/PNGImages/{n}.png", "{split}/PedMasks/{n}_mask.png"),
    ],
)
def test_masks_find_their_pictures(tmp_path, picture, mask):
    files = {}
    for split, n, number in [("train", 1, 3), ("train", 2, 4), ("test", 1, 5)]:
        files[picture.format(split=split, n=n)] = photo(number * 10)
        files[mask.format(split=split, n=n)] = mask_file(number)
    splits, said = built(packed(tmp_path, files))
    found = {name: [(r["image"][0, 0, 0], r["mask"][0, 0]) for r in split] for name, split in splits.items()}
    assert found == {"train": [(30, 3), (40, 4)], "test": [(50, 5)]} and "read as masks" in said


@packings
def test_masks_and_depth_are_exact(tmp_path, packing):
    files = {
        "images/a.jpg": photo(),
        "masks/a.png": mask_file(2),
        "depth/a.png": image_file(ids(1).astype(np.uint16) * 1234),
        "classes.txt": "ground\ncat\ndog\n",
    }
    train = built(packed(tmp_path, files, packing))[0]["train"]
    np.testing.assert_array_equal(train[0]["mask"], ids(2))
    assert train[0]["depth"].max() == 1234 and train.features["mask"].names == ["ground", "cat", "dog"]


def test_folders_around_the_pictures_are_classes_unless_each_split_has_its_own(tmp_path):
    def columns(name, *folders):
        files = {f"{folder}/{n}.jpg": photo() for folder in folders for n in "12"}
        files |= {f"{folder}/{n}_mask.png": mask_file(1) for folder in folders for n in "12"}
        return built(packed(tmp_path / name, files), force=True)[0]["train"]

    assert rows(columns("a", "benign", "malignant"), "label") == [(0,), (0,), (1,), (1,)]
    assert "label" not in columns("b", "train/ulm", "train/jena", "val/lindau").features


def test_a_roboflow_export_names_its_ids(tmp_path):
    files = {"train/a.jpg": photo(), "train/a_mask.png": image_file(ids(1))}
    source = packed(tmp_path, files | {"train/_classes.csv": "Pixel Value, Class\n0, background\n1, wall"})
    assert built(source)[0]["train"].features["mask"].names == ["background", "wall"]
    assert sdcore.prepare(source, dry_run=True).classes == {"mask": ["background", "wall"]}


def test_lists_give_the_splits_where_folders_do_not(tmp_path):
    files = {f"images/{s}.jpg": photo() for s in "ab"} | {f"masks/{s}.png": mask_file(1) for s in "ab"}
    files |= {"splits/train.txt": "b", "splits/val.txt": "/home/me/images/a.jpg /home/me/masks/a.png"}
    splits, _ = built(packed(tmp_path, files))
    assert [rows(split, "file_name") for split in splits.values()] == [
        [("images/b.jpg",)],
        [("images/a.jpg",)],
    ]


def test_white_is_a_class_in_a_black_and_white_mask(tmp_path):
    source = packed(tmp_path, {"images/a.jpg": photo(), "masks/a.png": image_file(ids(255))})
    train = built(source)[0]["train"]
    assert train.features["mask"].ignore is None and train[0]["mask"].max() == 255
    (source / "masks/a.png").write_bytes(mask_file(7))
    assert built(source)[0]["train"][0]["mask"].max() == 7


def test_white_is_not_ignored_among_greys(tmp_path):
    def prepared(*values):
        mask = ids(0)
        mask[0, : len(values)] = values
        splits, said = built(packed(tmp_path, {"images/a.jpg": photo(), "masks/a.png": image_file(mask)}))
        np.testing.assert_array_equal(splits["train"][0]["mask"], mask)
        return splits["train"].features["mask"].ignore, "blurred edges" in said

    assert prepared(128, 255) == (None, False)
    assert prepared(9, 130, 247, 255) == (None, True)
    assert prepared(1, 181, 255) == (255, False)


def test_jpeg_masks_are_taken_only_in_black_and_white(tmp_path):
    files = {f"images/{stem}.jpg": photo() for stem in "abc"}
    masks = {"a": ids(255), "b": ids(1), "c": np.maximum(ids(255), np.eye(20, 40, 25).cumsum(0) * 128)}
    files |= {f"masks/{stem}.jpg": image_file(mask.astype(np.uint8), "JPEG") for stem, mask in masks.items()}
    splits, said = built(packed(tmp_path, files), on_error="skip")
    assert rows(splits["train"], "file_name") == [("images/a.jpg",)] and "rounded to black and white" in said
    np.testing.assert_array_equal(splits["train"][0]["mask"], ids(255))


def test_a_picture_is_not_kept_with_one_of_its_two_masks(tmp_path):
    files = {"a.jpg": photo(), "a_mask.png": mask_file(1), "a_mask_1.png": mask_file(1)}
    assert bad_inputs(packed(tmp_path, files)) == ["a.jpg: both a_mask.png and a_mask_1.png may be its mask"]


@pytest.mark.parametrize(
    "files",
    [
        {"image_2/1.jpg": photo(), "label_2/1.txt": "Car 0.00 0 -1.58 587.01 173.33 614.12 200.12"},
        {"1.jpg": photo(), "1.txt": "377,117,463,117,465,130,378,130,Theatre"},
        {"1.jpg": photo(), "1.txt": "Human face 1.5 1 30 40\r\n"},
        {"images/1.jpg": photo(), "Annotation/1.txt": "# Compatible with PASCAL"},
        {"input/1.jpg": photo(), "target/1.jpg": photo(), "input/1.txt": "a", "target/1.txt": "b"},
    ],
)
def test_what_is_not_taken_for_captions_unasked(tmp_path, files):
    source = packed(tmp_path, files)
    with pytest.raises(sdcore.SourceError, match=r"--read-as (yolo or )?captions"):
        sdcore.prepare(source, dry_run=True)
    assert sdcore.prepare(source, dry_run=True, read_as="captions").columns[1]["name"] == "caption"


def test_bad_masks_fail_by_name_or_are_recorded(tmp_path):
    files = {f"train/images/{stem}.jpg": photo() for stem in "abc"} | {"test/images/z.jpg": photo()}
    files |= {"train/masks/a.png": mask_file(1), "train/masks/b.png": image_file(ids(1)[:9])}
    source = packed(tmp_path, files | {"train/masks/z.png": mask_file(1)})
    assert bad_inputs(source) == [
        "train/masks/z.png: there is no picture of its name",
        "train/images/c.jpg: it has no mask",
    ]
    splits, said = built(source, on_error="skip")
    assert rows(splits["train"], "file_name") == [("train/images/a.jpg",)] and "test/images/z.jpg" in said
    (source / "train/masks/z.png").rename(source / "train/masks/c.png")
    with pytest.raises(sdcore.BadInput, match=r"masks/b\.png.*40 x 9 pixels"):
        built(source)


@pytest.mark.parametrize("packing", ["folder", "zip"])
def test_captions_beside_class_folders(tmp_path, packing):
    files = {f"{name}.jpg": photo() for name in ("cat/1", "cat/2", "dog/1")} | {"README.txt": "pets"}
    files |= {"cat/1.txt": "\ufeff2 cats\r\nasleep\r\n", "dog/1.txt": "un café"}
    splits, said = built(packed(tmp_path, files, packing))
    assert rows(splits["train"], "caption", "label") == [("2 cats\nasleep", 0), (None, 0), ("un café", 1)]
    assert "read as captions" in said and "no caption get None: 1" in said and "ignored 1 other file" in said


def test_a_bad_caption_is_named_and_an_edit_rebuilds(tmp_path):
    files = {"1.jpg": photo(), "1.txt": "one", "2.jpg": photo(), "2.txt": b"caf\xe9", "3.txt": "gone"}
    source = packed(tmp_path, files)
    with pytest.raises(sdcore.BadInput, match=r"3\.txt.*no picture"):
        built(source)
    (source / "3.txt").unlink()
    with pytest.raises(sdcore.BadInput, match=r"2\.txt line 1.*not UTF-8"):
        built(source)
    for text in ("two", "deux"):
        (source / "2.txt").write_text(text)
        assert rows(built(source)[0]["train"], "caption") == [("one",), (text,)]


@pytest.mark.parametrize("on_error", ["fail", "skip"])
def test_masks_that_would_be_skipped_as_pictures_are_refused(tmp_path, on_error):
    # As in DRIVE, where `mask` holds the field of view and `1st_manual` the vessels.
    files = {"training/images/21_training.jpg": photo(), "training/mask/21_training_mask.png": mask_file(1)}
    files["training/1st_manual/21_manual1.gif"] = image_file(ids(255), "GIF")
    with pytest.raises(sdcore.SourceError, match="training/1st_manual seems to hold masks too"):
        built(packed(tmp_path, files), on_error=on_error)


def test_a_folder_of_photos_without_masks_can_be_skipped(tmp_path):
    grey = np.arange(800, dtype=np.uint8).reshape(20, 40)
    files = {"train/images/1.jpg": photo(), "train/masks/1.png": mask_file(1)}
    splits, _ = built(packed(tmp_path, files | {"train/more/2.png": image_file(grey)}), on_error="skip")
    assert rows(splits["train"], "file_name") == [("train/images/1.jpg",)]
