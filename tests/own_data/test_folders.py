"""`sd prepare PATH` on folders, archives and WebDataset shards."""

import json
import os
import shutil
import subprocess
import zipfile

import numpy as np
import pytest

import sdcore
from support.catalogue import archive, clip, jpeg, png, under, write_archive
from support.environment import need_program, shared
from support.own_data import prepared, rows, write_files

PETS = {
    "train/dog/b.jpg": jpeg(0),
    "train/dog/old/a.JPG": jpeg(1, "L"),
    "train/cat/le café 1.PNG": png(2),
    "Valid/dog/c.jpeg": jpeg(3),
    "test/bird/train.jpg": jpeg(4),
    "test/unknown.jpg": jpeg(5),
}
CLUTTER = {
    "README.md": "pets",
    "train/cat/Thumbs.db": "x",
    "train/cat/.hidden.jpg": "x",
    "train/.checkpoints/a.jpg": "x",
    "__MACOSX/train/cat/._a.jpg": "x",
}
PET_ROWS = {
    "train": [("train/cat/le café 1.PNG", 1), ("train/dog/b.jpg", 2), ("train/dog/old/a.JPG", 2)],
    "validation": [("Valid/dog/c.jpeg", 2)],
    "test": [("test/bird/train.jpg", 0), ("test/unknown.jpg", -1)],
}


def labelled(splits):
    return {split: rows(dataset, "file_name", "label") for split, dataset in splits.items()}


def builds(sd):
    """The build folder of each split's first file, which changes with each rebuild."""
    caches = sdcore.load("data", cache_dir=sd.root)
    return {split: sorted(sd.root.glob(f"processed/**/{split}/builds/*")) for split in caches}


def test_a_folder_gives_splits_classes_and_a_report(sd, tmp_path):
    done = sd("prepare", write_files(tmp_path / "My Pets", PETS | CLUTTER), "--workers", 2)
    assert "found 6 images: train 3, validation 1, test 2" in done.stderr
    assert "3 classes: bird, cat, dog" in done.stderr
    assert "ignored 2 other files: 1 .md, 1 .db" in done.stderr
    splits = sdcore.load("my-pets")
    assert labelled(splits) == PET_ROWS
    assert splits["validation"].features["label"].names == ["bird", "cat", "dog"]
    assert next(iter(splits["train"].batches(3)))["image"].shape == (3, 6, 10, 3)


@pytest.mark.parametrize("name", ["pets.zip", "pets.tar", "pets.tar.gz"])
@pytest.mark.parametrize("wrapped", [False, True])
def test_an_archive_gives_the_rows_of_its_folder(tmp_path, name, wrapped):
    write_archive(tmp_path / name, under("pets", PETS | CLUTTER) if wrapped else PETS | CLUTTER)
    splits = prepared(tmp_path / name)
    assert {split: sorted(found) for split, found in labelled(splits).items()} == PET_ROWS
    assert splits["test"].set_decode(False)[0]["image"] == PETS["test/bird/train.jpg"]


@pytest.mark.parametrize(
    ("paths", "expected"),
    [
        ("train_1 test_2", {"train": None}),
        ("cat/1", {"train": ["cat"]}),
        ("images/cat/1 images/dog/x/2", {"train": ["cat", "dog"]}),
        ("bus/1 car/2 train/3", {"train": ["bus", "car", "train"]}),
        ("train/train/1 train/bus/2 test/train/3", {"train": ["bus", "train"], "test": ["train"]}),
        ("train/1 val/2", {"train": None, "validation": None}),
        ("cover v1/train/cat/1 v1/test/dog/2", {"train": ["cat"], "test": ["dog"]}),
        ("cafe\u0301/1 caf\xe9/2", {"train": ["café", "café"]}),
        ("caf\udce9/1", {"train": ["caf\\xe9"]}),
    ],
)
def test_folder_names_decide_splits_and_classes(tmp_path, paths, expected):
    splits = prepared(write_files(tmp_path / "data", {f"{path}.png": png(0) for path in paths.split()}))
    found = {
        split: sorted(data.features["label"].names[row["label"]] for row in data)
        if "label" in data.features
        else None
        for split, data in splits.items()
    }
    assert found == expected


def test_what_is_left_out_is_reported_as_plain_text(sd, tmp_path):
    files = {"train/[bold]a\x1b[31m/1.png": png(0), "test/b/2.png": png(1), "extra/[red]3.png": png(2)}
    done = sd("prepare", write_files(tmp_path / "data", files | {"more.zip": "not even a zip"}))
    assert "ignored 1 outside the folders of the splits, such as extra/[red]3.png" in done.stderr
    assert "archives beside media files are not opened" in done.stderr
    assert "[bold]a" in done.stderr
    assert "\x1b" not in done.stderr + done.stdout


def test_a_change_rebuilds_its_split_and_no_other(sd, tmp_path):
    folder = write_files(tmp_path / "data", PETS | {"metadata.csv": "file_name,age\ntrain/dog/b.jpg,1\n"})
    edited = folder / "train/dog/b.jpg"

    def edit_and_restore_the_time():
        before = edited.stat()
        edited.write_bytes(edited.read_bytes().replace(b"JFIF\0\1\1\0\0\1", b"JFIF\0\1\1\0\0\2"))
        os.utime(edited, ns=(before.st_atime_ns, before.st_mtime_ns))

    prepared(folder)
    for change, expected in [
        (lambda: write_files(folder, CLUTTER), set()),
        (edit_and_restore_the_time, {"train"}),
        (lambda: write_files(folder, {"test/dog/new.png": png(9)}), {"test"}),
        ((folder / "train/dog/old/a.JPG").unlink, {"train"}),
        (lambda: write_files(folder, {"metadata.csv": "file_name,age\n\ntrain/dog/b.jpg,2"}), {"train"}),
        (lambda: write_files(folder, {"test/ant/1.png": png(9)}), {"train", "validation", "test"}),
    ]:
        before = builds(sd)
        change()
        splits = prepared(folder)
        assert {split for split, after in builds(sd).items() if after != before[split]} == expected
    assert rows(splits["train"], "label", "age") == [(2, None), (3, 2)]


def test_a_bad_file_fails_by_name_or_is_skipped(sd, tmp_path):
    folder = write_files(tmp_path / "data", {"a.jpg": jpeg(0), "cut.jpg": jpeg(1)[:-20], "empty.png": b""})
    (folder / "gone.jpg").symlink_to(tmp_path / "nowhere")
    (folder / "loop").symlink_to(folder)
    assert "cut.jpg" in sd("prepare", folder, code=1).stderr
    assert rows(prepared(folder, on_error="skip")["train"], "file_name") == [("a.jpg",)]
    shown = sd("inspect", "data").stdout
    assert all(name in shown for name in ("cut.jpg", "empty.png", "gone.jpg"))


def test_a_source_without_media_says_what_it_holds(sd, tmp_path):
    done = sd("prepare", write_files(tmp_path / "data", {"a.ts": "Generated code", "b.ts": "x"}), code=1)
    assert "holds no images, audio or video, only 2 .ts" in done.stderr


def test_recordings_become_series(tmp_path):
    recordings = sorted(shared("samples/fsdd").rglob("[01]_jackson_0.wav"))
    table = "file_name,sample_rate\n0/a.WAV,1\n1/a.WAV,2\n"
    files = {f"{path.name[0]}/a.WAV": path.read_bytes() for path in recordings} | {"metadata.csv": table}
    dataset = prepared(write_files(tmp_path / "data", files))["train"]
    assert rows(dataset, "label", "sample_rate", "metadata_sample_rate") == [(0, 8000, 1), (1, 8000, 2)]
    samples = np.frombuffer(recordings[1].read_bytes()[44:], "<i2") / 32768
    np.testing.assert_array_equal(dataset[1]["series"], samples[None])


def test_videos_win_over_their_thumbnails_and_a_root_inside_is_not_read(tmp_path):
    files = {"run/1.mp4": clip(0), "run/1.jpg": jpeg(0), "sit/2.AVI": clip(1, "avi"), "sit/2.jpg": jpeg(1)}
    folder = write_files(tmp_path / "data", files)
    write_archive(tmp_path / "data.zip", files)
    for source in (folder, folder, tmp_path / "data.zip"):
        sdcore.prepare(source, video="path", force=True, workers=1, cache_dir=folder / "root")
        dataset = sdcore.load("data", split="train", cache_dir=folder / "root")
        assert [(row["video"].bytes, row["label"]) for row in dataset] == [
            (files["run/1.mp4"], 0),
            (files["sit/2.AVI"], 1),
        ]


def made_by_ffmpeg(path, source, *options):
    path.parent.mkdir(parents=True, exist_ok=True)
    subprocess.run(
        [need_program("ffmpeg"), "-v", "error", "-f", "lavfi", "-i", source, *options, path], check=True
    )
    return path.read_bytes()


@pytest.mark.parametrize("packed", [False, True])
def test_a_transport_stream_is_a_video_and_typescript_is_not(tmp_path, packed):
    made = made_by_ffmpeg(tmp_path / "data/clip.ts", "testsrc2=s=64x48:r=10:d=1", "-c:v", "libx264")
    write_files(tmp_path / "data", files := {"clip.ts": made, "player.ts": "G" * 2000})
    write_archive(tmp_path / "data.tgz", files)
    (row,) = prepared(tmp_path / ("data.tgz" if packed else "data"))["train"]
    assert (row["file_name"], row["video"].num_frames) == ("clip.ts", 10)
    for cut in (b"", made[:100]):
        with pytest.raises(sdcore.BadInput, match=r"cut\.ts"):
            prepared(write_files(tmp_path / "data", {"cut.ts": cut}), force=True)


@pytest.mark.parametrize("source", ["data", "data.zip", "shard.tar"])
def test_a_video_container_with_only_sound_is_a_recording(tmp_path, source):
    names = ["1.webm", "2.mp4", "3.wav", "4.mkv"]
    files = {name: made_by_ffmpeg(tmp_path / "data" / name, "sine=d=0.5:r=48000") for name in names}
    write_archive(tmp_path / "data.zip", files)
    captions = {f"{name[0]}.txt": "a tone" for name in names}
    write_archive(tmp_path / "shard.tar", dict(sorted((files | captions).items())))
    dataset = prepared(tmp_path / source)["train"]
    assert rows(dataset, "file_name", "sample_rate") == [(name, 48000) for name in names]


def test_a_container_that_is_not_like_its_neighbours_fails_by_name(tmp_path):
    sound = made_by_ffmpeg(tmp_path / "tone.webm", "sine=d=0.5")
    with pytest.raises(sdcore.BadInput, match=r"0\.webm.*only sound"):
        prepared(write_files(tmp_path / "clips", {"0.webm": sound, "1.mp4": clip(0), "2.mp4": clip(1)}))
    with pytest.raises(sdcore.BadInput, match=r"0\.webm.*'series'"):
        prepared(write_files(tmp_path / "tones", {"0.webm": sound[:30], "1.webm": sound, "2.webm": sound}))


def test_members_and_names_cannot_write_outside_the_root(sd, tmp_path):
    source = tmp_path / "in" / "data.tar"
    write_archive(source, {"../../up.mp4": clip(0), f"{tmp_path}/absolute.mp4": clip(1)})
    sd("prepare", source, "--name", "../escape", code=2)
    assert len(prepared(source, video="path")["train"]) == 2
    assert {path.name for path in tmp_path.iterdir()} - {"home"} == {"in", "root"}


def test_archives_within_archives_are_opened_up_to_a_limit(tmp_path):
    files = {"cat/1.png": png(0), "dog/2.png": png(1)}
    for _ in range(3):
        files = {"in.zip": archive("in.zip", files)}
    write_archive(tmp_path / "data.tar", files)
    assert rows(prepared(tmp_path / "data.tar")["train"], "label") == [(0,), (1,)]
    write_archive(tmp_path / "data.tar", {"in.zip": archive("in.zip", files)})
    with pytest.raises(sdcore.SourceError, match="nested more than 4 archives deep"):
        prepared(tmp_path / "data.tar")


def test_a_member_that_declares_too_many_bytes_is_not_inflated(tmp_path):
    with zipfile.ZipFile(tmp_path / "data.zip", "w", zipfile.ZIP_DEFLATED) as output:
        output.writestr("bomb.png", png(0))
        output.infolist()[0].file_size = 3 << 30
    with pytest.raises(sdcore.BadInput, match="over the limit of 1,073,741,824"):
        prepared(tmp_path / "data.zip")


def shard(*numbers):
    files = {}
    for n in numbers:
        files[f"{n:03}.cls"] = f"{n % 3 * 5}\n"
        files[f"{n:03}.depth.png"] = png(n, "L")
        files[f"{n:03}.{'png' if n == 1 else 'jpg'}"] = png(n) if n == 1 else jpeg(n)
        files[f"{n:03}.json"] = json.dumps({"id": f"{n:03}", "score": n or 0.5})
        files[f"{n:03}.txt"] = f"caption {n}"
    return files


def test_webdataset_shards_give_a_row_per_sample(sd, tmp_path):
    for name, files in {
        "train/0.tar": shard(0, 1),
        "train/1.tar.gz": shard(2),
        "val/0.tar": shard(3),
    }.items():
        write_archive(tmp_path / "data" / name, files)
    done = sd("prepare", tmp_path / "data")
    assert "found 4 WebDataset samples: train 3, validation 1" in done.stderr
    assert "ignored" not in done.stderr
    splits = sdcore.load("data")
    assert rows(splits["train"], "label", "id", "score", "txt") == [
        (0, "000", 0.5, "caption 0"),
        (5, "001", 1.0, "caption 1"),
        (10, "002", 2.0, "caption 2"),
    ]
    stored = splits["validation"].set_decode(False)[0]
    assert (stored["image"], stored["depth_png"]) == (jpeg(3), png(3, "L"))
    assert stored["file_name"] == "val/0.tar/003.jpg"


def test_a_broken_sample_is_named_and_one_without_a_class_is_kept(tmp_path):
    files = shard(0, 2, 3, 4, 5) | {"002.json": "{"}
    del files["003.depth.png"], files["004.cls"]
    write_archive(tmp_path / "data.tar", files)
    with pytest.raises(sdcore.BadInput, match=r"002\.json is not a usable JSON object"):
        prepared(tmp_path / "data.tar")
    dataset = prepared(tmp_path / "data.tar", on_error="skip")["train"]
    assert rows(dataset, "id", "label") == [("000", 0), ("003", 0), ("004", -1), ("005", 10)]


@pytest.mark.parametrize(
    ("written", "labels", "last_name"),
    [
        ("3 10 1000000", [3, 10, 1000000], None),
        ("3 10 -2", [3, 10, -2], None),
        ("03 +10 7.0 -1", [3, 10, 7, -1], "10"),
        ("A320 747 MD-11", [1, 0, 2], "MD-11"),
    ],
)
def test_a_number_in_a_cls_file_stays_that_number(tmp_path, written, labels, last_name):
    files = {
        f"{n}.{kind}": cls if kind == "cls" else png(n)
        for n, cls in enumerate(written.split())
        for kind in ("cls", "png")
    }
    write_archive(tmp_path / "data.tar", files)
    dataset = prepared(tmp_path / "data.tar")["train"]
    assert list(dataset["label"]) == labels
    assert getattr(dataset.features["label"], "names", [None])[-1] == last_name


def test_one_word_among_class_numbers_does_not_renumber_them(tmp_path):
    write_archive(tmp_path / "data.tar", shard(1, 2, 3) | {"003.cls": "unknown"})
    with pytest.raises(sdcore.BadInput, match=r"003\.cls says 'unknown', and most others hold a number"):
        prepared(tmp_path / "data.tar")
    assert list(prepared(tmp_path / "data.tar", on_error="skip")["train"]["label"]) == [5, 10]


def test_one_split_of_a_shard_can_be_built_alone(tmp_path):
    write_archive(tmp_path / "data.tar", under("train", shard(0, 2)) | under("test", shard(3)))
    splits = prepared(tmp_path / "data.tar", split="test")
    assert {split: rows(dataset, "id") for split, dataset in splits.items()} == {"test": [("003",)]}


def test_a_tar_of_dotted_names_is_not_taken_for_shards(tmp_path):
    files = {f"pets/{kind}.{n}.jpg": jpeg(n) for kind in ("cat", "dog") for n in range(3)}
    write_archive(tmp_path / "data.tar", files | {"pets/cat.txt": "notes"})
    dataset = prepared(tmp_path / "data.tar")["train"]
    assert (len(dataset), dataset.column_names) == (6, ["image", "file_name"])


def test_a_cache_outlives_its_source(tmp_path):
    folder = write_files(tmp_path / "data", PETS)
    prepared(folder, format="lance")
    shutil.rmtree(folder)
    assert labelled(sdcore.load("data")) == PET_ROWS
