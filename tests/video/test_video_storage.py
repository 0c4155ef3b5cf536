"""`VideoRef` in path and bytes storage, and conversions among the storages."""

import hashlib
import os
import pickle
import signal
import subprocess
import sys

import numpy as np
import PIL.Image
import pytest

import sdcore
from sdcore.features.base import Reading
from sdcore.features.video import feature as video
from sdcore.store.build import Build
from support.catalogue import pixels
from support.video import encode, numbered, numbers_of, prepare_clips

CLIPS = {"a": encode(numbered(9, 85)), "b": encode(numbered(6, first=9), "mp4", fps=30)}


def files_under(folder):
    return sorted(path for path in folder.rglob("*") if path.is_file())


@pytest.mark.parametrize("layout", ["arrow", "lance"])
@pytest.mark.parametrize("storage", ["path", "bytes"])
def test_a_ref_gives_the_file_and_what_was_measured(tmp_path, root, layout, storage):
    DataLoader = pytest.importorskip("torch.utils.data").DataLoader
    source = tmp_path / "My clip: 100%.WEBM"
    source.write_bytes(CLIPS["a"])
    clips = sdcore.load(prepare_clips({"a": source, "b": CLIPS["b"]}, format=layout, video=storage), "train")
    source.unlink()
    before = files_under(root)
    for loader_workers in (0, 1):
        (batch,) = DataLoader(clips, batch_size=2, num_workers=loader_workers, timeout=120 * loader_workers)
        first, second = batch["video"]
        assert [
            (r.extension, r.media_type, r.num_frames, r.width, r.height, r.fps) for r in (first, second)
        ] == [
            (".webm", "video/webm", 9, 85, 48, 12),
            (".mp4", "video/mp4", 6, 64, 48, 30),
        ]
        assert (first.mode, first.filename, first.duration) == (
            storage,
            source.name,
            pytest.approx(0.75, abs=0.01),
        )
        for ref, data in zip(batch["video"], CLIPS.values(), strict=True):
            assert ref.bytes == ref.path.read_bytes() == data
            assert (ref.size, ref.checksum) == (len(data), hashlib.sha256(data).hexdigest())
            assert ref.path.is_relative_to(root) == (storage == "path")
    assert files_under(root) == before


@pytest.mark.parametrize("layout", ["arrow", "lance"])
def test_a_row_and_its_pickle_hold_no_video(layout):
    clips = sdcore.load(prepare_clips({"noise": pixels(0, 8, 64, 64, 3)}, format=layout), "train")
    ref = clips[0]["video"]
    assert len(pickle.dumps(ref)) < 2000 and ref.size > 90_000
    assert pickle.loads(pickle.dumps(ref)).bytes == ref.bytes


def test_paths_of_inline_bytes_leak_nothing_even_when_killed(tmp_path):
    prepare_clips(CLIPS)
    (scratch := tmp_path / "scratch").mkdir()
    script = """
import os, psutil, signal, subprocess, sdcore
clips = sdcore.load("clips@it", "train")
held, name = clips[1]["video"].path, str(clips[0]["video"].path)
assert subprocess.check_output(["cat", name]) == clips[0]["video"].bytes
for _ in range(200):
    clips[0]["video"].path
assert held.read_bytes() == clips[1]["video"].bytes and not os.path.exists(name)
assert psutil.Process().num_fds() < 60
os.kill(os.getpid(), signal.SIGKILL)
"""
    done = subprocess.run([sys.executable, "-c", script], env={**os.environ, "TMPDIR": str(scratch)})
    assert (done.returncode, list(scratch.iterdir())) == (-signal.SIGKILL, [])


def test_a_staged_video_that_is_changed_or_gone_is_named():
    address = prepare_clips(CLIPS, video="path")
    path = sdcore.load(address, "train")[0]["video"].path
    path.write_bytes(CLIPS["a"][:-1] + b"?")
    with pytest.raises(sdcore.CacheDamaged, match=f"{path.name} does not match"):
        _ = sdcore.load(address, "train", verify=True)[0]["video"].bytes
    with pytest.raises(sdcore.CacheDamaged, match=path.name):
        sdcore.convert(address, to="bytes", variant="inline", workers=1, on_error="skip")
    path.unlink()
    with pytest.raises(sdcore.CacheDamaged, match=rf"{path.name} is missing(.|\n)*sd verify"):
        _ = sdcore.load(address, "train")[0]["video"].path


def test_conversions_keep_the_files_and_decode_nothing(monkeypatch):
    prepare_clips(CLIPS, variant="v0")
    first = [row["video"] for row in sdcore.load("clips@v0", "train")]
    monkeypatch.delattr(video, "scan")
    for step, (to, mode) in enumerate(
        [("path",) * 2, ("lance", "path"), ("bytes",) * 2, ("arrow", "bytes")], 1
    ):
        sdcore.convert(f"clips@v{step - 1}", to=to, variant=f"v{step}", workers=1)
        refs = [row["video"] for row in sdcore.load(f"clips@v{step}", "train")]
        assert [(ref.mode, ref.bytes) for ref in refs] == [(mode, data) for data in CLIPS.values()]
        assert all(np.array_equal(a.timestamps, b.timestamps) for a, b in zip(refs, first, strict=True))


def test_frames_do_not_become_video_again(sd):
    address = prepare_clips(CLIPS, video="frames")
    for to in ("bytes", "path"):
        assert "original video files cannot" in " ".join(
            sd("convert", address, "--to", to, code=2).stderr.split()
        )


def test_frame_options_need_frames():
    for options, message in [
        ({"codec": "jpeg"}, "only to frames"),
        ({"resize": 32}, "--resize applies to frames"),
        ({"video": "frames", "codec": "raw", "quality": 50}, "no --quality"),
    ]:
        with pytest.raises(sdcore.UsageError, match=message):
            prepare_clips(CLIPS, **options)


@pytest.mark.parametrize("storage", ["bytes", "frames"])
def test_inspect_counts_clips_and_shows_film_strips(sd, tmp_path, storage):
    address = prepare_clips({"a": CLIPS["a"], "b": encode(numbered(21))}, video=storage)
    sd("inspect", address, "--preview", tmp_path / "strips.png")
    assert PIL.Image.open(tmp_path / "strips.png").width > 6 * 48
    clips = sdcore.load(address, "train")
    assert len(clips) == (30 if storage == "frames" else 2)
    shown = str(sd.json("inspect", address))
    assert "'clips': 2" in shown and "'frames': 30" in shown and "'clips_under_16_frames': 1" in shown
    sd("verify", address, "--deep")


def test_a_film_strip_runs_from_the_first_frame_to_the_last():
    ref = sdcore.load(prepare_clips({"a": encode(numbered(21))}), "train")[0]["video"]
    strip = np.asarray(sdcore.Video().thumbnail(ref.cell, Reading(Build(ref.cache_dir)), 48))
    assert numbers_of([strip[:, x : x + 64] for x in range(0, strip.shape[1], 65)]) == [0, 4, 8, 12, 16, 20]


def test_arrays_are_stored_without_loss():
    colour, grey = pixels(0, 5, 7, 9, 3), pixels(1, 5, 6, 4)
    clips = {"colour": colour, "grey": video.VideoArray(grey, fps=4)}
    config = sdcore.VideoDecodeConfig(5, output="numpy", layout="THWC", dtype="uint8")
    files = sdcore.load(prepare_clips(clips), "train")
    stills = prepare_clips(clips, video="frames", codec="raw", variant="stills")
    for view in (files.set_video_decode(config), sdcore.load(stills, "train", window_length=5)):
        assert np.array_equal(view[0]["video"], colour)
        assert np.array_equal(view[1]["video"], grey[..., None].repeat(3, -1))
    assert [row["video"].fps for row in files] == [25, 4]
