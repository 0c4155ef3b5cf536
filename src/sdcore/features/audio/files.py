"""Decoding an audio file to its samples, in the narrowest type that holds them exactly."""

import io
import os
from pathlib import Path

import numpy as np

from sdcore.errors import BadInput
from sdcore.features.audio import framing as framing
from sdcore.features.audio.decoding import Sound, decode_sound, joined
from sdcore.features.audio.limits import MAX_ROW_BYTES, check_row_size

# Room for tags and cover art beside the largest row.
MAX_FILE_BYTES = MAX_ROW_BYTES + (64 << 20)

_FOR_LIBSNDFILE = (b"RIFF", b"RIFX", b"RF64", b"riff", b"FORM", b".snd", b"NIST", b"fLaC")
_LEFT_TO_FFMPEG = ("MPEG", "GSM", "MS_ADPCM", "IMA_ADPCM")
_UNKNOWN_LENGTH = (1 << 63) - 1
_WIDTHS = {"PCM_S8": 1, "PCM_U8": 1, "PCM_24": 3, "DOUBLE": 8}
_READ_AS = {"PCM_24": "int32", "PCM_32": "int32", "FLOAT": "float32", "DOUBLE": "float64"}


def read_audio(source: bytes | bytearray | memoryview | str | os.PathLike[str]) -> Sound:
    """Channels x time, and the sample rate. The content decides the format, not the file's name."""
    data = _read_file(Path(source)) if isinstance(source, str | os.PathLike) else bytes(source)
    if not data:
        raise BadInput("the audio file is empty")
    sounds: list[Sound] = []
    for file in framing.whole_files(data):
        sounds.append(_read_with_libsndfile(file) or decode_sound(file))
        check_row_size(sum(samples.nbytes for samples, _ in sounds[1:]))
    return joined(sounds)


def _read_file(path: Path) -> bytes:
    try:
        if (size := path.stat().st_size) > MAX_FILE_BYTES:
            check_row_size(size)
        return path.read_bytes()
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from error


def _read_with_libsndfile(data: bytes) -> Sound | None:
    """Uncompressed samples and FLAC; None for what FFmpeg should decode.

    FFmpeg takes thirty times as long over a short WAV clip and misreads big-endian WAV, and its release 8.0
    fails on a tag after FLAC.
    """
    if not data.startswith(_FOR_LIBSNDFILE):
        return None
    import soundfile

    try:
        file = soundfile.SoundFile(io.BytesIO(data))
    except soundfile.LibsndfileError:
        return None
    with file:
        has_own_order = file.format == "AIFF" and file.channels > 2 and b"CHAN" in data.partition(b"SSND")[0]
        if has_own_order or file.frames == _UNKNOWN_LENGTH or file.subtype.startswith(_LEFT_TO_FFMPEG):
            return None
        dtype = _READ_AS.get(file.subtype, "int16")
        width = _WIDTHS.get(file.subtype, np.dtype(dtype).itemsize)
        check_row_size(file.frames * file.channels * width)
        try:
            samples = file.read(file.frames, dtype, always_2d=True).T
        except soundfile.LibsndfileError as error:
            raise framing.damaged(error.error_string) from error
        if samples.shape[1] < file.frames:
            raise framing.cut_short(f"{samples.shape[1]:,} of its {file.frames:,} samples decode")
        return (samples >> 8).astype(np.int8) if width == 1 else samples, file.samplerate
