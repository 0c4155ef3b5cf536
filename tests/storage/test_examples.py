"""An example has to agree with `_info()`, however the recipe yields it."""

import os

import numpy as np
import pytest

import sdcore
from sdcore import Array3D, ClassLabel, Columns, DatasetInfo, Features, Image, Sequence, Split, Value


def recipe(feature, examples, rows=None):
    class Probe(sdcore.BaseDatasetBuilder):
        SPLITS = {"train": Split(rows=rows)}

        def _info(self):
            return DatasetInfo(Features(x=feature))

        def _generate_examples(self, data_path, split):
            yield from examples

    return Probe


@pytest.mark.parametrize(
    ("feature", "value"),
    [
        (Value("int8"), 300),
        (Value("uint8"), -1),
        (Value("int64"), 1.5),
        (Value("int64"), "7"),
        (Value("int64"), 2**70),
        (Value("int64"), None),
        (Value("int64"), [1]),
        (Value("float32"), 1e300),
        (Value("bool"), 2),
        (Value("string"), 7),
        (Value("string"), "\udcff"),
        (Value("binary"), "text"),
        (ClassLabel(names=["cat"]), "dog"),
        (ClassLabel(names=["cat"]), 1),
        (ClassLabel(names=["cat"]), -1),
        (ClassLabel(names=["crane", "crane"]), "crane"),
        (Sequence(Value("string")), "abc"),
        (Sequence(Value("int8"), length=2), [1]),
        (Sequence(Value("int8")), np.array([1000])),
        (Array3D((1, 2, 3)), np.zeros((3, 2, 1), "uint8")),
        (Array3D((1, 1, 1)), np.full((1, 1, 1), 0.5)),
        (Image(), b"not a picture"),
        (Value("string"), (n for n in ())),
    ],
)
def test_a_wrong_value_names_recipe_example_and_field(feature, value):
    with pytest.raises(sdcore.BadInput, match=r"probe: example 'seventh': (field 'x'|it cannot be handed)"):
        sdcore.prepare(recipe(feature, [("seventh", {"x": value})]))


def test_missing_and_undeclared_fields_are_named():
    with pytest.raises(sdcore.BadInput, match=r"field 'x' is missing; field 'y' is not in _info"):
        sdcore.prepare(recipe(Value("int8"), [(0, {"y": 1})]))


def test_a_bad_row_among_columns_is_named_and_can_be_skipped():
    probe = recipe(ClassLabel(num_classes=3), [("block", Columns(x=np.array([0, 1, 9, 2])))])
    with pytest.raises(sdcore.BadInput, match=r"'block\[2\]': field 'x'"):
        sdcore.prepare(probe)
    sdcore.prepare(probe, on_error="skip")
    assert sdcore.load("probe", "train")["x"] == [0, 1, 2]


def test_a_recipe_may_fill_one_buffer_again():
    def examples(buffer):
        for number in range(3):
            buffer[:] = number
            yield number, {"x": buffer}

    sdcore.prepare(recipe(sdcore.Array((2,)), examples(np.zeros(2, "uint8"))))
    assert [row.tolist() for row in sdcore.load("probe", "train")["x"]] == [[0, 0], [1, 1], [2, 2]]


@pytest.mark.parametrize(
    ("examples", "rows", "message"),
    [
        ([], None, "has no rows"),
        ([(0, {"x": 1})], 2, "has 1 rows, and the recipe expects 2"),
        ([{"x": 1}], 1, "yield key"),
    ],
)
def test_a_split_that_is_empty_short_or_malformed_is_not_published(examples, rows, message):
    with pytest.raises(sdcore.SdError, match=message):
        sdcore.prepare(recipe(Value("int8"), examples, rows))
    assert sdcore.inspect().caches == []


class InParts(sdcore.BaseDatasetBuilder):
    def _info(self):
        return DatasetInfo(Features(n=Value("int64"), pid=Value("int64")))

    def _parts(self, data_path, split):
        return range(0, 40, 10)

    def _generate_part(self, data_path, split, part):
        yield from ((n, {"n": n, "pid": os.getpid()}) for n in range(part, part + 10))


def test_independent_parts_run_in_workers_and_keep_their_order(sd):
    with sd.start("prepare", __file__, "--workers", 2) as process:
        assert process.wait() == 0
    rows = sdcore.load("inparts", "train")
    assert rows["n"] == list(range(40)) and process.pid not in rows["pid"]
    sd("prepare", __file__, "--limit", 15)
    reader = sdcore.load("inparts@arrow-limit15", "train")
    assert reader["n"] == list(range(15))


def test_one_pass_routes_rows_to_splits():
    passes = []

    class Routed(sdcore.BaseDatasetBuilder):
        SPLITS = {"train": Split(), "test": Split()}

        def _info(self):
            return DatasetInfo(Features(n=Value("int64")))

        def _generate_routed(self, splits):
            passes.append(list(splits))
            yield from (("test" if n % 3 == 0 else "train", n, {"n": n}) for n in range(7))

    sdcore.prepare(Routed)
    assert {split: rows["n"] for split, rows in sdcore.load("routed").items()} == {
        "train": [1, 2, 4, 5],
        "test": [0, 3, 6],
    }
    assert passes == [["train", "test"]]
