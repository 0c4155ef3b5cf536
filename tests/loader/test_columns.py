"""`ds[name]` gives what the rows give, in few reads."""

import importlib.util
import pickle

import numpy as np
import pytest

import sdcore
from sdcore import Columns, DatasetInfo, Features, Sequence, Split, Value
from support.numbers import LAYOUTS

FORMATS = [None, "numpy", "raw", *["torch"] * bool(importlib.util.find_spec("torch"))]


def check_columns(dataset):
    rows = [dataset[position] for position in range(len(dataset))]
    for name in dataset.column_names:
        for value, row in zip(dataset[name], rows, strict=True):
            assert type(value) is type(row[name]), name
            assert getattr(value, "dtype", None) == getattr(row[name], "dtype", None), name
            np.testing.assert_equal(
                *(v if isinstance(v, dict) else np.asarray(v) for v in (value, row[name]))
            )


@pytest.mark.parametrize("format", FORMATS)
def test_a_column_holds_what_its_rows_hold(either, format):
    dataset = either.with_format(format).rename_column("id", "number")
    for view in (dataset.shuffle(1)[:70], dataset[[5, 199, 5]], dataset[::-40], dataset[:0]):
        check_columns(view)
    assert dataset.with_transform(lambda row: 1 / 0)["text"][3] == "número 3"


@pytest.fixture
def lance_reads(monkeypatch):
    """The size of each table that Lance hands over."""
    import lance

    sizes, take = [], lance.LanceDataset.take

    def counted(*args, **kwargs):
        sizes.append((table := take(*args, **kwargs)).nbytes)
        return table

    monkeypatch.setattr(lance.LanceDataset, "take", counted)
    return sizes


def test_windows(lance_reads):
    sdcore.prepare("demo-video", split="train", video="frames", limit=2, variant="few", workers=1)
    windows = sdcore.load("demo-video@few", "train", window_length=2, hop_size=5).shuffle(0)
    assert len(windows["label"]) == len(windows) > 2 and not lance_reads
    check_columns(windows)


def recipe(count, features, columns):
    class Many(sdcore.BaseDatasetBuilder):
        SPLITS = {"train": Split()}

        def _info(self):
            return DatasetInfo(Features(features))

        def _generate_examples(self, data_path, split):
            yield 0, Columns(**columns(np.arange(count)))

    return Many


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_long_column_takes_few_reads(layout, lance_reads):
    many = recipe(150_000, {"n": Value("int32")}, lambda n: {"n": n})
    sdcore.prepare(many, format=layout, workers=1)
    dataset = sdcore.load("many", "train")
    assert dataset.shuffle(3)["n"] == np.random.default_rng(3).permutation(150_000).tolist()
    assert len(lance_reads) <= 3
    assert dataset.filter(lambda row: row["n"] % 50_000 == 1)["n"] == [1, 50_001, 100_001]
    assert len(lance_reads) < 50
    if "torch" in FORMATS:
        assert len(pickle.dumps(dataset[:5000].with_format("torch")["n"][0])) < 2000


def test_large_cells_are_read_a_few_at_a_time_and_only_when_asked_for(lance_reads):
    features = {
        "blob": Value("binary"),
        "maybe": Value("int8", nullable=True),
        "tags": Sequence(Value("int8")),
    }
    many = recipe(
        40,
        features,
        lambda n: {
            "blob": [bytes([i]) * 1_000_000 for i in n],
            "maybe": [i % 2 or None for i in n],
            "tags": [[i] * (i % 3) for i in n],
        },
    )
    sdcore.prepare(many, format="lance", workers=1)
    dataset = sdcore.load("many", "train")
    assert dataset["maybe"] == [None, 1] * 20 and dataset["tags"][:3] == [[], [1], [2, 2]]
    assert len(lance_reads) == 2
    assert dataset.select_columns(["tags", "maybe"]).table[2:3].to_pylist() == [
        {"tags": [2, 2], "maybe": None}
    ]
    assert sum(lance_reads) < 10_000
    assert [blob[0] for blob in dataset["blob"]] == list(range(40)) and max(lance_reads) < 20_000_000
