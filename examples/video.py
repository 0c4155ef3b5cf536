"""Read batches of clips, each resized and cropped with one draw, and tell which way their ball rolls."""

import tempfile

import numpy as np

import sdcore

DIRECTIONS = {"down": (1, 0), "left": (0, -1), "right": (0, 1), "up": (-1, 0)}
DECODE = sdcore.VideoDecodeConfig(num_frames=8, decoder="av", output="numpy", layout="THWC", dtype="uint8")
STEPS = [{"type": "Resize", "size": [72, 72]}, {"type": "RandomCrop", "size": 64}]


def motion(clip: np.ndarray) -> np.ndarray:
    """From the bright pixels of an early frame to those of a late one, as (down, right)."""
    early, late = (np.argwhere(frame.min(-1) > 150).mean(0) for frame in (clip[1], clip[-2]))
    return late - early


def main(root: str) -> None:
    sdcore.prepare("demo-video", split="test", cache_dir=root)  # or: sd prepare demo-video
    clips = sdcore.load("demo-video", split="test", cache_dir=root)
    clips = clips.set_video_decode(DECODE).with_pipeline(STEPS)

    directions = np.array([DIRECTIONS[name] for name in clips.features["label"].names])
    right = 0
    for batch in clips.batches(4, shuffle=True, seed=0, threads=2):
        motions = np.array([motion(clip) for clip in batch["video"]])  # 4 x 8 x 64 x 64 x 3
        right += ((motions @ directions.T).argmax(1) == batch["label"]).sum()
    print(f"accuracy {right / len(clips):.2f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(folder)
