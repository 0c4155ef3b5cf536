"""Two editions of a small video dataset, and which of them a cache holds."""

import shutil
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import sdcore
from sdcore.store.splits import SplitFolder
from support.catalogue import write_archive
from support.video import encode, numbered, numbers_of

SPLITS = {"train": range(10), "test": range(10, 13)}
FRAMES = 3
# One input is not a video, so that every cache has a list of skipped inputs among its files.
BAD_INPUT = "999.webm"


@dataclass(frozen=True)
class Layout:
    variant: str
    # As an option of `prepare`, and its value alone as `convert --to`.
    option: str
    value: str

    @property
    def address(self):
        return f"clips@{self.variant}"


LAYOUTS = {
    "arrow": Layout("arrow-path", "video", "path"),
    "lance": Layout("lance", "format", "lance"),
    "frames": Layout("frames", "video", "frames"),
}
PLAIN = Layout("arrow", "format", "arrow")


def numbers(edition, split):
    return [100 * (edition - 1) + FRAMES * row for row in SPLITS[split]]


@cache
def clip(number):
    return encode(numbered(FRAMES, first=number), fflags="bitexact")


class Material:
    """The raw files, and roots built from them once for tests to copy."""

    def __init__(self, folder):
        self.folder = folder
        self.recipe = Path(shutil.copy(Path(__file__).with_name("clips_recipe.py"), folder / "clips.py"))
        for edition in (1, 2):
            self.source(edition).mkdir()
            for split in SPLITS:
                files = [(f"{number}.webm", clip(number)) for number in numbers(edition, split)]
                files[5:5] = [(BAD_INPUT, b"not a video")] * (split == "train")
                write_archive(self.source(edition) / f"{split}.tar", dict(files))

    def source(self, edition):
        return self.folder / f"edition-{edition}"

    def command(self, layout, edition=1):
        flags = [f"--{layout.option}", layout.value, "--source", self.source(edition), "--on-error", "skip"]
        return ["prepare", self.recipe, *flags]

    def prepare(self, root, layout, edition=1, **options):
        options = {layout.option: layout.value, "on_error": "skip", "workers": 1, **options}
        return sdcore.prepare(self.recipe, source=self.source(edition), cache_dir=root, **options)

    def built(self, layout):
        root = self.folder / f"built-{layout.variant}"
        if not root.exists():
            self.prepare(root, layout)
        return root

    def copy(self, layout, root):
        shutil.copytree(self.built(layout), root, dirs_exist_ok=True)


def open_split(root, layout, split):
    windows = {"window_length": FRAMES} if layout.variant == "frames" else {}
    return sdcore.load(layout.address, split, cache_dir=root, **windows)


def edition_in(dataset, split):
    """Fails unless the rows are exactly those of one edition."""
    rows = list(dataset)
    found = [row["number"] for row in rows]
    assert found in (numbers(1, split), numbers(2, split))
    for row in rows:
        if isinstance(row["video"], sdcore.VideoRef):
            assert row["video"].bytes == clip(row["number"])
        else:
            assert numbers_of(row["video"]) == list(range(row["number"], row["number"] + FRAMES))
    return 1 if found == numbers(1, split) else 2


def holdings(root, layout):
    """For each split: the edition that it holds, "damaged" if `verify` says so, or "absent"."""
    checked = sdcore.verify(cache_dir=root).caches
    verdicts = {v.split: v for v in checked if v.path.parent.name == layout.variant.replace("-", "")}
    held = {}
    for split in SPLITS:
        if split in verdicts and verdicts[split].status != "ok":
            held[split] = "damaged"
            continue
        try:
            dataset = open_split(root, layout, split)
        except sdcore.CacheNotFound:
            assert split not in verdicts
            held[split] = "absent"
        else:
            assert split in verdicts
            assert skipped_in(verdicts[split].path) == [BAD_INPUT] * (split == "train")
            held[split] = edition_in(dataset, split)
    return held


def everywhere(state):
    return dict.fromkeys(SPLITS, state)


def skipped_in(split_folder):
    return [skipped.key for skipped in SplitFolder(split_folder).live().skipped_inputs()]


def files_in(root):
    """All but the lock files, which stay for good."""
    return sorted(path for path in root.rglob("*") if path.is_file() and path.parent.name != "_locks")


def builds_in(root):
    return sorted(path for path in root.glob("processed/*/*/*/*/*/builds/*") if not path.suffix)
