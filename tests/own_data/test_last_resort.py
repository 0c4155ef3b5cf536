"""Class folders are read rightly or refused, and `--dry-run` tells which."""

import json

import pytest

import sdcore
from support.catalogue import write_archive
from support.layouts import built, coco, mask_file, packed, photo
from support.own_data import rows
from support.steps import encoded, photo as scene

PHOTO = photo()


def source_of(tmp_path, folders, others=None):
    return packed(tmp_path, {f"{folder}/pic_1.jpg": PHOTO for folder in folders.split()} | (others or {}))


def reading(source, **options):
    plan = sdcore.prepare(source, dry_run=True, **options)
    splits = " ".join(f"{each.split}:{each.num_rows}" for each in plan.splits)
    return splits, " ".join(plan.classes.get("label", ()))


@pytest.mark.parametrize(
    ("folders", "splits", "classes"),
    [
        ("train/train/cat train/train/dog test/test/cat", "train:2 test:1", "cat dog"),
        ("train/train/cat train/train/dog test/test", "train:2 test:1", "cat dog"),
        ("seg_train/seg_train/cat seg_test/seg_test/dog seg_pred/seg_pred", "train:1 test:1", "cat dog"),
        ("Training/bus Training/train Testing/bus", "train:2 test:1", "bus train"),
        ("train/cat dev/dog testing/cat", "train:1 validation:1 test:1", "cat dog"),
        ("asl_train/a asl_train/b asl_test/a", "train:2 test:1", "a b"),
        ("training_data/TrainSet/a training_data/valset/b", "train:1 validation:1", "a b"),
        ("train2017 val2017", "train:1 validation:1", ""),
        ("cat/train cat/test dog/train", "train:2 test:1", "cat dog"),
        ("train/images test/images", "train:1 test:1", ""),
        ("mask no_mask", "train:2", "mask no_mask"),
        ("with_mask without_mask", "train:2", "with_mask without_mask"),
        ("train bus", "train:2", "bus train"),
        ("train/train train/bus test/train test/bus", "train:2 test:2", "bus train"),
        ("bullet_train test_tube", "train:2", "bullet_train test_tube"),
        ("training/old match/old", "train:2", "match training"),
        ("photo sketch", "train:2", "photo sketch"),
        ("face face_mask", "train:2", "face face_mask"),
        ("mask photo", "train:2", "mask photo"),
        ("masks no_masks", "train:2", "masks no_masks"),
        ("target non_target", "train:2", "non_target target"),
        ("caption image table", "train:3", "caption image table"),
        ("trainval/cat trainval/dog test/cat", "train:2 test:1", "cat dog"),
        ("train/cat train/dog test/images", "train:2 test:1", "cat dog"),
        ("val2017", "validation:1", ""),
        ("label bottle cap", "train:3", "bottle cap label"),
    ],
)
def test_what_needs_no_flag(tmp_path, folders, splits, classes):
    others = {"README.txt": "pic_1.jpg is best", "md5sums.txt": "00 pic_1.jpg", "log.csv": "epoch\n1\n2"}
    assert reading(source_of(tmp_path, folders, others if " " in classes else {})) == (splits, classes)


@pytest.mark.parametrize(
    ("folders", "others", "sign"),
    [
        ("trainA trainB testA", {}, "look like splits"),
        ("train/cat val/cat dev/cat", {}, "dev, val would all be validation"),
        ("a/images b/images", {"a/masks/x.png": PHOTO}, "parts of one example"),
        ("image", {"mask/x.png": PHOTO}, "parts of one example"),
        ("xray", {"lungs/pic_1.png": mask_file(1)}, "parts of one example"),
        ("cat", {"cat/pic_1.png": mask_file(1)}, "parts of one example"),
        ("cat", {"cat/0_input.jpg": PHOTO, "cat/0_target.jpg": PHOTO}, "parts of one example"),
        ("cats_train dogs_train cats_test dogs_test", {}, "would all be"),
        ("training testing unlabelled", {}, "look like splits"),
        ("input target", {}, "parts of one example"),
        ("train/LR train/HR", {}, "parts of one example"),
        ("images", {"masks/other.png": PHOTO}, "parts of one example"),
        ("train_images", {"train_masks/x.png": PHOTO}, "parts of one example"),
        ("cat dog", {"cat/pic_1.json": "{}", "dog/pic_1.json": "{}"}, "names of its media"),
        ("images", {"labels/pic_1.txt": "Car 0 0 -1.5 599 156"}, "names of its media"),
        ("images", {"boxes.json": '{"pic_1.jpg": [1, 2, 3, 4]}'}, "names its media"),
        ("images", {"list.txt": "images/pic_1.jpg 3"}, "names its media"),
        ("images", {"imagelabels.mat": b"\0"}, "seems to hold the labels"),
        ("cat dog", {"meta/test.txt": "cat/pic_1"}, "names its media"),
    ],
)
def test_what_stops_and_names_the_flag(tmp_path, folders, others, sign):
    source = source_of(tmp_path, folders, others)
    with pytest.raises(sdcore.SourceError, match=f"(?s){sign}.*--read-as classes"):
        reading(source)
    assert reading(source, read_as="classes")[1]


def test_read_as_classes_takes_the_folders_literally(tmp_path):
    source = source_of(tmp_path, "train/train/cat train/train/dog test/test/cat")
    assert rows(built(source)[0]["train"], "label") == [(0,), (1,)]
    assert built(source, read_as="classes")[0]["train"].features["label"].names == ["test", "train"]


def test_archives_named_after_splits_give_them(tmp_path):
    write_archive(tmp_path / "source/train.zip", {"cat/1.jpg": PHOTO, "dog/1.jpg": PHOTO})
    write_archive(tmp_path / "source/val.zip", {"dog/1.jpg": PHOTO})
    splits, _ = built(tmp_path / "source")
    assert {name: rows(split, "label") for name, split in splits.items()} == {
        "train": [(0,), (1,)],
        "validation": [(1,)],
    }
    assert reading(tmp_path / "source", read_as="classes") == ("train:3", "cat dog")


def test_a_few_files_with_the_names_of_pictures_are_named(tmp_path):
    plan = sdcore.prepare(source_of(tmp_path, "a b c", {"a/pic_1.json": "{}"}), dry_run=True)
    assert plan.reader == "classes" and any("a/pic_1.json" in line for line in plan.notes)


@pytest.mark.parametrize(
    ("stem", "same_scenes", "warns"),
    [("train_{}", True, True), ("train_{}", False, False), ("2019_x7_y{}", False, True)],
)
def test_classes_that_may_be_views_of_one_scene(tmp_path, stem, same_scenes, warns):
    files = {f"A/{stem.format(n)}.jpg": encoded(scene(n)) for n in range(8)}
    files |= {f"B/{stem.format(n)}.jpg": encoded(scene(n if same_scenes else n + 8) // 2) for n in range(8)}
    source = packed(tmp_path, files)
    said = sdcore.prepare(source, dry_run=True).warnings
    assert [f"A/{stem.format(0)}.jpg and B/" in line for line in said] == [True] * warns
    assert not sdcore.prepare(source, dry_run=True, read_as="classes").warnings


def test_a_sample_submission_leaves_class_folders_as_they_are(tmp_path):
    others = {"sample_submission.csv": "id,label\npic_1,cat\n"}
    source = source_of(tmp_path, "train/train/cat train/train/dog test/test", others)
    assert reading(source) == ("train:2 test:1", "cat dog")


def test_a_limit_names_the_classes_that_it_leaves_out(tmp_path):
    source = source_of(tmp_path, "a b c")
    with pytest.warns(sdcore.DataWarning, match="train has none of 2 of its 3 classes: b, c"):
        sdcore.prepare(source, limit=1, workers=1)
    assert sdcore.prepare(source, limit=3, dry_run=True).warnings == []


def test_a_dry_run_tells_all_and_writes_nothing(tmp_path, sd, root):
    text = coco(["a.jpg", "gone\x1b.jpg"], [{"category_id": 3, "bbox": [1, 1, 2, 2]}])
    source = packed(tmp_path, {"val/a.jpg": PHOTO, "val/b.jpg": PHOTO, "val/x.json": text, "x.md": ""})
    before = sorted(tmp_path.rglob("*"))
    done = sd("prepare", source, "--dry-run")
    for line in ("read as coco", "objects: Objects (cat, dog)", "validation: 1 row; 1 bad", r"gone\x1b.jpg"):
        assert line in done.stdout
    assert "val/b.jpg" in done.stderr and "1 .md" in done.stderr
    (plan,) = json.loads(sd("prepare", source, "--dry-run", "--json").stdout)["results"]
    assert (plan["reader"], plan["classes"]) == ("coco", {"objects": ["cat", "dog"]})
    assert "val/b.jpg" in plan["warnings"][0] and plan["splits"][0]["num_bad"] == 1
    assert sorted(tmp_path.rglob("*")) == before and not root.exists()
