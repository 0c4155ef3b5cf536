"""Rows of every kind, gathered across record batches and files."""

import resource
import subprocess
import sys

import numpy as np
import pytest

import sdcore
from sdcore import Array, Columns, DatasetInfo, Features, Split, Value
from support.numbers import LAYOUTS, data_files


def wide(width, count):
    class Wide(sdcore.BaseDatasetBuilder):
        SPLITS = {"train": Split(rows=count)}

        def _info(self):
            columns = {"row": Array((width,), "uint16"), "odd": Value("bool"), "half": Value("float16")}
            return DatasetInfo(
                Features(columns, mask=Array((2,), "bool"), maybe=Value("int8", nullable=True))
            )

        def _generate_examples(self, data_path, split):
            for chunk in np.array_split(np.arange(count), 7):
                yield (
                    "chunk",
                    Columns(
                        row=(chunk[:, None] + np.arange(width)).astype("uint16"),
                        odd=chunk % 2 == 1,
                        half=chunk % 64 / 2,
                        mask=np.stack([chunk % 3 == 0, chunk % 5 == 0], 1),
                        maybe=[None if n % 4 else 7 for n in chunk],
                    ),
                )

    return Wide


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(("width", "count"), [(2001, 12_000), (40_000, 600)])
@pytest.mark.parametrize("shard_size", [None, "20MB"])
def test_a_gather_spans_batches_and_files(layout, width, count, shard_size):
    sdcore.prepare(wide(width, count), format=layout, shard_size=shard_size, workers=1)
    assert len(data_files("wide")) == (3 if shard_size else 1)
    chosen = np.r_[np.random.default_rng(0).integers(count, size=300), 0, count - 1, 0]
    (batch,) = sdcore.load("wide", "train").select(chosen).batches(len(chosen))
    assert np.array_equal(batch["row"], chosen[:, None] + np.arange(width))
    assert batch["odd"].tolist() == (chosen % 2 == 1).tolist()
    assert batch["half"].dtype == np.float16 and batch["half"].tolist() == (chosen % 64 / 2).tolist()
    assert batch["mask"].dtype == bool and batch["mask"][:, 1].tolist() == (chosen % 5 == 0).tolist()
    assert batch["maybe"] == [None if n % 4 else 7 for n in chosen]
    assert batch["row"].flags.writeable


@pytest.mark.parametrize("layout", LAYOUTS)
def test_300_shards_under_a_limit_of_64_open_files(numbers, layout):
    numbers.write("train", range(300))
    numbers.prepare(format=layout, shard_size=1, split="train")
    assert len(data_files("numbers")) == 300
    program = """
import sdcore
ds = sdcore.load("numbers", "train")
for shuffle in (True, "shards"):
    rows = [n for batch in ds.batches(200, shuffle, threads=2) for n in batch["id"].tolist()]
    print(sorted(rows) == list(range(300)))
"""
    output = subprocess.check_output(
        [sys.executable, "-c", program],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64)),
    )
    assert output.split() == [b"True", b"True"]
