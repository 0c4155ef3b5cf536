"""Small caches to copy, and ways to compare and to damage the copies."""

import json
from pathlib import Path

import sdcore
from sdcore.store.manifest import with_checksum
from support.video import encode, numbered


def prepare_clips(root, count=6, name="clips", first=0, **options):
    """Two splits of generated videos. The files are written beside the root, and stay the same."""
    folder = Path(root).parent / f"source-{first}-{count}"
    for number in range(count):
        path = folder / ("test" if number < 2 else "train") / f"class {number % 2}" / f"{number}.webm"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(encode(numbered(6, first=first + 10 * number)))
    return sdcore.prepare(folder, name=name, cache_dir=root, workers=1, **options).address


def prepare_noise(root, rows, row_bytes, name="noise", **options):
    import numpy as np

    class Noise(sdcore.BaseDatasetBuilder):
        def _info(self):
            return sdcore.DatasetInfo({"pixels": sdcore.Image(shape=(1, row_bytes))})

        def _generate_examples(self, data_path, split):
            yield (
                "all",
                sdcore.Columns(
                    {"pixels": np.random.default_rng(0).integers(0, 256, (rows, 1, row_bytes), np.uint8)}
                ),
            )

    return sdcore.prepare(Noise, name=name, cache_dir=root, workers=1, **options).address


def videos(root, address, split="train"):
    return [
        (bytes(row["video"].bytes), row["label"]) for row in sdcore.load(address, split=split, cache_dir=root)
    ]


def live_folder(root, address, split="train"):
    (entry,) = [each for each in sdcore.inspect(address, cache_dir=root).caches if each.split == split]
    return entry.build_path


def data_files(folder):
    """A build's files and their contents. Each copy has a manifest of its own."""
    paths = [path for path in folder.rglob("*") if path.is_file() and path != folder / "manifest.json"]
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def flipped(content):
    middle = len(content) // 2
    return content[:middle] + bytes([content[middle] ^ 1]) + content[middle + 1 :]


def flip(path):
    path.write_bytes(flipped(path.read_bytes()))


def forged(content, change):
    """A manifest that `change` has edited, with a checksum that fits."""
    body = json.loads(content)
    change(body)
    return with_checksum(body)


class Stop(Exception):
    pass


def after_files(count, action=None):
    """A progress callback that acts once `count` files are copied. By default it raises Stop."""
    seen = []

    def report(event):
        if getattr(event, "task", "").startswith("copying"):
            seen.append(event)
            if len(seen) == count:
                if action is None:
                    raise Stop
                action()

    return report
