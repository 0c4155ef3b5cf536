"""A cache of many small files, stored class by class, whose every row can be checked on its own."""

import hashlib
import os
from contextlib import suppress

import sdcore

ROWS, CLASSES = 2048, 64


def noise(number, salt=0):
    return hashlib.shake_128(f"{number} {salt}".encode()).digest(1000)


def prepare_noise(root, salt=0, **options):
    """About 64 files of 32 rows."""

    class Noise(sdcore.BaseDatasetBuilder):
        def _info(self):
            return sdcore.DatasetInfo(
                {
                    "id": sdcore.Value("int64"),
                    "label": sdcore.ClassLabel(num_classes=CLASSES),
                    "noise": sdcore.Value("binary"),
                }
            )

        def _generate_examples(self, data_path, split):
            for n in range(ROWS):
                yield n, {"id": n, "label": n * CLASSES // ROWS, "noise": noise(n, salt)}

    sdcore.prepare(Noise, name="noise", cache_dir=root, workers=1, shard_size=36_000, **options)
    return root


def checked_ids(batches):
    ids = []
    for batch in batches:
        ids += batch["id"].tolist()
        assert list(batch["noise"]) == [noise(n) for n in batch["id"].tolist()]
    return ids


def disk_use(folder):
    """At some moment of the call. A file that goes may be followed by another, so each is looked at twice."""

    def listed():
        sizes = {}
        for entry in os.scandir(folder / "sd-scratch"):
            with suppress(FileNotFoundError):
                sizes[entry.name] = entry.stat().st_ino, -(-entry.stat().st_size // 4096) * 4096
        return set(sizes.items())

    return sum(size for _, (_, size) in listed() & listed())


def copies(folder):
    return sorted(path for path in (folder / "sd-scratch").iterdir() if path.name != "locks")
