"""`sd export`: what the owners' readers make of it, the way back, and what it leaves alone."""

import io
import json
import signal
import subprocess
import sys
import tarfile

import numpy as np
import pytest
import soundfile

import sdcore
from sdcore import Array, ClassLabel, Image, Nullable, SdError, Sequence, Struct, UsageError, Value
from support.annotated import FEATURES, NAMES, annotated, build
from support.hugging_face import offline, parquet
from support.layouts import built, photo
from support.own_data import rows, write_files
from support.shipping import flip, live_folder
from support.sound import samples, wav
from support.video import encode, numbered, prepare_clips

forms = pytest.mark.parametrize("to", ["parquet", "webdataset", "folder"])
RANDOM = np.random.default_rng(0)
COLUMNS = {
    "label": (ClassLabel(["b", "a", "unused"], unlabelled=True), [1, -1, 0]),
    "tiny": (Image((2, 3, 3)), RANDOM.integers(0, 256, (3, 2, 3, 3), np.uint8)),
    "bands": (Image((2, 2, 5)), RANDOM.integers(0, 256, (3, 2, 2, 5), np.uint8)),
    "second view": (Nullable(Image()), [None, photo(9), photo(1, orientation=6)]),
    "audio": (sdcore.Audio(), [wav(1, channels=2), (np.float32([0.5, -2]), 50), (np.int8([-128, 7]), 8000)]),
    "pulse": (sdcore.Series("float64"), [[1, np.nan], [[1], [2]], [0.1]]),
    "points": (Array((None, 2), "float32"), [np.zeros((0, 2)), [[0.1, 2]], [[3, 4], [5, 6]]]),
    "vector": (Array((2,), "float16"), [[0.1, 1], [2, 3], [4, 5]]),
    "maybe": (Nullable(Array((1, 2), "int16")), [[[1, 2]], None, [[3, 4]]]),
    "text": (Value("string", nullable=True), ["=1+1\n\u2028é", None, ""]),
    "big": (Value("uint64"), [2**64 - 1, 0, 1]),
    "score": (Value("float32"), [0.1, np.nan, np.inf]),
    "flag": (Value("bool"), [True, False, True]),
    "blob": (Value("binary"), [b"\0\xff", b"", b"x"]),
    "tags": (Sequence(ClassLabel(["x", "y"])), [[1, 0], [], [1]]),
    "about": (
        Struct({"id": Value("binary"), "parts": Sequence(Struct({"n": Value("int8")}))}),
        [{"id": b"\xff", "parts": [{"n": n}] * n} for n in range(3)],
    ),
    "file_name": (Value("string"), ["a/x.jpg", "b/X.jpg", "x.jpg"]),
}


def everything(**options):
    """A cache `things` with a column of each type."""
    made = [annotated(3, "JPEG"), annotated(0), annotated(1)]
    made = [row | {name: values[n] for name, (_, values) in COLUMNS.items()} for n, row in enumerate(made)]
    return build(made, FEATURES | {name: feature for name, (feature, _) in COLUMNS.items()}, **options), made


def pets(tmp_path):
    names = ["train/cat/1", "train/dog/2", "train/dog/3", "test/dog/4"]
    source = write_files(tmp_path / "pets", {f"{name}.jpg": photo(n * 50) for n, name in enumerate(names)})
    sdcore.prepare(source, workers=1)
    return tmp_path / "out"


def assert_same(before, after):
    assert after.features == before.features
    np.testing.assert_equal(list(after.with_format("numpy")), list(before.with_format("numpy")))


def tree(folder):
    return {p.relative_to(folder).as_posix(): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


@forms
def test_a_round_trip_gives_the_same_rows(tmp_path, to):
    before, made = everything()
    sdcore.export("things", tmp_path / "out", to, shard_size=None if to == "folder" else 1)
    splits, said = built(tmp_path / "out")
    assert_same(before, splits["train"])
    assert [row["image"] for row in splits["train"].with_format("raw")] == [row["image"] for row in made]
    assert "ignored" not in said and "no part" not in said
    assert sdcore.prepare(tmp_path / "out", name="data").splits[0].status != "built"


@forms
def test_turned_and_resized_annotations_come_back(tmp_path, to):
    row = annotated(format="JPEG", orientation=3)
    row |= {name: sdcore.Drawn(row[name], "stored") for name in ("mask", "depth", "objects")}
    for variant, options in {"turned": {}, "small": {"resize": 21}}.items():
        before = build([row], variant=variant, **options)
        sdcore.export(f"things@{variant}", tmp_path / variant, to)
        assert_same(before, built(tmp_path / variant, force=True)[0]["train"])


@forms
@pytest.mark.parametrize("storage", ["bytes", "path"])
def test_videos_keep_their_bytes_and_names(tmp_path, to, storage):
    clip = encode(numbered(3))
    source = write_files(tmp_path / "clips", {"run/-a b.webm": clip})
    sdcore.prepare(source, video=storage, workers=1)
    sdcore.export("clips", tmp_path / "out", to)
    (before,), (after,) = sdcore.load("clips", split="train"), built(tmp_path / "out")[0]["train"]
    assert (after["video"].bytes, after["video"].filename) == (clip, before["video"].filename)


def test_frames_are_refused(tmp_path):
    address = prepare_clips({"a": encode(numbered(3))}, video="frames")
    with pytest.raises(UsageError, match="frames cannot be exported"):
        sdcore.export(address, tmp_path / "out", "parquet")


def test_datasets_opens_parquet(datasets, tmp_path):
    before, made = everything()
    sdcore.export("things", tmp_path / "out", "parquet", shard_size=1)
    data = datasets.load_dataset(str(tmp_path / "out"))["train"]
    features = data.features
    assert features["label"].names == ["b", "a", "unused"] and features["tags"].feature.names == ["x", "y"]
    assert features["objects"]["category"].feature.names == NAMES
    assert isinstance(features["audio"], datasets.Audio) and isinstance(features["points"], datasets.Array2D)
    data = data.cast_column("audio", datasets.Audio(decode=False))
    assert data.data["image"][0]["bytes"].as_py() == made[0]["image"]
    for theirs, ours in zip(data, before.with_format("numpy"), strict=True):
        for name in ("mask", "depth", "tiny", "bands", "label", "text", "score", "vector", "maybe", "tags"):
            np.testing.assert_equal(np.array(theirs[name]), np.array(ours[name]), name)
    assert data[0]["objects"]["bbox"][1] == [20, 16, 16, 14] and data[0]["image"].size == (48, 32)
    sound, rate = soundfile.read(io.BytesIO(data[0]["audio"]["bytes"]), dtype="int16")
    assert np.array_equal(sound.T, samples(1, 2)) and rate == 16_000


@pytest.mark.parametrize(
    ("to", "image", "label"), [("webdataset", "jpg", "cls"), ("folder", "image", "label")]
)
def test_datasets_opens_the_other_forms(datasets, tmp_path, to, image, label):
    sdcore.export("pets", out := pets(tmp_path), to)
    splits = datasets.load_dataset(str(out))
    assert sizes(splits) == {"train": 3, "test": 1} and splits["test"][0][image].getpixel((0, 0))[0] == 150
    assert list(splits["train"][label]) == (["cat", "dog", "dog"] if to == "folder" else [0, 1, 1])


def test_a_folder_with_annotations_needs_no_description(datasets, tmp_path):
    before = build([annotated(3), annotated(0)], {name: FEATURES[name] for name in ("image", "objects")})
    sdcore.export("things", out := tmp_path / "out", "folder")
    (out / "sd-export.json").unlink()
    assert datasets.load_dataset(str(out))["train"][0]["objects"]["bbox"][1] == [20, 16, 16, 14]
    after = built(out, boxes="xywh")[0]["train"]
    assert np.array_equal(after[0]["objects"]["boxes"], before[0]["objects"]["boxes"])


def test_splits_that_datasets_cannot_name(datasets, tmp_path):
    names = {"all": 0, "test-a": 1}
    data = {f"{split}-00000-of-00001.parquet": parquet({"n": [n]}) for split, n in names.items()}
    sdcore.prepare(
        write_files(tmp_path / "in", data | {"test-00000-of-00001.parquet": parquet({"n": [2]})}), workers=1
    )
    sdcore.export("in", out := tmp_path / "out", "parquet")
    theirs = {name: split[0]["n"] for name, split in datasets.load_dataset(str(out)).items()}
    assert theirs == {"all_rows": 0, "test_a": 1, "test": 2} and set(built(out)[0]) == {*names, "test"}


def sizes(splits):
    return {name: len(split) for name, split in splits.items()}


def test_mlcroissant_validates_and_reads(tmp_path, monkeypatch):
    mlcroissant = offline("mlcroissant", monkeypatch, tmp_path)
    everything()
    sdcore.export("things", tmp_path / "all", "parquet")
    assert not mlcroissant.Dataset(tmp_path / "all/croissant.json").metadata.issues.errors
    build([annotated()], force=True)
    sdcore.export("things", tmp_path / "boxes", "parquet")
    (first,) = mlcroissant.Dataset(tmp_path / "boxes/croissant.json").records("train")
    assert first["train/objects"]["train/objects/category"] == [1, 2, 3]
    sdcore.export("pets", out := pets(tmp_path), "parquet", shard_size=1)
    records = list(mlcroissant.Dataset(out / "croissant.json").records("train"))
    assert [(r["train/label"], r["train/image"].getpixel((0, 0))[0]) for r in records] == [
        (0, 0),
        (1, 50),
        (1, 100),
    ]


def test_webdataset_reads_the_shards(tmp_path):
    webdataset = pytest.importorskip("webdataset")
    _, made = everything()
    (split,) = sdcore.export("things", tmp_path / "out", "webdataset", shard_size=1).splits
    shards = webdataset.WebDataset([str(tmp_path / "out" / name) for name in split.files], shardshuffle=False)
    assert len(split.files) == 3 and next(iter(shards))["jpg"] == made[0]["image"]
    found = list(shards.decode())
    assert [sample["cls"] for sample in found] == [1, -1, 0]
    assert found[2]["points.npy"].tolist() == [[3, 4], [5, 6]]
    assert found[0]["json"]["objects"]["category"] == [1, 2, 3]


@forms
def test_no_name_leads_outside(tmp_path, to):
    names = ["../../up", str(tmp_path / "abs"), "..", "", "=cmd()", "A", "a", "a\\..\\b\0", "é" * 300]
    names += ["metadata.jsonl", ".hidden", "-rf"]
    features = {"image": Image(), "/x/y": Image(), "label": ClassLabel(names), "file_name": Value("string")}
    made = [{"image": photo(), "/x/y": photo(9), "label": name, "file_name": name} for name in names]
    before, out = build(made * 2, features), tmp_path / "a/b/out"
    present = tree(tmp_path)
    sdcore.export("things", out, to)
    written = list(tree(out))
    assert tree(tmp_path).keys() - present.keys() == {f"a/b/out/{name}" for name in written}
    assert len({name.casefold() for name in written}) == len(written)
    for shard in out.glob("*.tar"):
        with tarfile.open(shard) as tar:
            written += tar.getnames()
    assert all(step[0].isalnum() for name in written for step in name.split("/"))
    assert not [name for name in written if name.endswith((".csv", ".tsv"))]
    assert_same(before, built(out)[0]["train"])


def test_a_folder_is_class_folders_with_the_original_files(sd, tmp_path):
    out = pets(tmp_path)
    result = sd.json("export", "pets", out, "--to", "folder", "--split", "train")
    assert result["splits"] == [{"split": "train", "rows": 3, "files": ["train/metadata.jsonl"]}]
    photos = {name: data for name, data in tree(out).items() if name.endswith(".jpg")}
    assert photos == {n: data for n, data in tree(tmp_path / "pets").items() if n.startswith("train")}


def test_the_metadata_of_a_folder_can_be_edited(tmp_path):
    sdcore.export("pets", out := pets(tmp_path), "folder")
    metadata = out / "train/metadata.jsonl"
    first, _, third = map(json.loads, metadata.read_text().splitlines())
    metadata.write_bytes(f"\ufeff{json.dumps(first | {'label': 'dog'})}\r\n\r\n{json.dumps(third)}".encode())
    splits, said = built(out)
    assert rows(splits["train"], "label") == [(1,), (1,)] and "train/dog/2.jpg" in said and "lists 2 " in said
    metadata.write_text(json.dumps(first | {"file_name": "../../pets/train/cat/1.jpg"}))
    with pytest.raises(SdError, match=r"line 1.*outside the export"):
        built(out)


@pytest.mark.parametrize("to", ["parquet", "webdataset"])
def test_damage_passes_neither_out_nor_in(root, tmp_path, to):
    out = pets(tmp_path)
    flip(out / sdcore.export("pets", out, to).splits[0].files[0])
    with pytest.raises(SdError, match="SHA-256 differs"):
        built(out)
    flip(next(live_folder(root, "pets").rglob("*.arrow")))
    with pytest.raises(sdcore.CacheDamaged):
        sdcore.export("pets", tmp_path / "other", to)
    assert not (tmp_path / "other").exists()


def test_nothing_is_overwritten_unasked(root, tmp_path):
    sdcore.export("pets", out := pets(tmp_path), "folder")
    write_files(out, {"train/cat/mine.txt": "x"})
    before = tree(tmp_path)
    for dest, force, message in [
        (tmp_path / "a\udcff", False, "not a path in UTF-8"),
        (out, False, "holds an export already"),
        (out, True, "mine.txt is no part of the export"),
        (tmp_path / "pets", True, "holds no export"),
        (tmp_path / "pets/test/dog/4.jpg", True, "is no folder"),
        (live_folder(root, "pets") / "x", True, "among the caches"),
    ]:
        with pytest.raises(SdError, match=message):
            sdcore.export("pets", dest, "parquet", force=force)
    assert tree(tmp_path) == before
    (out / "train/cat/mine.txt").unlink()
    sdcore.export("pets", out, "webdataset", force=True)
    assert sorted(tree(out)) == ["README.md", "sd-export.json", "test-000000.tar", "train-000000.tar"]


@pytest.mark.parametrize(
    ("to", "name"),
    [("folder", "train/metadata.jsonl"), ("webdataset", "README.md"), ("parquet", "croissant.json")],
)
def test_force_spares_what_was_edited(tmp_path, to, name):
    sdcore.export("pets", out := pets(tmp_path), to)
    (out / name).write_text((out / name).read_text().replace("dog", "cat"))
    before = tree(out)
    with pytest.raises(SdError, match=f"{name} was edited"):
        sdcore.export("pets", out, to, force=True)
    assert tree(out) == before


def test_parquet_files_have_the_size_asked_for(tmp_path, monkeypatch):
    monkeypatch.setattr("sdcore.operations.export.parquet.BATCH_BYTES", 80_000)
    build([{"blob": RANDOM.bytes(2000)} for _ in range(200)], {"blob": Value("binary")})
    (split,) = sdcore.export("things", tmp_path / "out", "parquet", shard_size=100_000).splits
    *whole, _ = [(tmp_path / "out" / name).stat().st_size for name in split.files]
    assert whole and all(90_000 < size < 110_000 for size in whole)


def test_shards_of_several_file_types_name_their_keys(tmp_path):
    webdataset, said = pytest.importorskip("webdataset"), []
    build([{"image": annotated(format=each)["image"]} for each in ("JPEG", "PNG")], {"image": Image()})
    sdcore.export("things", tmp_path / "out", "webdataset", report=said.append)
    shards = webdataset.WebDataset(str(tmp_path / "out/train-000000.tar"), shardshuffle=False)
    assert 'ask for "jpg;png"' in str(said) and len(list(shards.to_tuple("jpg;png"))) == 2


def test_a_killed_export_leaves_nothing_that_looks_whole(tmp_path):
    pets(tmp_path)
    out = tmp_path / "exports/out"
    sdcore.export("pets", out, "webdataset")
    before = tree(out)
    script = f"""if True:
        import os, sdcore
        seen = set()
        def report(event):
            seen.update(split for split in ("train", "test") if f"exporting {{split}}" in repr(event))
            if len(seen) == 2:
                os.kill(os.getpid(), {signal.SIGKILL.value})
        sdcore.export("pets", {str(out)!r}, "parquet", force=True, report=report)
    """
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == -signal.SIGKILL
    (left,) = set(out.parent.iterdir()) - {out}
    assert tree(out) == before and left.name.startswith(".") and left.name.endswith(".unfinished")
    assert not list(left.rglob("sd-export.json"))
    sdcore.export("pets", out, "webdataset", force=True)
    assert list(out.parent.iterdir()) == [out] and tree(out) == before
