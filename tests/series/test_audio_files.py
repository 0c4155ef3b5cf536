"""Audio files of each format decode exactly, and one that is not whole never passes as a shorter clip."""

import io
import struct
from functools import cache
from pathlib import Path

import av
import numpy as np
import pytest
import soundfile
from hypothesis import given, settings, strategies as st

from sdcore.errors import BadInput
from sdcore.features import Audio
from sdcore.features.base import Reading
from support.sound import ffmpeg, m4a, samples, wav

RATE, LENGTH = 48_000, 30_000
TIME = np.arange(LENGTH) / RATE
SOUND = np.stack([0.5 * np.sin(TIME * 2000), np.random.default_rng(0).uniform(-0.3, 0.3, LENGTH)], 1)
BYTES_PER_SAMPLE = {
    "WAV/PCM_U8": 1,
    "WAV/PCM_16": 2,
    "WAV/PCM_24": 3,
    "WAV/PCM_32": 4,
    "WAV/FLOAT": 4,
    "WAV/DOUBLE": 8,
    "WAV/ULAW": 2,
    "WAVEX/PCM_24": 3,
    "RF64/PCM_16": 2,
    "W64/PCM_16": 2,
    "CAF/PCM_S8": 1,
    "CAF/PCM_24": 3,
    "CAF/ALAC_16": 2,
    "AIFF/PCM_16": 2,
    "AU/PCM_16": 2,
    "NIST/PCM_16": 2,
    "FLAC/PCM_S8": 1,
    "FLAC/PCM_16": 2,
    "FLAC/PCM_24": 3,
    "OGG/VORBIS": 4,
    "OGG/OPUS": 4,
    "MP3/MPEG_LAYER_III": 4,
}
TOLERANCE = {"MP3/MPEG_LAYER_III": 1e-5, "OGG/VORBIS": 1e-5, "OGG/OPUS": 1e-3}
ID3 = b"ID3\3\0\0\0\0\1\0" + bytes(128)


@cache
def written(kind):
    container, subtype = kind.split("/")
    buffer = io.BytesIO()
    soundfile.write(buffer, SOUND, RATE, subtype, format=container)
    return buffer.getvalue()


def piped(*arguments):
    """As FFmpeg writes to a pipe, where it cannot go back to fill in the length."""
    return ffmpeg(written("WAV/PCM_16"), *arguments, piped=True)


def read(value):
    return Audio().decode(Audio().encode(value, None), Reading(Path()))


@pytest.mark.parametrize("kind", BYTES_PER_SAMPLE)
def test_a_file_reads_as_its_samples_and_keeps_its_width(kind):
    cell = Audio().encode(written(kind), None)
    expected = soundfile.read(io.BytesIO(written(kind)), dtype="float32")[0].T
    got = Audio().decode(cell, Reading(Path()))
    assert (got.dtype, got.shape, cell["sample_rate"]) == (np.float32, (2, LENGTH), RATE)
    np.testing.assert_allclose(got, expected, rtol=0, atol=TOLERANCE.get(kind, 0))
    assert len(cell["samples"]) == 2 * LENGTH * BYTES_PER_SAMPLE[kind]
    assert Audio().encode(Audio().to_value(cell, Reading(Path())), None) == cell


@pytest.mark.parametrize("kind", [*BYTES_PER_SAMPLE, "m4a"])
def test_a_cut_file_is_refused(kind):
    whole = m4a(samples(9000), RATE, "aac") if kind == "m4a" else written(kind)
    assert read(whole).size >= 9000
    boundaries = [i for i in range(1, len(whole)) if whole.startswith((b"OggS", b"\xff\xfb", b"\xff\xf8"), i)]
    for size in [0, 3, 20, 44, 50, len(whole) // 2, len(whole) - 200, len(whole) - 2, *boundaries[-3:]]:
        with pytest.raises(BadInput):
            read(whole[:size])


@pytest.mark.parametrize("kind", ["FLAC/PCM_16", "OGG/VORBIS", "OGG/OPUS", "MP3/MPEG_LAYER_III", "piped"])
@pytest.mark.parametrize("filler", [b"", bytes(2000)], ids=["missing", "zeroed"])
def test_a_compressed_file_with_a_hole_is_refused(kind, filler):
    whole = piped("-f", "flac") if kind == "piped" else written(kind)
    middle = len(whole) // 2
    with pytest.raises(BadInput, match=r"corrupt|truncated"):
        read(whole[:middle] + filler + whole[middle + 2000 :])


@pytest.mark.parametrize("length", [0, 0x7FFFF000, 0x7FFFFFFF, 0x80000000, 0xFFFFFFFF])
def test_a_streamed_wav_is_read_to_its_end(length):
    data = bytearray(wav(1))
    data[4:8], data[40:44] = struct.pack("<I", min(length + 36, 0xFFFFFFFF)), struct.pack("<I", length)
    np.testing.assert_array_equal(read(data), samples(1) / 32768)


@pytest.mark.parametrize("container", ["wav", "flac", "aiff", "au"])
def test_a_piped_file_is_read_to_its_end(container):
    np.testing.assert_array_equal(read(piped("-f", container)), read(written("WAV/PCM_16")))


def test_an_mp3_without_a_length_is_read_past_any_estimate_and_refused_when_cut():
    data = piped("-q:a", "4", "-f", "mp3")
    assert LENGTH <= read(data).shape[1] < LENGTH + 2400
    with pytest.raises(BadInput, match="ends within a frame"):
        read(data[:-7])


@pytest.mark.parametrize("kind", ["MP3/MPEG_LAYER_III", "FLAC/PCM_16", "WAV/PCM_16", "OGG/VORBIS"])
@pytest.mark.parametrize("ending", [b"TAG" + b"x" * 125, b"APETAGEX" + bytes(24), ID3])
def test_tags_change_nothing(kind, ending):
    np.testing.assert_array_equal(read(ID3 + written(kind) + ending), read(written(kind)))


@pytest.mark.parametrize("kind", ["MP3/MPEG_LAYER_III", "OGG/VORBIS", "FLAC/PCM_16"])
def test_joined_files_never_pass_as_the_first_alone(kind):
    joined = read(written(kind) * 2)
    if "MP3" not in kind:
        np.testing.assert_array_equal(joined, np.tile(read(written(kind)), 2))
    else:
        assert joined.shape[1] >= 2 * LENGTH


def test_joined_flac_files_must_each_be_whole():
    whole = written("FLAC/PCM_16")
    unsized = ffmpeg(whole, "-f", "flac", piped=True)
    np.testing.assert_array_equal(read(unsized + whole + ID3 + whole), np.tile(read(whole), 3))
    for data in (whole[:-200] + whole, whole + whole[:-200]):
        with pytest.raises(BadInput, match="truncated"):
            read(data)


@pytest.mark.parametrize("kind", ["WAV", "RF64", "W64", "AIFF", "AU", "m4a"])
def test_joined_files_of_which_one_would_be_read_are_refused(kind):
    whole = m4a(samples(9000), RATE) if kind == "m4a" else written(f"{kind}/PCM_16")
    with pytest.raises(BadInput, match="joined"):
        read(whole * 2)


@pytest.mark.parametrize("container", ["WAV", "RF64", "W64", "AIFF", "AU"])
def test_sound_past_a_stale_length_is_refused(container):
    start = io.BytesIO()
    soundfile.write(start, SOUND[:1000], RATE, "PCM_16", format=container)
    stale = start.getvalue() + written(f"{container}/PCM_16")[start.getbuffer().nbytes :]
    with pytest.raises(BadInput, match="116,000 bytes past the length in its header"):
        read(stale)
    if container == "WAV":
        mended = ffmpeg(stale, "-c", "copy", "-f", "wav", before=["-ignore_length", "1"])
        np.testing.assert_array_equal(read(mended), read(written("WAV/PCM_16")))


@pytest.mark.parametrize(("kind", "order"), [("WAV/PCM_16", "<I"), ("AIFF/PCM_16", ">I")])
def test_chunks_tags_and_padding_after_the_samples_change_nothing(kind, order):
    art = np.random.default_rng(0).bytes(16_383)
    chunk = struct.pack(order, len(art)) + art
    tag = b"ID3\3\0\0\0\0\x7f\x7f" + art
    for ending in [
        b"ID3 " + chunk + b"\0_PMX" + chunk + b"own " + chunk + b"TAG" + b"x" * 125,
        b"id3 " + chunk[:-9],
        bytes(9) + tag,
        b"APETAGEX" + struct.pack("<II", 2000, len(art)) + bytes(16) + art,
        bytes(70_000),
        b"\xff" * 70_000,
        art[:500],
    ]:
        np.testing.assert_array_equal(read(written(kind) + ending), read(written(kind)))


@pytest.mark.parametrize(
    "arguments",
    [
        "-f mpegts -c:a aac",
        "-f mpegts -c:a ac3 -mpegts_m2ts_mode 1",
        "-f mpeg -c:a mp2",
        "-f vob -c:a ac3",
        "-f flv -c:a aac",
        "-f flv -c:a mp3",
        "-f avi -c:a mp3",
        "-f avi -c:a pcm_s16le",
        "-f mxf_opatom -ac 1",
    ],
)
def test_sound_in_a_container_for_video_reads_as_ffmpeg_reads_it_unless_cut(arguments):
    data = ffmpeg(written("WAV/PCM_16"), *arguments.split())
    got = read(data)
    expected = np.frombuffer(ffmpeg(data, "-f", "f32le"), "<f4").reshape(-1, len(got)).T
    assert got.shape[1] >= LENGTH
    np.testing.assert_allclose(got, expected, atol=1e-4)
    cuts = [len(data) // 3 + 101, len(data) // 2 + 101]
    if "-f mpeg" not in arguments and "vob" not in arguments:
        with av.open(io.BytesIO(data)) as container:
            cuts.append([packet.pos for packet in container.demux() if packet.pos][-1])
    for size in cuts:
        with pytest.raises(BadInput, match=r"truncated|cut short"):
            read(data[:size])


def test_sound_in_a_transport_stream_that_lost_packets_is_refused():
    data = ffmpeg(written("WAV/PCM_16"), "-f", "mpegts")
    middle = len(data) // 188 // 2 * 188
    for start in range(middle, middle + 20 * 188, 188):
        with pytest.raises(BadInput, match="corrupt"):
            read(data[:start] + data[start + 7 * 188 :])
    with pytest.raises(BadInput, match="ends within a block"):
        read(data[:-188])


@pytest.mark.parametrize(
    "ending",
    [b"saved by some tool\n" * 20, bytes(5000), np.random.default_rng(0).bytes(9000)],
    ids=["text", "zeros", "noise"],
)
def test_stray_bytes_around_the_promised_frames_of_an_mp3_change_nothing(ending):
    whole = written("MP3/MPEG_LAYER_III")
    np.testing.assert_array_equal(read(ID3 + b"stray" + whole + ending), read(whole))
    with pytest.raises(BadInput, match="truncated"):
        read(whole[: len(whole) // 2] + ending)


def test_an_mp3_that_starts_within_a_frame_is_read_from_the_next():
    bare = piped("-f", "mp3", "-id3v2_version", "0")
    late, whole = read(bare[100:]), read(bare)
    assert late.shape[1] == whole.shape[1] - 1152
    np.testing.assert_allclose(late[:, -20_000:], whole[:, -20_000:], atol=1e-5)


@pytest.mark.parametrize("length", [50, 1000, 7001])
@pytest.mark.parametrize("gain", [0, 1])
def test_a_short_vorbis_clip_has_the_length_that_it_was_written_with(length, gain):
    buffer = io.BytesIO()
    soundfile.write(buffer, gain * SOUND[:length], RATE, format="OGG")
    expected = soundfile.read(io.BytesIO(buffer.getvalue()))[0].T
    assert expected.shape == (2, length)
    np.testing.assert_allclose(read(buffer.getvalue()), expected, atol=1e-5)


def test_a_big_endian_wav_is_read_right():
    buffer = io.BytesIO()
    soundfile.write(buffer, samples(1).T, RATE, endian="BIG", format="WAV")
    np.testing.assert_array_equal(read(buffer.getvalue()), samples(1) / 32768)


@pytest.mark.parametrize(
    "playlist",
    ["ffconcat version 1.0\nfile other.wav\n", "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nother.wav\n"],
)
def test_a_playlist_is_not_followed(playlist, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("other.wav").write_bytes(wav(1))
    with pytest.raises(BadInput, match="not an audio file"):
        read(playlist.encode())


def test_a_failure_of_the_decoder_itself_is_not_blamed_on_the_file(monkeypatch):
    def fail(*arguments, **options):
        raise av.error.MemoryError(12, "Cannot allocate memory")

    monkeypatch.setattr(av, "open", fail)
    with pytest.raises(MemoryError):
        read(written("OGG/OPUS"))


def test_floats_past_full_scale_are_stored_whole_and_read_clipped():
    cell = Audio().encode((np.array([1.5, -2, 0.25], np.float32), RATE), None)
    assert Audio().decode(cell, Reading(Path())).tolist() == [[1, -1, 0.25]]
    assert Audio().decode(cell, Reading(Path(), decode=False)).tolist() == [[1.5, -2, 0.25]]


def test_a_row_past_the_limit_is_refused_from_its_header_or_size(tmp_path):
    flac = bytearray(written("FLAC/PCM_16"))
    flac[21] |= 0x0F
    with (tmp_path / "long.wav").open("wb") as file:
        file.truncate(3 << 30)
    for value in (flac, tmp_path / "long.wav"):
        with pytest.raises(BadInput, match="2,000,000,000 bytes"):
            read(value)


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (b"<html>Not found</html>", "not an audio file"),
        (b"#EXTM3U\nother.wav\n", "not an audio file"),
        (wav(0)[:4] + struct.pack("<I", 36) + wav(0)[8:40] + bytes(4), "no samples"),
        (Path("absent.wav"), "cannot read absent.wav"),
        (SOUND, "expected an audio file or"),
        ((SOUND, RATE), "1024 channels"),
        (([1, 2, 3], RATE), "no known full scale"),
        ((SOUND.T, 0), "not a sample rate"),
    ],
    ids=range(8),
)
def test_what_is_no_sound_is_refused_with_its_cause(value, message):
    with pytest.raises(BadInput, match=message):
        read(value)


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(st.sampled_from(list(BYTES_PER_SAMPLE)), st.integers(0, 90), st.binary(min_size=1, max_size=4))
def test_a_garbled_header_gives_sound_or_a_bad_input(kind, position, noise):
    data = bytearray(written(kind))
    data[position : position + len(noise)] = noise
    try:
        sound = read(data)
    except BadInput:
        return
    assert sound.ndim == 2
    assert not (abs(sound) > 1).any()
