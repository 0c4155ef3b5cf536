"""A damaged file fails by name or is recorded as skipped. It never passes as a shorter clip."""

import json
from pathlib import Path

import numpy as np
import pytest

import sdcore
from sdcore.features.video.scan import scan
from support.catalogue import png
from support.environment import shared
from support.video import DECODERS, encode, ffmpeg, numbered, numbers_of, prepare_clips

GOOD = encode(numbered(24))


def noisy(container, **options):
    frames = numbered(40)
    frames[:, 30:] = np.random.default_rng(0).integers(0, 256, frames[:, 30:].shape)
    return encode(frames, container, **options)


def damaged_copies(data, zeroed=True):
    for share in np.linspace(0.1, 0.995, 9):
        at = int(len(data) * share)
        yield data[:at]
        if zeroed:
            yield data[:at].ljust(len(data), b"\0")
            yield (data[:at] + bytes(2048) + data[at + 2048 :])[: len(data)]


def frames_found(data):
    try:
        return scan(data)["num_frames"]
    except sdcore.BadInput:
        return None


@pytest.mark.parametrize(
    ("container", "options"),
    [
        ("webm", {}),
        ("matroska", {}),
        ("mp4", {}),
        ("mp4", {"movflags": "frag_keyframe+empty_moov"}),
        ("avi", {}),
    ],
)
def test_damage_never_shortens_a_clip(container, options):
    data = noisy(container, **options)
    assert frames_found(data) == 40
    assert {frames_found(copy) for copy in damaged_copies(data)} <= {None, 40}


@pytest.mark.parametrize(
    ("container", "codec"), [("mpegts", None), ("flv", None), ("ogg", "libvpx"), ("asf", "wmv2")]
)
def test_a_cut_is_found_in_rarer_containers(container, codec):
    data = noisy(container, codec=codec)
    assert frames_found(data) == 40
    assert {frames_found(copy) for copy in damaged_copies(data, zeroed=False)} <= {None, 40}


@pytest.mark.parametrize(
    "name", ["bear-vp9.webm", "h265_video.mp4", "nasa_13013_rotated.mp4", "ucf101_clip.avi"]
)
def test_a_cut_real_file_is_refused(name):
    data = shared(f"samples/videos/{name}").read_bytes()
    assert {frames_found(copy) for copy in damaged_copies(data, zeroed=False)} == {None}


def test_a_webm_of_unknown_size_is_held_against_its_duration():
    data = bytearray(encode(numbered(40), cluster_time_limit="500"))
    at = data.index(bytes.fromhex("18538067")) + 4
    data[at : at + 8] = bytes.fromhex("01ffffffffffffff")
    assert frames_found(bytes(data)) == 40
    cluster = bytes.fromhex("1f43b675")
    with pytest.raises(sdcore.BadInput, match=r"cut short: it ends at 1\.\d+ s of 3\.33 s"):
        scan(bytes(data[: data.index(cluster, len(data) // 2)]))


def test_sound_that_outlasts_the_picture_is_no_cut(tmp_path):
    (tmp_path / "in.webm").write_bytes(GOOD)
    for name in ("out.flv", "out.mkv", "out.avi"):
        ffmpeg("-i", tmp_path / "in.webm", "-f", "lavfi", "-i", "sine=d=5", tmp_path / name)
        assert frames_found(tmp_path / name) == 24


@pytest.mark.parametrize("storage", ["bytes", "path", "frames"])
def test_a_transport_stream_whose_clock_wraps_is_whole(tmp_path, storage):
    (tmp_path / "in.ts").write_bytes(encode(numbered(40), "mpegts"))
    ffmpeg("-i", tmp_path / "in.ts", "-c", "copy", "-output_ts_offset", 95441, tmp_path / "wrap.ts")
    assert np.frombuffer(scan(tmp_path / "wrap.ts")["pts"], "<i8")[[0, -1]].clip(-1, 1).tolist() == [-1, 1]
    clips = sdcore.load(prepare_clips({"wrap": tmp_path / "wrap.ts"}, video=storage), "train")
    if storage == "frames":
        assert [numbers_of(row["video"])[0] for row in clips] == list(range(40))
        return
    for decoder in ["auto", *DECODERS]:
        for count, sampling, expected in [(4, "uniform", [0, 13, 26, 39]), (20, "center", range(10, 30))]:
            config = sdcore.VideoDecodeConfig(
                count, sampling=sampling, decoder=decoder, output="numpy", layout="THWC", dtype="uint8"
            )
            assert numbers_of(clips.set_video_decode(config)[0]["video"]) == list(expected)


def test_joined_segments_are_refused_with_a_command_that_mends_them(tmp_path):
    (tmp_path / "in.ts").write_bytes(whole := noisy("mpegts"))
    ffmpeg(
        "-i", tmp_path / "in.ts", "-c", "copy", "-f", "segment", "-segment_time", 1, tmp_path / "part%d.ts"
    )
    (tmp_path / "joined.ts").write_bytes(b"".join(map(Path.read_bytes, sorted(tmp_path.glob("part*")))))
    with pytest.raises(sdcore.BadInput, match=r"(?s)joined from segments.*ffmpeg -i FILE -c copy NEW\.ts"):
        scan(tmp_path / "joined.ts")
    ffmpeg("-i", tmp_path / "joined.ts", "-c", "copy", tmp_path / "new.ts")
    assert frames_found(tmp_path / "new.ts") == 40
    middle = len(whole) // 188 // 2 * 188
    assert frames_found(whole[:middle] + whole[middle + 20 * 188 :]) is None


@pytest.fixture
def unusable(tmp_path):
    """Files that hold no whole video, with what the error must say of each."""
    (tmp_path / "cover.png").write_bytes(png(0, height=16, width=16))
    (tmp_path / "good.webm").write_bytes(GOOD)
    sound = ["-f", "lavfi", "-i", "sine=d=0.2"]
    ffmpeg(*sound, tmp_path / "sound.mp4")
    cover = [
        "-i",
        tmp_path / "cover.png",
        "-map",
        0,
        "-map",
        1,
        "-c:v",
        "png",
        "-disposition:v",
        "attached_pic",
    ]
    ffmpeg(*sound, *cover, tmp_path / "album.mp4")
    (tmp_path / "cut.webm").write_bytes(GOOD[: len(GOOD) * 2 // 3])
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "page.mp4").write_text("<html>Not found</html>" * 50)
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile good.webm\n")
    reasons = {
        "sound.mp4": "only sound",
        "album.mp4": "only sound",
        "cut.webm": "cut short",
        "empty.mp4": "is empty",
        "page.mp4": "not a video",
        "list.mp4": "not a video",
        "cover.png": "not a video",
        "absent.mp4": "is missing",
    }
    return {tmp_path / name: reason for name, reason in reasons.items()}


@pytest.mark.parametrize("storage", ["bytes", "path", "frames"])
def test_an_unusable_file_fails_the_build_by_name(unusable, storage):
    for path, reason in unusable.items():
        with pytest.raises(sdcore.BadInput, match=f"{path.name}.*{reason}"):
            prepare_clips({"good": GOOD, path.name: path}, video=storage)
        with pytest.raises(sdcore.CacheNotFound):
            sdcore.load("clips@it")


def test_skipped_files_are_recorded(sd, unusable):
    clips = {"first": GOOD, **{path.name: path for path in unusable}, "last": GOOD}
    address = prepare_clips(clips, on_error="skip")
    assert [row["label"] for row in sdcore.load(address, "train")] == [0, len(clips) - 1]
    shown = json.dumps(sd.json("inspect", address))
    assert all(path.name in shown for path in unusable)


def test_a_skipped_clip_leaves_no_frames_behind():
    broken = bytearray(encode(numbered(30, first=100), "mp4", movflags="frag_keyframe+empty_moov"))
    at = broken.rindex(b"mdat") + 4
    broken[at : at + 4] = b"\x7f\xff\xff\xff"
    with pytest.raises(sdcore.BadInput, match=r"corrupt after 2\d frames"):
        scan(bytes(broken))
    clips = {
        "a": encode(numbered(5)),
        "midway": bytes(broken),
        "label": GOOD,
        "b": encode(numbered(4, first=5)),
    }
    address = prepare_clips(clips, labels=[0, 1, "no such class", 3], video="frames", on_error="skip")
    rows = list(sdcore.load(address, "train"))
    assert [numbers_of(row["video"])[0] for row in rows] == list(range(9))
    assert [row["label"] for row in rows] == [0] * 5 + [3] * 4


@pytest.mark.parametrize("value", [None, 7, np.zeros((2, 4, 4), np.float32), np.zeros((0, 4, 4), np.uint8)])
def test_a_value_that_is_no_video_is_refused(value):
    with pytest.raises(sdcore.BadInput, match=r"'odd'.*expected"):
        prepare_clips({"odd": value})


def test_colours_that_no_job_could_read_fail_the_build():
    with pytest.raises(sdcore.BadInput, match="into RGB"):
        prepare_clips({"ycgco": encode(numbered(2), "mp4", options={"x264-params": "colormatrix=YCgCo"})})
