"""`--read-as webdataset`, on shards that the `webdataset` library wrote."""

import io

import numpy as np
import PIL.Image
import pytest

import sdcore
from support.catalogue import jpeg, png, write_archive
from support.own_data import prepared, rows

IDS = np.array([[0, 1, 2], [255, 1, 0]], np.uint8)
DEPTH = np.array([[1234, 0, 1], [65535, 300, 4]], np.uint16)
COLOURS = np.random.default_rng(0).integers(0, 256, (2, 3, 3), dtype=np.uint8)


def file_of(values, palette=False, format="PNG"):
    picture, out = PIL.Image.fromarray(values), io.BytesIO()
    if palette:
        picture.putpalette([0, 0, 0, 128, 0, 0] * 128)
    picture.save(out, format)
    return out.getvalue()


PHOTO = file_of(COLOURS, format="JPEG")


@pytest.fixture
def shards(tmp_path):
    """Writes each tar's samples, and builds the folder."""
    webdataset = pytest.importorskip("webdataset")

    def build(tars, **options):
        (tmp_path / "data").mkdir(exist_ok=True)
        for name, samples in tars.items():
            with (tmp_path / "data" / name).open("wb") as file, webdataset.TarWriter(file) as writer:
                for number, sample in enumerate(samples):
                    writer.write({"__key__": f"{number:03}", **sample})
        return {name: ds.with_format("numpy") for name, ds in prepared(tmp_path / "data", **options).items()}

    return build


@pytest.mark.parametrize("annotation", [{"cls": 1}, {}])
def test_the_names_of_shards_give_splits(shards, annotation):
    sample = {"jpg": PHOTO} | annotation
    tars = {
        "pets-train-0000.tar": [sample] * 2,
        "pets-train-0001.tar": [sample],
        "pets-val-0000.tar": [sample],
    }
    assert {name: len(split) for name, split in shards(tars).items()} == {"train": 3, "validation": 1}


@pytest.mark.parametrize("annotation", [{"cls": 1}, {}])
def test_shards_of_no_split_beside_those_of_validation_are_train(shards, annotation):
    sample = {"jpg": PHOTO} | annotation
    splits = shards({"shard-0.tar": [sample] * 2, "val-0.tar": [sample]})
    assert {name: len(split) for name, split in splits.items()} == {"train": 2, "validation": 1}


def test_many_test_samples_without_masks_do_not_hide_the_pairs(shards):
    train = [{"jpg": PHOTO, "mask.png": file_of(IDS)}]
    splits = shards({"train-0.tar": train, "test-0.tar": [{"jpg": PHOTO}] * 3})
    np.testing.assert_array_equal(splits["train"][0]["mask_png"], IDS)
    assert rows(splits["test"], "mask_png") == [(None,)] * 3


def test_two_pictures_without_an_annotation_are_one_row(shards):
    dataset = shards({"0.tar": [{"input.png": COLOURS, "target.png": COLOURS[::-1]}] * 2})["train"]
    assert (len(dataset), dataset.column_names) == (2, ["input_png", "target_png", "file_name"])
    np.testing.assert_array_equal(dataset[1]["target_png"], COLOURS[::-1])


@pytest.mark.parametrize(("name", "palette"), [("mask.png", False), ("mask.png", True), ("png", True)])
def test_masks_and_depth_stay_exact(shards, name, palette):
    sample = {"jpg": PHOTO, name: file_of(IDS, palette), "depth.png": file_of(DEPTH)}
    (row,) = shards({"0.tar": [sample]})["train"]
    np.testing.assert_array_equal(row[name.replace(".", "_")], IDS)
    np.testing.assert_array_equal(row["depth_png"], DEPTH)


def test_a_mask_of_another_size_is_named(shards):
    tars = {"0.tar": [{"jpg": PHOTO, "mask.png": file_of(ids)} for ids in (IDS, IDS[:1])]}
    with pytest.raises(sdcore.BadInput, match=r"0\.tar/001\.jpg.*mask_png"):
        shards(tars)
    assert len(shards(tars, on_error="skip")["train"]) == 1


def test_a_mask_in_colours_is_kept_with_a_warning(shards):
    with pytest.warns(sdcore.DataWarning, match="mask_png holds colours"):
        (row,) = shards({"0.tar": [{"jpg": PHOTO, "mask.png": COLOURS}]})["train"]
    np.testing.assert_array_equal(row["mask_png"], COLOURS)


def test_npy_members_are_arrays_also_without_any_picture(shards):
    samples = [
        {
            "npy": np.asfortranarray(DEPTH + n),
            "boxes.npy": np.ones((n, 4), np.float32),
            "t.npy": np.float64(n),
            "cls": n,
        }
        for n in range(3)
    ]
    dataset = shards({"0.tar": samples})["train"]
    assert dataset.features["boxes_npy"] == sdcore.Array((None, 4), "float32")
    for row, sample in zip(dataset, samples, strict=True):
        for name in ("npy", "boxes.npy", "t.npy"):
            np.testing.assert_array_equal(row[name.replace(".", "_")], sample[name])
    assert list(dataset["label"]) == [0, 1, 2]


def test_a_pickled_npy_member_stays_bytes(shards):
    with pytest.warns(sdcore.DataWarning, match="npy holds each .npy file's bytes"):
        (row,) = shards({"0.tar": [{"jpg": PHOTO, "npy": np.array([{}]), "txt": "x"}]})["train"]
    assert row["npy"].startswith(b"\x93NUMPY")


def test_a_sample_may_lack_any_picture(shards):
    mask = file_of(IDS, palette=True)
    samples = [{"jpg": PHOTO, "png": mask, "txt": "both"}, {"png": mask, "txt": "mask"}, {"txt": "none"}]
    dataset = shards({"0.tar": [*samples, {"jpg": PHOTO, "2.png": COLOURS, "txt": "extra"}]})["train"]
    assert [
        (row["txt"], *(row[name] is not None for name in ("image", "png", "2_png"))) for row in dataset
    ] == [
        ("both", True, True, False),
        ("mask", False, True, False),
        ("none", False, False, False),
        ("extra", True, False, True),
    ]


def test_a_stray_file_is_no_sample(tmp_path):
    write_archive(tmp_path / "data.tar", {"0.cls": "1", "0.png": png(0), "README.txt": "x"})
    assert rows(prepared(tmp_path / "data.tar")["train"], "label") == [(1,)]


def test_a_tar_whose_samples_are_scattered_is_refused(tmp_path):
    write_archive(tmp_path / "data.tar", {"0.jpg": jpeg(0), "1.jpg": jpeg(1), "0.cls": "0", "1.cls": "1"})
    with pytest.raises(sdcore.SourceError, match=r"0\.cls does not follow the other files"):
        prepared(tmp_path / "data.tar")
