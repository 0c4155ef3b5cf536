"""Generated videos whose frames say which frame they are, and a source shaped like Something-Something V2."""

import importlib.util
import io
import json
import subprocess
from fractions import Fraction

import av
import numpy as np

import sdcore
from support.catalogue import archive, write_archive
from support.environment import need_program

# torchcodec comes with the development tools. Without it, the tests that compare decoders try PyAV alone.
DECODERS = ["av", "torchcodec"] if importlib.util.find_spec("torchcodec") else ["av"]
_BITS = 8
_CODECS = {"webm": "libvpx-vp9", "avi": "mpeg4"}
_OPTIONS = {
    "libvpx-vp9": {"crf": "20", "deadline": "realtime", "cpu-used": "8"},
    "libx264": {"crf": "18", "preset": "veryfast"},
}


def numbered(count, width=64, height=48, first=0):
    """Frame n shows `first + n` in binary, as stripes across its top half, over a colour ramp."""
    frames = np.empty((count, height, width, 3), np.uint8)
    frames[...] = np.linspace((200, 60, 40), (40, 120, 220), width)
    bits = (np.arange(first, first + count)[:, None] >> (np.arange(width) * _BITS // width)) & 1
    frames[:, : height // 2] = (bits * 255)[:, None, :, None]
    return frames


def numbers_of(frames):
    """The numbers that T x H x W x 3 frames show, at any scale."""
    frames = np.asarray(frames)
    stripes = frames[
        :, frames.shape[1] // 4, ((np.arange(_BITS) + 0.5) * frames.shape[2] / _BITS).astype(int)
    ]
    return ((stripes.mean(-1) > 127) @ (1 << np.arange(_BITS))).tolist()


def encode(frames, container="webm", codec=None, fps=12, ticks=None, options=(), **container_options):
    """The bytes of a video. `ticks` gives each frame's time in units of 1 / fps."""
    codec, file = codec or _CODECS.get(container, "libx264"), io.BytesIO()
    with av.open(file, "w", container, container_options=container_options) as output:
        stream = output.add_stream(codec, fps, {"g": "8", **_OPTIONS.get(codec, {}), **dict(options)})
        encoder = stream.codec_context
        encoder.height, encoder.width = frames.shape[1:3]
        encoder.pix_fmt, encoder.thread_count = "yuv420p", 1
        for tick, picture in zip(ticks or range(len(frames)), frames, strict=True):
            frame = av.VideoFrame.from_ndarray(picture)
            frame.pts, frame.time_base = tick, Fraction(1, fps)
            output.mux(stream.encode(frame))
        output.mux(stream.encode())
    return file.getvalue()


def ffmpeg(*arguments):
    command = [need_program("ffmpeg"), "-v", "error", "-y", *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, stdin=subprocess.DEVNULL).stdout


def psnr(a, b):
    error = np.mean((np.asarray(a, np.float32) - np.asarray(b, np.float32)) ** 2)
    return 10 * np.log10(255**2 / max(error, 1e-9))


def prepare_clips(clips, name="clips", labels=None, **options):
    """Build a cache of the values in `clips`, a dict by key, and return its address."""

    class Clips(sdcore.BaseDatasetBuilder):
        def _info(self):
            return sdcore.DatasetInfo({"video": sdcore.Video(), "label": sdcore.ClassLabel(num_classes=1000)})

        def _generate_examples(self, data_path, split):
            for number, (key, clip) in enumerate(clips.items()):
                yield key, {"video": clip, "label": labels[number] if labels else number}

    sdcore.prepare(Clips, name=name, **{"workers": 1, "variant": "it", **options})
    return f"{name}@{options.get('variant', 'it')}"


SSV2_CLASSES = ["Holding something, then dropping it", "Something can't stand", "Turning left"]
# id: split, class, width, frames. The archive has them in this order, and the lists in the reverse.
SSV2_CLIPS = {
    "12": ("validation", 1, 64, 20),
    "7": ("train", 0, 85, 24),
    "100": ("test", 0, 85, 18),
    "3": ("train", 1, 59, 5),
    "41": ("test", 2, 48, 16),
    "5": ("train", 2, 72, 19),
}
SSV2_TEMPLATES = ["Holding [something], then dropping it", "[Something] can't stand", "Turning left"]
SSV2_STEM = "20bn-something-something-v2"


def ssv2_files():
    """The clips and the label files, each by its name in its archive."""
    clips = {
        f"{SSV2_STEM}/{clip}.webm": encode(numbered(count, width, first=int(clip)), fflags="bitexact")
        for clip, (_, _, width, count) in SSV2_CLIPS.items()
    }
    lists = {"train": [], "validation": [], "test": []}
    for clip, (split, label, _, _) in reversed(SSV2_CLIPS.items()):
        told = {
            "label": f"caption {clip}",
            "template": SSV2_TEMPLATES[label],
            "placeholders": ["cup"] * label,
        }
        lists[split].append({"id": clip, **({} if split == "test" else told)})
    labels = {f"labels/{split}.json": json.dumps(entries) for split, entries in lists.items()}
    labels["labels/labels.json"] = json.dumps({SSV2_CLASSES[n]: str(n) for n in (2, 0, 1)})
    labels["labels/test-answers.csv"] = "".join(
        f"{clip};{SSV2_CLASSES[label]}\n"
        for clip, (split, label, *_) in SSV2_CLIPS.items()
        if split == "test"
    )
    return clips, labels


def ssv2_slices(clips, count=2):
    whole = archive("clips.tar.gz", clips)
    size = -(-len(whole) // count)
    return {f"{SSV2_STEM}-{n:02}": whole[n * size : (n + 1) * size] for n in range(count)}


def write_ssv2(folder, clips, labels):
    write_archive(folder / "20bn-something-something-download-package-labels.zip", labels)
    for name, data in ssv2_slices(clips).items():
        (folder / name).write_bytes(data)
