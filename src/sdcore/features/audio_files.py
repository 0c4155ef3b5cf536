"""Decoding an audio file to its samples, in the narrowest type that holds them exactly."""

import io
import os
from pathlib import Path

import numpy as np

from sdcore.errors import BadInput
from sdcore.features import audio_framing as framing
from sdcore.features.ffmpeg import open_container
from sdcore.features.series import MAX_ROW_BYTES, check_row_size

AUDIO_SUFFIXES = frozenset(
    [
        ".wav",
        ".wave",
        ".flac",
        ".mp3",
        ".ogg",
        ".oga",
        ".opus",
        ".m4a",
        ".aif",
        ".aiff",
        ".aifc",
        ".au",
        ".sph",
    ]
)
# Room for tags and cover art beside the largest row.
MAX_FILE_BYTES = MAX_ROW_BYTES + (64 << 20)

_FORMATS = "WAV, FLAC, MP3, Ogg (Vorbis, Opus), M4A, AIFF, AU and NIST SPHERE"
_WIDTHS = {"PCM_S8": 1, "PCM_U8": 1, "PCM_24": 3, "DOUBLE": 8}
_READ_AS = {
    "PCM_24": "int32",
    "PCM_32": "int32",
    "DOUBLE": "float64",
    **dict.fromkeys(["FLOAT", "VORBIS", "OPUS", "MPEG_LAYER_III"], "float32"),
}

Sound = tuple[np.ndarray, int]


def read_audio(source: bytes | bytearray | memoryview | str | os.PathLike[str]) -> Sound:
    """Channels x time, and the sample rate. The content decides the format, not the file's name."""
    data = _read_file(Path(source)) if isinstance(source, str | os.PathLike) else bytes(source)
    if not data:
        raise BadInput("the audio file is empty")
    data = data[framing.skip_id3(data, 0) :]
    match data[:4]:
        case b"RIFF" | b"RIFX" | b"RF64" | b"FORM":
            return _read_with_libsndfile(framing.whole_chunks(data))
        case b".snd":
            framing.check_au(data)
        case b"NIST":
            framing.check_sphere(data)
        case b"OggS":
            framing.check_ogg(data)
        case b"fLaC":
            # libsndfile cannot read a stream whose encoder did not go back to fill in its length.
            if not framing.flac_length(data):
                return _read_with_ffmpeg(data, "flac")
        case _ if data[4:8] == b"ftyp":
            framing.check_boxes(data)
            return _read_with_ffmpeg(data, "mp4")
        case _ if frames := framing.mp3_frames(data):
            # libsndfile stops at its estimate of the length, which is short for some variable-rate files.
            return _read_with_ffmpeg(frames, "mp3")
        case _:
            raise BadInput("this is not an audio file of a known format", f"sd reads {_FORMATS}")
    return _read_with_libsndfile(data)


def _read_file(path: Path) -> bytes:
    try:
        if (size := path.stat().st_size) > MAX_FILE_BYTES:
            check_row_size(size)
        return path.read_bytes()
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from error


def _read_with_libsndfile(data: bytes) -> Sound:
    import soundfile

    try:
        with soundfile.SoundFile(io.BytesIO(data)) as file:
            dtype = _READ_AS.get(file.subtype, "int16")
            width = _WIDTHS.get(file.subtype, np.dtype(dtype).itemsize)
            check_row_size(file.frames * file.channels * width)
            samples = file.read(file.frames, dtype, always_2d=True).T
            if samples.shape[1] < file.frames:
                raise framing.cut_short(f"{samples.shape[1]:,} of its {file.frames:,} samples decode")
            return (samples >> 8).astype(np.int8) if width == 1 else samples, file.samplerate
    except soundfile.LibsndfileError as error:
        raise framing.damaged(error.error_string) from error


def _read_with_ffmpeg(data: bytes, container_format: str) -> Sound:
    import av

    pieces, forms, size, length = [], set(), 0, 0
    try:
        with open_container(data, [container_format]) as container:
            if not container.streams.audio or container.streams.audio[0].codec_context is None:
                raise BadInput("the file has no sound that can be decoded")
            stream = container.streams.audio[0]
            if container_format == "flac":
                stream.codec_context.options = {"err_detect": "crccheck+explode"}
            for frame in container.decode(stream):
                if container_format == "flac" and frame.pts != length:
                    raise framing.damaged(f"a frame is missing after sample {length:,}")
                length += frame.samples
                channels = frame.layout.nb_channels
                piece = frame.to_ndarray()
                pieces.append(piece if frame.format.is_planar else piece.reshape(-1, channels).T)
                forms.add((frame.sample_rate, channels, piece.dtype))
                size += piece.nbytes
                check_row_size(size)
    except av.FFmpegError as error:
        raise framing.damaged(str(error.strerror)) from error
    if not pieces:
        raise BadInput("there are no samples")
    if len(forms) > 1:
        raise BadInput("the sample rate or channel count changes within the file", "split it at the change")
    return np.concatenate(pieces, axis=1), forms.pop()[0]
