"""What the ffmpeg command writes is read as it reads it, in one channel order, and refused when cut."""

import io
import struct
from functools import cache

import numpy as np
import PIL.Image
import pytest
import soundfile

import sdcore
from sdcore.errors import BadInput
from sdcore.features.audio.files import read_audio
from support.sound import ffmpeg, wav_bytes

RATE, LENGTH = 48_000, 60_000
PITCHES = [300, 500, 700, 60, 900, 1100, 1300, 1500]
KINDS = [
    *["webm libopus", "webm libvorbis", "matroska flac", "matroska aac", "ogg flac", "ogg libopus"],
    *["adts aac", "asf wmav2", "ac3 ac3", "eac3 eac3", "mp2 mp2", "wv wavpack", "tta tta", "caf alac"],
    *["wav libmp3lame", "wav adpcm_ms"],
]


@cache
def tones(channels=2, length=LENGTH):
    """A pitch for each channel, over noise that shows any shift."""
    sound = 0.3 * np.sin(2 * np.pi * np.outer(PITCHES[:channels], np.arange(length)) / RATE)
    sound += np.random.default_rng(0).uniform(-0.02, 0.02, sound.shape)
    return wav_bytes((sound * 32768).astype(np.int16), RATE)


@cache
def encoded(kind, channels=2):
    container, codec, *options = kind.split()
    return ffmpeg(tones(channels), "-c:a", codec, *options, "-f", container)


def read(data):
    samples, _ = read_audio(data)
    return samples / -np.iinfo(samples.dtype).min if samples.dtype.kind == "i" else samples


def reference(data, channels=2):
    return np.frombuffer(ffmpeg(data, "-vn", "-f", "f32le"), "<f4").reshape(-1, channels).T


def pitches(data):
    return abs(np.fft.rfft(read(data), RATE)).argmax(1).tolist()


@pytest.mark.parametrize("kind", KINDS)
def test_a_file_has_the_samples_of_the_command_and_is_refused_when_cut(kind):
    whole = encoded(kind)
    np.testing.assert_allclose(read(whole), reference(whole), atol=1e-4)
    for size in (30, len(whole) // 3 + 25, len(whole) * 9 // 10 + 25):
        with pytest.raises(BadInput):
            read(whole[:size])


def test_webm_with_no_length_is_read_and_refused_when_cut_within_a_block():
    live = ffmpeg(tones(), "-c:a", "libopus", "-f", "webm", "-live", "1", piped=True)
    assert read(live).shape == (2, LENGTH)
    with pytest.raises(BadInput, match="truncated"):
        read(live[:-50])


def test_opus_copied_out_of_webm_keeps_its_positions():
    click = np.zeros((1, RATE), np.int16)
    click[0, 10_000] = 26_000
    webm = ffmpeg(wav_bytes(click, RATE), "-c:a", "libopus", "-f", "webm")
    assert abs(read(ffmpeg(webm, "-c", "copy", "-f", "opus"))).argmax() == 10_000


def test_vorbis_cut_out_of_a_longer_file_keeps_its_end():
    whole = ffmpeg(tones(2, 3 * RATE), "-c:a", "libvorbis", "-f", "ogg")
    part = ffmpeg(whole, "-c", "copy", "-f", "ogg", before=["-ss", "1.3"])
    np.testing.assert_allclose(read(part)[:, -RATE:], read(whole)[:, -RATE:], atol=1e-5)


@pytest.mark.parametrize("kind", ["mp4 aac", "3gp aac", "mp4 libmp3lame"])
def test_mp4_ends_where_it_declares(kind):
    got = read(encoded(kind))
    # An edit list counts in milliseconds, and ffmpeg rounds down for MP3.
    assert LENGTH - (48 if "mp3" in kind else 0) <= got.shape[1] <= LENGTH
    np.testing.assert_allclose(got, reference(encoded(kind))[:, : got.shape[1]], atol=1e-4)


def test_apples_tag_gives_the_length_of_aac():
    def box(name, *parts):
        return struct.pack(">I4s", 8 + sum(map(len, parts)), name) + b"".join(parts)

    # As Apple writes it: whole frames and no edit list.
    plain = ffmpeg(tones(2, 59 * 1024), "-c:a", "aac", "-use_editlist", "0", "-f", "mp4")
    padding = reference(plain).shape[1] - 1024 - 59_900
    text = f" 00000000 00000400 {padding:08X} {59_900:016X}".encode()
    names = box(b"mean", bytes(4), b"com.apple.iTunes"), box(b"name", bytes(4), b"iTunSMPB")
    tag = box(b"----", *names, box(b"data", struct.pack(">II", 1, 0), text))
    start = plain.rindex(b"moov") - 4
    tagged = plain[:start] + box(b"moov", plain[start + 8 :], box(b"udta", tag))
    np.testing.assert_allclose(read(tagged), reference(plain)[:, 1024 : 1024 + 59_900], atol=1e-4)


@pytest.mark.parametrize(
    ("kind", "channels"),
    [
        *(
            (kind, 6)
            for kind in ["flac flac", "ogg libvorbis", "ogg libopus", "mp4 aac", "mp4 alac", "ac3 ac3"]
        ),
        *((kind, 8) for kind in ["ogg libvorbis", "webm libopus"]),
    ],
)
def test_channels_are_in_the_order_of_wav(kind, channels):
    assert pitches(encoded(kind, channels)) == PITCHES[:channels]


@pytest.mark.parametrize(("container", "chunk"), [("aiff", b"CHAN"), ("caf", b"chan")])
def test_raw_channels_in_the_order_of_film_are_sorted(container, chunk):
    data = bytearray(encoded(f"{container} pcm_s16be", 6))
    start = data.index(chunk) + (8 if container == "aiff" else 12)
    # Apple's layout MPEG_5_1_C: left, centre, right, two surrounds, low frequency.
    data[start : start + 8] = struct.pack(">HHI", 123, 6, 0)
    assert pitches(bytes(data)) == [PITCHES[index] for index in (0, 2, 1, 5, 3, 4)]


def test_amr_keeps_its_pauses_and_is_refused_when_cut():
    noise = np.random.default_rng(0)
    speech = b"#!AMR\n" + b"".join(b"\x3c" + noise.bytes(30) + b"\0" for _ in range(20))
    np.testing.assert_allclose(read(speech), reference(speech, 1), atol=1e-3)
    assert read(speech + b"\x7c" * 5 + speech[6:]).shape == (1, 45 * 160)
    with pytest.raises(BadInput, match="truncated"):
        read(speech[:-9])


@pytest.mark.parametrize("kind", ["mp3 libmp3lame", "mp4 aac"])
def test_cover_art_and_tags_that_are_not_utf8_change_nothing(kind, tmp_path):
    PIL.Image.new("RGB", (16, 16)).save(tmp_path / "cover.png")
    cover = ["-i", tmp_path / "cover.png", "-map", "0", "-map", "1", "-disposition:v", "attached_pic"]
    container, codec = kind.split()
    options = ["-c:v", "copy", "-c:a", codec, "-metadata", "title=abcde", "-f", container]
    data = ffmpeg(tones(), *cover, *options).replace(b"abcde", b"ab\xe9de")
    np.testing.assert_array_equal(read(data), read(encoded(kind)))


def test_of_several_tracks_the_default_one_is_read():
    tracks = [
        "-map",
        "0",
        "-map",
        "0",
        "-ac:a:1",
        "1",
        "-disposition:a:0",
        "0",
        "-disposition:a:1",
        "default",
    ]
    data = ffmpeg(tones(), *tracks, "-c:a", "flac", "-f", "matroska")
    np.testing.assert_array_equal(read(data), reference(data, 1))


def test_a_change_of_rate_is_refused():
    parts = [io.BytesIO(), io.BytesIO()]
    for part, rate in zip(parts, (8000, 16_000), strict=True):
        soundfile.write(part, np.zeros(1000), rate, format="OGG")
    with pytest.raises(BadInput, match="changes within the file"):
        read(b"".join(part.getvalue() for part in parts))


def test_a_folder_of_such_recordings_builds(tmp_path):
    files = {"a.aac": "adts aac", "b.mka": "matroska flac", "c.oga": "ogg flac", "d.wav": "webm libopus"}
    (tmp_path / "in").mkdir()
    for name, kind in files.items():
        (tmp_path / "in" / name).write_bytes(encoded(kind))
    sdcore.prepare(tmp_path / "in", name="sounds", workers=1)
    rows = list(sdcore.load("sounds", split="train"))
    assert [row["file_name"] for row in rows] == list(files)
    for row in rows:
        np.testing.assert_array_equal(row["series"], read(encoded(files[row["file_name"]])))
