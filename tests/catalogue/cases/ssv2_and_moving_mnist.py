"""Something-Something V2 in each of its packagings, Moving MNIST, and the generated demo."""

import numpy as np

from support.catalogue import Case, Label, Rows, archive, pixels, write_archive
from support.video import (
    SSV2_CLASSES,
    SSV2_CLIPS,
    SSV2_STEM,
    SSV2_TEMPLATES,
    ssv2_files,
    ssv2_slices,
    write_ssv2,
)


def ssv2_rows(clips, answers=True):
    rows = {"train": [], "validation": [], "test": []}
    for clip, (split, label, _, _) in SSV2_CLIPS.items():
        row = {
            "video": clips[f"{SSV2_STEM}/{clip}.webm"],
            "id": clip,
            "label": Label(label, SSV2_CLASSES[label]),
            "template": SSV2_TEMPLATES[label],
            "caption": f"caption {clip}",
            "placeholders": ["cup"] * label,
        }
        if split == "test":
            row |= {"template": SSV2_CLASSES[label], "caption": "", "placeholders": []}
            row |= {} if answers else {"template": "", "label": -1}
        rows[split].append(row)
    return rows


def ssv2(folder):
    clips, labels = ssv2_files()
    write_ssv2(folder, clips, labels)
    return ssv2_rows(clips)


def ssv2_from_the_portal(folder):
    """One slice is a real zip, and the other a bare slice under a zip's name."""
    rows = ssv2(folder)
    first, second = folder / f"{SSV2_STEM}-00", folder / f"{SSV2_STEM}-01"
    write_archive(first.with_suffix(".zip"), {first.name: first.read_bytes()})
    first.unlink()
    second.rename(second.with_suffix(".zip"))
    return rows


def ssv2_older_release(folder):
    clips, labels = ssv2_files()
    for name, data in ssv2_slices(clips, 20).items():
        (folder / name).write_bytes(data)
    for key in ("labels", "train", "validation", "test"):
        (folder / f"something-something-v2-{key}.json").write_text(labels[f"labels/{key}.json"])
    return ssv2_rows(clips, answers=False)


def ssv2_joined(folder):
    clips, labels = ssv2_files()
    write_archive(folder / "20bn-something-something-download-package-labels.zip", labels)
    (folder / f"{SSV2_STEM}.tar.gz").write_bytes(archive("clips.tar.gz", clips))
    return ssv2_rows(clips)


def ssv2_unpacked(folder):
    clips, labels = ssv2_files()
    for name, data in (clips | {name: text.encode() for name, text in labels.items()}).items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(data)
    return {split: sorted(rows, key=lambda row: row["id"]) for split, rows in ssv2_rows(clips).items()}


def moving_mnist(folder):
    stored = pixels(0, 20, 3, 64, 64)
    np.save(folder / "mnist_test_seq.npy", stored)
    return {"test": [{"video": stored[:, sequence]} for sequence in range(3)]}


def demo_video(folder):
    def row(width, label):
        return {"video": lambda ref: (ref.width, ref.height, ref.fps) == (width, 96, 12), "label": label}

    return {
        "train": Rows(24, {0: row(171, Label(0, "down")), 23: row(144, Label(3, "up"))}),
        "test": Rows(8, {1: row(128, Label(1, "left"))}),
    }


CASES = [
    Case("ssv2", ssv2),
    Case("ssv2", ssv2_from_the_portal, note="zipped"),
    Case("ssv2", ssv2_older_release, note="older"),
    Case("ssv2", ssv2_joined, note="joined"),
    Case("ssv2", ssv2_unpacked, note="unpacked"),
    Case("moving-mnist", moving_mnist),
    Case("demo-video", demo_video, options={"source": None}),
]
