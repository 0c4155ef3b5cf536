"""`stratify`, `group` and `key` of `train_test_split`."""

import warnings
from collections import Counter

import numpy as np
import pytest

import sdcore
from sdcore import ClassLabel, Value
from support.numbers import ids
from support.steps import dataset
from support.video import encode, numbered, prepare_clips


@pytest.fixture
def visits():
    """300 visits of 60 patients. One patient in five is ill."""
    features = {"id": Value("int64"), "patient": Value("string"), "label": ClassLabel(names=["well", "ill"])}
    return dataset(
        features, [{"id": n, "patient": f"p{n % 60}", "label": int(n % 5 == 0)} for n in range(300)]
    )


def test_stratify_and_group_alone_and_together(visits):
    tests = set()
    for seed in range(5):
        for options in (
            {"stratify": "label"},
            {"group": "patient"},
            {"stratify": "label", "group": "patient"},
        ):
            train, test = visits.train_test_split(0.25, seed, **options).values()
            assert sorted(ids(train) + ids(test)) == list(range(300)) and len(test) == 75
            assert "stratify" not in options or Counter(test["label"]) == {0: 60, 1: 15}
            assert "group" not in options or not set(train["patient"]) & set(test["patient"])
            assert ids(visits.train_test_split(0.25, seed, **options)["test"]) == ids(test)
            tests.add(frozenset(ids(test)))
    assert len(tests) == 15


@pytest.mark.parametrize("key", ["id", "patient"])
def test_with_a_key_a_row_keeps_its_side_when_others_come(visits, key):
    train, test = visits.train_test_split(0.3, key=key).values()
    fewer = visits.shuffle(1)[:120]
    assert set(ids(fewer.train_test_split(0.3, key=key)["test"])) == set(ids(test)) & set(ids(fewer))
    assert 50 < len(test) < 130 and not set(train[key]) & set(test[key])
    assert set(ids(visits.train_test_split(0.3, 1, key=key)["test"])) != set(ids(test))


def test_a_second_split_by_key_needs_another_seed(visits):
    rest = visits.train_test_split(0.2, key="id")["train"]
    with pytest.raises(sdcore.UsageError, match="another seed"):
        rest.train_test_split(0.3, key="id")
    assert 0.22 < len(rest.train_test_split(0.3, 1, key="id")["test"]) / len(rest) < 0.38


def test_wrong_splits(visits):
    for options, message in [
        ({"stratify": "id"}, "another value in every row"),
        ({"group": "doctor"}, "names no column"),
        ({"key": "id", "stratify": "label"}, "neither stratify nor group"),
        ({"key": "id", "test_size": 10}, "a fraction"),
        ({"key": "label", "test_size": 0.01}, "leaves one side empty"),
    ]:
        with pytest.raises(sdcore.UsageError, match=message):
            visits.train_test_split(**options)


def test_windows_of_one_video_on_both_sides_warn_and_group_keeps_them_apart():
    address = prepare_clips({str(n): encode(numbered(8, first=n)) for n in range(4)})
    sdcore.convert(address, to="frames", workers=1)
    windows = sdcore.load("clips@frames", "train", window_length=2)
    with pytest.warns(sdcore.LeakWarning, match='group="video_idx"') as caught:
        windows.train_test_split(0.25)
    with warnings.catch_warnings(action="error"):
        train, test = windows.train_test_split(0.25, group="video_idx").values()
    assert not np.intersect1d(train["video_idx"], test["video_idx"]).size and len(test) == 7
    assert caught[0].filename == __file__
