"""A small recipe whose rows can be worked out from a text file of numbers, one on a line."""

import numpy as np

import sdcore

LAYOUTS = ["arrow", "lance"]

RECIPE = """
import numpy as np
from sdcore import Array3D, BaseDatasetBuilder, ClassLabel, DatasetInfo, DatasetSource, DownloadInfo
from sdcore import Features, Image, Sequence, Value, Version


class Numbers(BaseDatasetBuilder):
    VERSION = Version("1.0.0")
    SOURCE = DatasetSource(
        citation="Counting, 1st edition",
        assets={"train": DownloadInfo(filename="train.txt"), "test": DownloadInfo(filename="test.txt")},
    )

    def _info(self):
        return DatasetInfo(Features({
            "id": Value("int64"),
            "image": Image(shape=(4, 6, 3)),
            "label": ClassLabel(names=["even", "odd"]),
            "text": Value("string"),
            "cube": Array3D((1, 2, 3), "float32"),
            "pair": Sequence(Value("int16"), length=2),
        }))

    def _generate_examples(self, data_path, split):
        for line in data_path.read_text().split():
            if line == "crash":
                raise RuntimeError("the disk hiccuped")
            n = int(line.rstrip("!"))
            yield f"line {line}", {
                "id": n,
                "image": (np.arange(72).reshape(4, 6, 3) + n).astype("uint8"),
                "label": "neither" if line.endswith("!") else ["even", "odd"][n % 2],
                "text": f"número {n}",
                "cube": np.arange(6).reshape(1, 2, 3) * n / 2,
                "pair": [n % 100, -1],
            }
"""


def image_of(number):
    return (np.arange(72).reshape(4, 6, 3) + number).astype("uint8")


class Numbers:
    """The recipe file and its sources in `folder`. Train holds 0..199, and test 1000..1019."""

    def __init__(self, folder):
        self.raw = folder / "raw"
        self.raw.mkdir(parents=True)
        self.recipe = folder / "numbers_recipe.py"
        self.recipe.write_text(RECIPE)
        self.write("train", range(200))
        self.write("test", range(1000, 1020))
        self.command = ["prepare", self.recipe, "--source", self.raw]

    def write(self, split, lines):
        (self.raw / f"{split}.txt").write_text("\n".join(map(str, lines)))

    def prepare(self, **options):
        return sdcore.prepare(self.recipe, **{"source": self.raw, "workers": 1, **options})


def ids(dataset):
    return [int(number) for number in dataset["id"]]


def data_files(address, split="train"):
    """The live build's files of rows, in row order."""
    build = sdcore.load(address, split)._reader.backend.build
    return [build.folder / file.path for file in build.manifest.files_of("rows")]


def flip_a_byte(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 0xFF
    path.write_bytes(content)


def snapshot(folder):
    """Every file with what would show a write to it."""
    return {
        path: (path.stat().st_size, path.stat().st_mtime_ns) for path in folder.rglob("*") if path.is_file()
    }
