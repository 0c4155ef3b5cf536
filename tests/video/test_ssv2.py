"""Something-Something V2 from its raw files to training batches, and its label files when they are wrong."""

import json
import shutil

import numpy as np
import pytest

import sdcore
from sdrecipes.video import ssv2
from support.environment import shared
from support.video import SSV2_STEM, ffmpeg, numbers_of, psnr, ssv2_files, write_ssv2

CLIPS, LABELS = ssv2_files()


def prepare(folder, clips=CLIPS, labels=(), **options):
    write_ssv2(
        folder / "raw", clips, LABELS | {f"labels/{name}": text for name, text in dict(labels).items()}
    )
    sdcore.prepare("ssv2", source=folder / "raw", skip_checksum=True, offline=True, workers=1, **options)
    return sdcore.load("ssv2")


def test_prepare_convert_and_train(sd, tmp_path):
    write_ssv2(tmp_path / "raw", CLIPS, LABELS)
    sd("prepare", "ssv2", "--source", tmp_path / "raw", "--skip-checksum", "--offline")
    shutil.rmtree(tmp_path / "raw")
    assert "ssv2@frames" in sd("convert", "ssv2", "--to", "frames").stdout
    with pytest.warns(UserWarning, match="1 of 3 clips"):
        windows = sdcore.load("ssv2@frames", "train", window_length=16, resize=32, crop="center")
    (batch,) = pytest.importorskip("torch.utils.data").DataLoader(
        windows, batch_size=16, num_workers=1, timeout=120
    )
    assert batch["video"].shape == (13, 16, 32, 32, 3)
    assert (batch["id"], batch["label"].tolist()) == (["7"] * 9 + ["5"] * 4, [0] * 9 + [2] * 4)
    assert (batch["filename"][0], batch["placeholders"][0], batch["placeholders"][-1]) == (
        "7.webm",
        [],
        ["cup"] * 2,
    )
    test = sdcore.load("ssv2@frames", "test", window_length=16)
    assert numbers_of(test[3]["video"]) == list(range(41, 57))
    assert isinstance(sdcore.load("ssv2", "train")[0]["video"], sdcore.VideoRef)


def test_real_clips_reach_a_job_as_ffmpeg_shows_them(sd, tmp_path):
    samples = [shared(f"samples/videos/{name}.webm") for name in ("bear-vp9", "bear-vp9-odd-dimensions")]
    real = {name: samples[name.endswith("/5.webm")] for name in CLIPS}
    write_ssv2(tmp_path / "raw", {name: path.read_bytes() for name, path in real.items()}, LABELS)
    sd("prepare", "ssv2", "--source", tmp_path / "raw", "--skip-checksum", "--split", "train")
    sd("convert", "ssv2", "--to", "frames")
    sd("verify", "--deep")
    first = ffmpeg("-i", samples[0], "-frames:v", 16, "-f", "rawvideo", "-pix_fmt", "rgb24", "-")
    expected = np.frombuffer(first, np.uint8).reshape(16, 240, 320, 3)
    config = sdcore.VideoDecodeConfig(16, sampling="start", output="numpy", layout="THWC", dtype="uint8")
    clips = sdcore.load("ssv2", "train")
    assert [(row["id"], row["video"].num_frames) for row in clips] == [("7", 82), ("3", 82), ("5", 30)]
    assert np.array_equal(clips.set_video_decode(config)[0]["video"], expected)
    windows = sdcore.load("ssv2@frames", "train", window_length=16)
    assert len(windows) == 67 + 67 + 15 and psnr(windows[0]["video"], expected) > 30


def test_the_archive_is_read_once_for_all_splits(tmp_path, monkeypatch):
    passes, read = [], ssv2.sliced_members
    monkeypatch.setattr(ssv2, "sliced_members", lambda slices: passes.append(1) or read(slices))
    assert [len(split) for split in prepare(tmp_path).values()] == [3, 1, 2]
    assert len(passes) == 1


def test_the_published_class_list(tmp_path):
    published = shared("samples/ssv2/labels/labels.json").read_text()
    names = shared("catalog/video/ssv2.classes.txt").read_text().splitlines()
    name = next(name for name in names if "something" in name and "," in name and "'" in name)
    entry = {"id": "7", "label": "", "template": name.replace("something", "[something]"), "placeholders": []}
    labels = {"labels.json": published, "train.json": json.dumps([entry])}
    train = prepare(tmp_path, labels=labels, split="train")["train"]
    assert (train.features["label"].names, train[0]["label"]) == (names, names.index(name))


def test_a_missing_clip_fails_by_name_or_is_recorded(tmp_path):
    clips = {name: data for name, data in CLIPS.items() if not name.endswith("/5.webm")}
    with pytest.raises(sdcore.BadInput, match=r"5\.webm"):
        prepare(tmp_path, clips)
    assert [row["id"] for row in prepare(tmp_path, clips, on_error="skip")["train"]] == ["7", "3"]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("labels.json", '{"a": "0", "b": "2"}', "labels.json.*number its classes"),
        ("train.json", '[{"id": "7"}]', "train.json.*entry 1 has no 'template'"),
        ("train.json", "[{", "train.json.*not JSON"),
        ("train.json", LABELS["labels/train.json"].replace("Turning", "Burning"), r"5\.webm.*Burning left"),
        ("validation.json", LABELS["labels/train.json"], "clip 5 a second time"),
        ("test-answers.csv", "100,Turning left\n", "line 1: expected an id and a class"),
        ("test-answers.csv", "100;Turning left\n", "no line for the clip 41"),
    ],
)
def test_a_wrong_label_file_is_named(tmp_path, name, text, message):
    with pytest.raises(sdcore.SdError, match=message):
        prepare(tmp_path, labels={name: text})


def test_answers_as_a_spreadsheet_saves_them(tmp_path):
    text = '\ufeffid;class\r\n"41";"Turning left";\r\n\r\n100; Holding something, then dropping it\r\n'
    assert [row["label"] for row in prepare(tmp_path, labels={"test-answers.csv": text})["test"]] == [0, 2]


@pytest.mark.parametrize("damage", ["cut", "missing"])
def test_a_bad_slice_leaves_no_cache(tmp_path, damage):
    write_ssv2(tmp_path / "raw", CLIPS, LABELS)
    last = tmp_path / "raw" / f"{SSV2_STEM}-01"
    last.write_bytes(last.read_bytes()[:-300]) if damage == "cut" else last.unlink()
    with pytest.raises(sdcore.SourceError, match=SSV2_STEM):
        sdcore.prepare("ssv2", source=tmp_path / "raw", skip_checksum=True, offline=True, workers=1)
    with pytest.raises(sdcore.CacheNotFound):
        sdcore.load("ssv2")
