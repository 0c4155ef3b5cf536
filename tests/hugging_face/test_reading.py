"""`sd prepare` on Hugging Face data: files that `datasets` wrote, and their odd and broken relatives."""

import json

import numpy as np
import pyarrow as pa
import pytest

import sdcore
from sdcore import SdError, SourceError, UsageError
from support.annotated import image_file
from support.hugging_face import IMAGE, classes, files, parquet
from support.layouts import built, ids, mask_file, photo
from support.own_data import rows, write_files
from support.sound import heard, wav
from support.video import encode, numbered

PHOTOS = [photo(shade) for shade in (0, 80, 160)]
PETS = classes("dog", "cat", "no")


def pets(*labels, label=PETS):
    return parquet({"image": files(*PHOTOS[: len(labels)]), "label": labels}, image=IMAGE, label=label)


def stored(dataset, column="image"):
    return [row[column] for row in dataset.with_format("raw")]


def sizes(splits):
    return {name: len(split) for name, split in splits.items()}


def objects_in(tmp_path, numbers, **options):
    column = [{"bbox": numbers, "category": [1] * len(numbers)}]
    described = {"_type": "Sequence", "feature": {"category": PETS}}
    data = parquet({"image": files(photo()), "objects": column}, image=IMAGE, objects=described)
    splits, said = built(write_files(tmp_path / "in", {"train.parquet": data}), **options)
    return splits["train"][0]["objects"]["boxes"].tolist(), said


@pytest.mark.parametrize("saved", ["to_parquet", "save_to_disk"])
def test_what_datasets_wrote(datasets, tmp_path, saved):
    d, source = datasets, tmp_path / "in"
    label = d.ClassLabel(names=["dog", "cat", "no"])
    found = {"bbox": d.Sequence(d.Value("float32"), length=4), "category": label, "area": d.Value("int64")}
    columns = {
        "image": (d.Image(), files(*PHOTOS[:2]).to_pylist()),
        "label": (label, [2, -1]),
        "mask": (d.Image(), files(mask_file(7), mask_file(255)).to_pylist()),
        "objects": (
            d.Sequence(found),
            [{"bbox": [[20, 2, 10, 4]], "category": [1], "area": [40]}, {key: [] for key in found}],
        ),
        "tags": (d.Sequence(label), [[0, 1], []]),
        "grid": (d.Array2D((None, 2), "int16"), [[[1, 2]], [[3, 4], [5, 6]]]),
        "text": (d.Value("string"), ["ä\n", None]),
        "about": ({"age": d.Value("int8")}, [{"age": 3}, {"age": 4}]),
    }
    features = d.Features({name: feature for name, (feature, _) in columns.items()})
    data = d.Dataset.from_dict({name: values for name, (_, values) in columns.items()}, features)
    if saved == "save_to_disk":
        d.DatasetDict(train=data, dev=data.select([1])).save_to_disk(
            source, num_shards={"train": 2, "dev": 1}
        )
    else:
        data.to_parquet(source / "data/train-00000-of-00001.parquet")
        data.select([1]).to_parquet(source / "data/dev-00000-of-00001.parquet")

    splits, said = built(source)
    train = splits["train"]
    assert "read as hf" in said and sizes(splits) == {"train": 2, "dev": 1}
    assert stored(train) == PHOTOS[:2] and list(train.features["label"].names) == label.names
    assert rows(train, "label", "text", "about", "file_name") == [
        (2, "ä\n", {"age": 3}, "0.jpg"),
        (-1, None, {"age": 4}, "1.jpg"),
    ]
    first, second = train
    assert first["mask"].tolist() == ids(7).tolist() and second["grid"].tolist() == [[3, 4], [5, 6]]
    assert {key: value.tolist() for key, value in first["objects"].items()} == {
        "boxes": [[20, 2, 30, 6]],
        "labels": [1],
        "area": [40],
    }
    assert list(first["tags"]) == [0, 1] and second["objects"]["boxes"].shape == (0, 4)


def test_recordings_and_videos(tmp_path):
    clip = encode(numbered(3))
    columns = {"audio": [{"bytes": wav(1), "path": None}], "video": [{"bytes": clip, "path": "a.webm"}]}
    data = parquet(columns, audio={"_type": "Audio", "sampling_rate": 8000}, video={"_type": "Video"})
    splits, said = built(write_files(tmp_path / "in", {"a.parquet": data}) / "a.parquet")
    (row,) = splits["train"]
    assert np.array_equal(row["audio"], heard(1)["series"]) and row["sample_rate"] == 16_000
    assert row["video"].bytes == clip and "resamples them to 8000" in said


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (
            ["data/train-00000-of-00002", "data/train-00001-of-00002", "data/x-00000-of-00001"],
            "train train x",
        ),
        (["data/train-00000-of-00001-5e0d1c2a", "data/test-00000-of-00001-77aa"], "train test"),
        (["train/0000", "test/0000", "unsupervised/0000"], "train test unsupervised"),
        (["x/partial-train/0000", "x/partial-test_a/0000", "x/test_b/0000"], "train test_a test_b"),
        (["pets-train", "pets_val"], "train validation"),
        (["pets-train-00000-of-00001", "pets-test"], "train test"),
        (["train-00000-of-00001", "test-a-00000-of-00001", "test-b-00000-of-00001"], "train test-a test-b"),
        (["train/part-00000-of-00001", "dev/part-00000-of-00001"], "train dev"),
        (["a-00000-of-00001", "b\udcff"], "train train"),
    ],
)
def test_splits_by_file_name(tmp_path, names, expected):
    source = write_files(tmp_path / "in", {f"{name}.parquet": pets(n) for n, name in enumerate(names)})
    splits, _ = built(source)
    labels = {row["label"]: name for name, split in splits.items() for row in split}
    assert labels == dict(enumerate(expected.split()))


CARD = """---
license: mit
configs:
- config_name: big
  data_files:
  - split: train
    path: big/a-*
  - split: held_out
    path: [big/b-*]
- config_name: small
  data_files: small/*
dataset_info:
- config_name: big
  features:
  - name: label
    dtype:
      class_label:
        names:
          '0': no
          '1': 007
          '2': café
---
"""


@pytest.mark.parametrize("card", [CARD, "\ufeff" + CARD.replace("\n", "\r\n")], ids=["plain", "windows"])
def test_configs_and_class_names_of_a_readme(tmp_path, card):
    data = {"big/a-0.parquet": pets(0, 1), "big/b-0.parquet": pets(2), "small/0.parquet": pets(1)}
    source = write_files(tmp_path / "in", data | {"README.md": card, "old.parquet": pets(0)})
    with pytest.raises(UsageError, match="has 2 configs"):
        sdcore.prepare(source)
    said = []
    sdcore.prepare(source, config="big", workers=1, report=said.append)
    sdcore.prepare(source, config="small", workers=1)
    big = sdcore.load("in:big")
    assert sizes(big) == {"train": 2, "held_out": 1} and sizes(sdcore.load("in:small")) == {"train": 1}
    assert list(big["train"].features["label"].names) == ["no", "007", "café"]
    assert "are left out: old.parquet" in str(said) and "other class names than the README" in str(said)


@pytest.mark.parametrize(
    "part", ["", "snapshots/c0ffee", "snapshots/c0ffee/data/test-00000-of-00001.parquet"]
)
def test_the_cache_of_the_hub(tmp_path, part):
    top = tmp_path / "datasets--someone--beans-1.5"
    write_files(top, {"blobs/a1": pets(0, 1), "blobs/b2": pets(2), "refs/main": "c0ffee"})
    for commit, split, blob in [("c0ffee", "train", "a1"), ("c0ffee", "test", "b2"), ("0ld", "test", "a1")]:
        link = top / f"snapshots/{commit}/data/{split}-00000-of-00001.parquet"
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(f"../../../blobs/{blob}")
    said = []
    sdcore.prepare(top / part, workers=1, report=said.append)
    assert "ignored" not in str(said)
    expected = {"test": [(2,)]} | ({} if part.endswith(".parquet") else {"train": [(0,), (1,)]})
    assert {name: rows(split, "label") for name, split in sdcore.load("beans-1-5").items()} == expected


def test_a_shard_that_was_not_downloaded(tmp_path):
    source = write_files(tmp_path / "in", {"data/train-00001-of-00002.parquet": pets(1)})
    with pytest.raises(SdError, match=r"train-00000-of-00002.*missing"):
        built(source)
    assert sizes(built(source, on_error="skip")[0]) == {"train": 1}


@pytest.mark.parametrize(
    ("second", "message"),
    [
        (pets(0)[:-9], r"cannot read .*test\.parquet"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "pointer of Git LFS"),
        (pets(0, label=classes("cat", "dog", "no")), "different class names"),
        (parquet({"image": files(photo()), "n": [1]}), "only one of .* has the column 'label'"),
    ],
    ids=["cut", "lfs", "classes", "columns"],
)
def test_files_that_do_not_fit(tmp_path, second, message):
    with pytest.raises(SourceError, match=message):
        built(write_files(tmp_path / "in", {"train.parquet": pets(0), "test.parquet": second}))


def stating(rows):
    return f"---\ndataset_info:\n  splits:\n  - name: train\n    num_examples: {rows}\n---\n"


@pytest.mark.parametrize(
    "names",
    [
        ["00000-of-00001", "00000-of-00002", "00001-of-00002"],
        ["00000-of-00001-5e0d1c2a", "00000-of-00001-77aa90bc"],
    ],
    ids=["counts", "hashes"],
)
def test_an_upload_downloaded_over_an_earlier_one(tmp_path, names):
    source = write_files(tmp_path / "in", {f"data/train-{name}.parquet": pets(0) for name in names})
    with pytest.raises(SourceError, match="are of two uploads"):
        built(source)
    write_files(source, {"README.md": stating(len(names))})
    assert sizes(built(source)[0]) == {"train": len(names)}


@pytest.mark.parametrize(
    ("names", "stated", "expected"),
    [
        (["train"], 50, ["README.md gives train 50 rows, but its files hold 1"]),
        (["partial-train/0000"], 1, ["train is only the start"]),
        (["train/0000", "train/0002"], 2, ["gap among its numbered files, at train/0001.parquet"]),
        (["cats/0", "dogs/0"], 2, ["train joins files of unlike names"]),
        (["train", "test_seen", "test_unseen"], 1, ["test joins files of unlike names"]),
        (["train/2019", "train/2021"], "many", []),
        (["part-0-5e0d1c2a-77aa-c000", "part-1-b3f09e11-0c4d-c000"], 2, []),
    ],
)
def test_splits_that_may_not_be_what_they_seem(tmp_path, names, stated, expected):
    data = {f"{name}.parquet": pets(0) for name in names} | {"README.md": stating(stated)}
    warnings = sdcore.prepare(write_files(tmp_path / "in", data), dry_run=True).warnings
    assert len(warnings) == len(expected) and all(map(str.__contains__, warnings, expected))


@pytest.mark.parametrize("saved", ["to_parquet", "save_to_disk"])
def test_a_split_without_the_answers(datasets, tmp_path, saved):
    objects = [{"bbox": [[20, 10, 5, 5]], "category": [1]}]
    answers = {"label": [2], "mask": files(mask_file(3)), "objects": objects, "text": ["a"]}
    data = parquet({"image": files(photo()), **answers}, image=IMAGE, label=PETS, mask=IMAGE)
    source = write_files(tmp_path / "in", {"train.parquet": data})
    train = datasets.Dataset.from_parquet(str(source / "train.parquet"))
    test = train.remove_columns([*answers])
    if saved == "save_to_disk":
        datasets.DatasetDict(test=test, train=train).save_to_disk(source := tmp_path / "saved")
    else:
        test.to_parquet(source / "test.parquet")
    splits, said = built(source)
    assert rows(splits["test"], *answers) == [(-1, None, None, None)] and "test lacks these columns" in said
    assert rows(splits["train"], "label", "text") == [(2, "a")] and splits["train"][0]["mask"].max() == 3


def test_shards_of_one_split_have_the_same_columns(tmp_path):
    data = {"train-0.parquet": pets(0), "train-1.parquet": parquet({"image": files(photo())})}
    with pytest.raises(SourceError, match=r"only one of .* has the column 'label'"):
        built(write_files(tmp_path / "in", data))


def test_bad_rows_are_named(tmp_path):
    outside = write_files(tmp_path, {"outside.jpg": photo()}) / "outside.jpg"
    paths = [{"bytes": None, "path": path} for path in ("a.jpg", "../outside.jpg", str(outside))]
    images = [*files(photo(), b"junk", photo()).to_pylist(), *paths]
    data = parquet({"image": images, "label": [0, 0, 3, 1, 0, 0]}, 2, image=IMAGE, label=PETS)
    source = write_files(tmp_path / "in", {"train.parquet": data, "a.jpg": PHOTOS[2]})
    with pytest.raises(SdError, match=r"train\.parquet row 1"):
        built(source)
    assert stored(built(source, on_error="skip")[0]["train"]) == [PHOTOS[0], PHOTOS[2]]


def test_the_figure_of_a_readme_is_no_data(tmp_path):
    data = {"train.parquet": parquet({"label": [1]}, label=PETS), "README.md": "![](a.jpg)", "a.jpg": photo()}
    splits, said = built(write_files(tmp_path / "in", data))
    assert list(splits["train"].features["label"].names) == PETS["names"] and "1 .jpg" in said


def test_a_row_without_a_picture(tmp_path):
    data = parquet({"image": files(None, photo()), "n": [1, 2]}, image=IMAGE)
    assert stored(built(write_files(tmp_path / "in", {"a.parquet": data}))[0]["train"]) == [None, photo()]


def test_plain_parquet_with_flags(tmp_path):
    data = parquet({"jpg": PHOTOS, "breed": pa.array(["pug", "collie", "pug"]).dictionary_encode()})
    source = write_files(tmp_path / "in", {"a.parquet": data})
    assert "--media jpg reads them" in built(source)[1]
    train = built(source, media="jpg", label="breed")[0]["train"]
    assert train[0]["jpg"].shape == (20, 40, 3) and rows(train, "breed") == [(1,), (0,), (1,)]


def test_the_form_of_boxes(tmp_path):
    assert objects_in(tmp_path, [[20, 10, 5, 5]])[0] == [[20, 10, 25, 15]]
    assert objects_in(tmp_path, [[20, 10, 38, 19]])[0] == [[20, 10, 38, 19]]
    boxes, said = objects_in(tmp_path, [[2, 2, 10, 10]])
    assert boxes == [[2, 2, 12, 12]] and "would also fit --boxes xyxy" in said
    for unclear in ([[2, 2, 10, 10]] * 100, [[0.5, 0.5, 0.25, 0.5]]):
        with pytest.raises(SourceError, match="nothing tells how the boxes"):
            objects_in(tmp_path, unclear)
    assert objects_in(tmp_path, [[2, 2, 10, 10]], boxes="xyxy")[0] == [[2, 2, 10, 10]]
    assert objects_in(tmp_path, [[0.5, 0.5, 0.25, 0.5]], boxes="cxcywh")[0] == [[15, 5, 25, 15]]


@pytest.mark.parametrize("name", ["label", "annotation", "segmentation_mask"])
def test_masks_keep_their_ids(tmp_path, name):
    data = parquet({"pixel_values": files(photo()), name: files(mask_file(3))})
    result = sdcore.prepare(write_files(tmp_path / "in", {"a.parquet": data}), resize=10, workers=1)
    train = sdcore.load(result.address, split="train")
    assert train[0][name].shape == (10, 20) and set(train[0][name].flat) == {0, 3}


def test_masks_that_stay_pictures_are_named(tmp_path):
    colours = image_file(np.full((20, 40, 3), (1, 2, 3), np.uint8))
    data = parquet({"image": files(photo()), "mask": files(colours), "target": files(mask_file(3))})
    _, said = built(write_files(tmp_path / "in", {"a.parquet": data}))
    assert "mask has colours" in said and "target has a palette" in said


def test_depth_is_not_scaled(tmp_path):
    data = parquet({"image": files(photo()), "depth": files(image_file(ids(1).astype("u2") * 1234))})
    assert built(write_files(tmp_path / "in", {"a.parquet": data}))[0]["train"][0]["depth"].max() == 1234


def test_floats_that_datasets_saved_as_pictures(datasets, tmp_path):
    metres = ids(1).astype("f4") * 2.75 + 0.125
    depths = [datasets.Image().encode_example(each)["bytes"] for each in (metres, metres / 8)]
    data = parquet({"depth": files(*depths), "rgb": files(photo(), photo())}, depth=IMAGE, rgb=IMAGE)
    splits, said = built(write_files(tmp_path / "in", {"a.parquet": data}))
    assert np.array_equal([row["depth"] for row in splits["train"]], [metres, metres / 8])
    assert "depth holds floats, so it is an Array" in said
    alone = write_files(tmp_path / "in", {"a.parquet": parquet({"depth": files(depths[1])}, depth=IMAGE)})
    assert "reads in 8 bits" in built(alone)[1]


def test_pictures_within_lists_keep_their_bytes(tmp_path):
    content = [[{"text": "a", "image": None}, {"text": None, "image": {"bytes": photo(), "path": None}}]]
    data = parquet({"content": content}, content=[{"image": IMAGE}])
    splits, said = built(write_files(tmp_path / "in", {"a.parquet": data}))
    assert [each["image"] for each in splits["train"][0]["content"]] == [None, photo()]
    assert "content[].image: these files are stored as plain bytes" in said


def test_parts_keep_the_order_of_rows(tmp_path, monkeypatch):
    monkeypatch.setattr("sdcore.recipes.own.hf.reader._PART_BYTES", (200, 2000))
    data = {f"{n}.parquet": parquet({"n": range(n * 100, n * 100 + 100)}, 7) for n in range(2)}
    assert list(built(write_files(tmp_path / "in", data))[0]["train"]["n"]) == list(range(200))


def test_class_names_in_a_large_list_of_datasets_2_21(tmp_path):
    data = parquet({"tags": [[1]]}, tags={"_type": "LargeList", "dtype": PETS})
    train = built(write_files(tmp_path / "in", {"a.parquet": data}))[0]["train"]
    assert list(train.features["tags"].feature.names) == PETS["names"]


def test_class_names_of_the_first_releases(tmp_path):
    infos = json.dumps({"someone--pets": {"features": {"image": IMAGE, "label": PETS}}})
    data = parquet({"image": files(photo()), "label": [1]})
    source = write_files(tmp_path / "in", {"train.parquet": data, "dataset_infos.json": infos})
    assert list(built(source)[0]["train"].features["label"].names) == PETS["names"]


def test_a_changed_file_is_built_again_and_reading_needs_no_datasets(sd, tmp_path):
    source = write_files(tmp_path / "in", {"train.parquet": pets(0), "test.parquet": pets(1)})
    sdcore.prepare(source, workers=1)
    write_files(source, {"train.parquet": pets(2, 1)})
    site = write_files(tmp_path / "site", {"datasets.py": "1 / 0", "pandas.py": "raise ImportError"})
    (result,) = sd.json("prepare", source, "--workers", 1, env={"PYTHONPATH": str(site)})["results"]
    assert [each["split"] for each in result["splits"] if each["status"] == "built"] == ["train"]
    assert rows(sdcore.load("in", split="train"), "label") == [(2,), (1,)]
