"""Small audio files, and the rows that they must give."""

import io
import subprocess
import tempfile
import wave
from pathlib import Path

import numpy as np

from support.environment import need_program


def samples(seed, channels=1):
    """Noise of a length that depends on the seed, as int16 channels x time."""
    return np.random.default_rng(seed).integers(-32768, 32768, (channels, 40 + seed), dtype=np.int16)


def wav_bytes(values, rate):
    buffer = io.BytesIO()
    with wave.open(buffer, "wb") as file:
        file.setparams((len(values), 2, rate, 0, "NONE", ""))
        file.writeframes(values.T.tobytes())
    return buffer.getvalue()


def wav(seed, rate=16_000, channels=1):
    return wav_bytes(samples(seed, channels), rate)


def heard(seed, rate=16_000, channels=1):
    """What a row holds for `wav` with the same arguments."""
    return {"series": samples(seed, channels) / 32768, "sample_rate": rate}


def heard_in(path):
    """What a row holds for a 16-bit WAV file."""
    with wave.open(str(path)) as file:
        values = np.frombuffer(file.readframes(file.getnframes()), "<i2")
        return {
            "series": values.reshape(-1, file.getnchannels()).T / 32768,
            "sample_rate": file.getframerate(),
        }


def ffmpeg(data, *arguments, before=(), piped=False):
    """What the ffmpeg command makes of a file's bytes. It must have no error to report."""
    with tempfile.TemporaryDirectory() as folder:
        source, result = Path(folder, "source"), Path(folder, "result")
        source.write_bytes(data)
        command = [need_program("ffmpeg"), "-nostdin", "-v", "error", *before, "-i", source, *arguments]
        run = subprocess.run([*command, "-" if piped else result], capture_output=True, check=False)
        assert (run.returncode, run.stderr) == (0, b"")
        return run.stdout if piped else result.read_bytes()


def m4a(values, rate, codec="alac"):
    """One channel of int16 values."""
    import av

    buffer = io.BytesIO()
    with av.open(buffer, "w", format="mp4") as output:
        stream = output.add_stream(codec, rate=rate, layout="mono")
        stream.codec_context.format = "s16p" if codec == "alac" else "fltp"
        frame = av.AudioFrame.from_ndarray(values, format="s16p", layout="mono")
        frame.sample_rate = rate
        output.mux(stream.encode(frame))
        output.mux(stream.encode())
    return buffer.getvalue()
