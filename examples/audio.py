"""Cache a folder of WAV files of mixed rates and lengths, and read them as even batches at 8 kHz."""

import tempfile
from pathlib import Path

import numpy as np
import soundfile

import sdcore

NOTES = {"a": 440, "c": 523, "e": 659}
RATE = 8000
STEPS = [
    {"type": "Resample", "sample_rate": RATE},
    {"type": "CropOrPad", "seconds": 0.5, "position": "random"},
]


def write_notes(folder: Path) -> None:
    for note, pitch in NOTES.items():
        (folder / note).mkdir(parents=True)
        for take, (rate, seconds) in enumerate([(16_000, 0.3), (22_050, 1.0), (44_100, 0.6), (48_000, 2.0)]):
            time = np.arange(int(rate * seconds)) / rate
            soundfile.write(folder / note / f"{take}.wav", 0.5 * np.sin(2 * np.pi * pitch * time), rate)


def main(folder: Path) -> None:
    write_notes(folder / "notes")
    sdcore.prepare(folder / "notes", cache_dir=folder / "root")  # or: sd prepare ./notes
    notes = sdcore.load("notes", split="train", cache_dir=folder / "root").with_pipeline(STEPS)

    pitches = np.array([NOTES[name] for name in notes.features["label"].names])
    right = 0
    for batch in notes.batches(4, shuffle=True, seed=0):
        sound = batch["series"][:, 0]  # 4 x 4,000
        heard = np.abs(np.fft.rfft(sound)).argmax(1) * RATE / sound.shape[1]
        right += (np.abs(heard[:, None] - pitches).argmin(1) == batch["label"]).sum()
    print(f"accuracy {right / len(notes):.2f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
