import shutil

import numpy as np
import pytest

import sdcore
from support.numbers import data_files, flip_a_byte, ids


def test_there_and_back_without_raw_files(sd, numbers):
    numbers.prepare(shard_size=4000)
    original = sdcore.load("numbers", "train").table
    shutil.rmtree(numbers.recipe.parent)
    assert 'sdcore.load("numbers@lance"' in sd("convert", "numbers", "--to", "lance", "--workers", 2).stdout
    sdcore.convert("numbers@lance", "arrow", variant="back", shard_size="1MB")
    assert len(data_files("numbers@back")) == 1
    for address in ("numbers@lance", "numbers@back"):
        assert sdcore.load(address, "train").table.equals(original)


def test_it_is_up_to_date_until_its_source_is_rebuilt(numbers):
    numbers.prepare()
    sdcore.convert("numbers", "lance")
    for result in (
        sdcore.convert("numbers", "lance"),
        sdcore.convert("numbers", "arrow"),
        numbers.prepare(format="lance"),
    ):
        assert {split.status for split in result.splits} == {"up to date"}
    numbers.write("train", [8, 9])
    numbers.prepare()
    assert "convert it again" in sdcore.inspect("numbers@lance").caches[0].warning
    assert [split.status for split in sdcore.convert("numbers", "lance").splits] == ["built", "up to date"]
    assert ids(sdcore.load("numbers@lance", "train")) == [8, 9]


def test_changes_add_up_in_the_rows_and_in_the_name(numbers):
    numbers.prepare(resize=2)
    assert (
        sdcore.convert("numbers@arrow-2", "lance", limit=3, split="test").address == "numbers@lance-2-limit3"
    )
    converted = sdcore.load("numbers@lance-2-limit3")
    assert list(converted) == ["test"] and ids(converted["test"]) == [1000, 1001, 1002]
    assert np.array_equal(converted["test"][2]["image"], sdcore.load("numbers@arrow-2", "test")[2]["image"])


def test_damage_does_not_pass_into_a_new_variant(sd, numbers):
    numbers.prepare()
    flip_a_byte(data_files("numbers")[0])
    assert "sd verify" in sd("convert", "numbers", "--to", "lance", code=3).stderr
    with pytest.raises(sdcore.CacheNotFound):
        sdcore.load("numbers@lance")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"to": "csv"}, "--to is 'csv'"),
        ({"to": "frames"}, "no video column"),
        ({"to": "arrow", "force": True}, "onto itself"),
        ({"to": "lance", "format": "arrow"}, "contradicts --format"),
        ({"to": "lance", "name": "x"}, "keeps the dataset's name"),
    ],
)
def test_wrong_usage(numbers, options, cause):
    numbers.prepare()
    with pytest.raises(sdcore.UsageError, match=cause):
        sdcore.convert("numbers", **options)
