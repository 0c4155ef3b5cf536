"""`sdcore.concat` and `sdcore.mix`."""

import pickle
from collections import Counter

import numpy as np
import pytest

import sdcore
from sdcore import ClassLabel, Image, Sequence, Value
from support import annotated
from support.numbers import LAYOUTS, ids, image_of
from support.steps import encoded, recipe
from support.video import encode, numbered, numbers_of, prepare_clips


def built(name, features, rows):
    sdcore.prepare(recipe(features, rows, name), workers=1)
    return sdcore.load(name, "train")


def epoch_ids(batches, epoch):
    batches.set_epoch(epoch)
    return [number for batch in batches for number in batch["id"].tolist()]


def test_concat_reads_views_of_both_layouts_in_turn(shared_root):
    arrow, lance = (sdcore.load("numbers", storage_format=f, cache_dir=shared_root) for f in LAYOUTS)
    both = sdcore.concat([arrow["train"][[7, 3]], lance["test"][:3], arrow["train"][:0], lance["train"][-1:]])
    expected = [7, 3, 1000, 1001, 1002, 199]
    assert ids(both) == ids(pickle.loads(pickle.dumps(both))) == [row["id"] for row in both] == expected
    assert ids(sdcore.concat([both[4:], both[:1]])) == [1002, 199, 7] and both[-1]["text"] == "número 199"
    for shuffle in (True, "shards"):
        (batch,) = both.batches(6, shuffle)
        assert sorted(batch["id"]) == sorted(expected)
        assert np.array_equal(batch["image"], [image_of(number) for number in batch["id"]])


def test_classes_are_joined_by_name():
    def animals(name, names, dtype):
        label = ClassLabel(names=names)
        features = {"label": label, "tags": Sequence(label), "name": Value("string"), "size": Value(dtype)}
        return built(name, features, [{"label": n, "tags": [n], "name": n, "size": 100} for n in names])

    both = sdcore.concat([animals("a", ["cat", "dog"], "int8"), animals("b", ["ant", "cat"], "float32")])
    (batch,) = both.batches(4)
    assert both.features["label"].names == ["cat", "dog", "ant"] and batch["size"].dtype == np.float32
    assert batch["label"].tolist() == both["label"] == [0, 1, 2, 0] and both["tags"] == [[0], [1], [2], [0]]
    assert Counter(next(iter(both[[0, 3, 3, 2]].batches(4, balance="label")))["name"]) == {"cat": 2, "ant": 2}


def test_objects_are_joined_by_name_and_still_follow_their_picture():
    def things(name, names):
        features = {"image": Image(), "objects": sdcore.Objects(names)}
        row = {"image": image_of(0), "objects": {"boxes": [[0, 0, 2, 3]], "labels": [0]}}
        return built(name, features, [row])

    both = sdcore.concat([things("a", ["cat"]), things("b", ["ant", "cat"])])
    flipped = both.with_pipeline([{"type": "RandomHorizontalFlip", "p": 1}])
    found = [(row["objects"]["labels"].tolist(), row["objects"]["boxes"].tolist()) for row in flipped]
    assert found == [([0], [[4, 0, 6, 3]]), ([1], [[4, 0, 6, 3]])]


def test_masks_with_other_classes_are_refused():
    def masks(name, names):
        features = {"image": Image(), "mask": sdcore.Mask(names)}
        return built(name, features, [{"image": image_of(0), "mask": np.zeros((4, 6), np.uint8)}])

    with pytest.raises(sdcore.UsageError, match="the column 'mask'"):
        sdcore.concat([masks("a", ["cat"]), masks("b", ["ant", "cat"])])
    same = annotated.build([annotated.annotated()])
    annotated.assert_aligned(sdcore.concat([same, same]).with_format("numpy")[1])


def test_pictures_that_are_stored_differently():
    arrays = built("arrays", {"image": Image(shape=(4, 6, 3))}, [{"image": image_of(1)}])
    files = built("files", {"image": Image()}, [{"image": encoded(image_of(2), "PNG")}])
    both, expected = sdcore.concat([arrays, files]), np.array([image_of(1), image_of(2)])
    flipped = both.with_pipeline([{"type": "RandomHorizontalFlip", "p": 1}])
    assert np.array_equal([np.asarray(row["image"]) for row in both], expected)
    assert np.array_equal(next(iter(both.batches(2)))["image"], expected)
    assert np.array_equal(next(iter(flipped.batches(2)))["image"], expected[:, :, ::-1])


def test_videos_are_found_in_their_own_caches():
    addresses = [prepare_clips({"a": encode(numbered(4, first=first))}, f"from-{first}") for first in (0, 8)]
    both = sdcore.concat([sdcore.load(address, "train") for address in addresses])
    options = {"decoder": "av", "output": "numpy", "layout": "THWC", "dtype": "uint8", "sampling": "start"}
    assert [numbers_of(row["video"]) for row in both.set_video_decode(num_frames=2, **options)] == [
        [0, 1],
        [8, 9],
    ]


@pytest.mark.parametrize("join", [sdcore.concat, sdcore.mix])
def test_what_cannot_be_joined(train, join):
    texts = train.select_columns("text").rename_column("text", "id")
    for given, message in [
        ([], "a list of datasets"),
        (train, "a list of datasets"),
        ([train, train.remove_columns("text")], "has the column 'text'"),
        ([train.select_columns("id"), texts], "the column 'id' is .*int64.* and .*string"),
        ([train, train.with_format("numpy")], "differ in with_format"),
        ([train, train.with_pipeline([{"type": "CenterCrop", "size": 2}])], "differ in with_pipeline"),
        ([train, sdcore.mix([train])], "mix all sources at once"),
    ]:
        with pytest.raises(sdcore.UsageError, match=message):
            join(given)


@pytest.mark.parametrize("shuffle", [False, True])
def test_a_mix_has_exact_shares_and_ends_a_source_before_it_repeats_a_row(train, shuffle):
    batches = sdcore.mix([train[:7], train[100:]], weights=[3, 1], length=40).batches(6, shuffle)
    epochs = [epoch_ids(batches, epoch) for epoch in range(20)]
    assert {sum(number < 7 for number in epoch) for epoch in epochs} == {30} and epochs[0] != epochs[10]
    for source in (range(7), range(100, 200)):
        stream = [number for epoch in epochs for number in epoch if number in source]
        rounds = np.reshape(stream[: len(stream) - len(stream) % len(source)], (-1, len(source)))
        assert np.all(np.sort(rounds) == source) and rounds[0].tolist() != rounds[1].tolist()


def test_the_rows_of_a_mix_follow_its_epoch(train):
    mixed = sdcore.mix([train[:100], train[100:]], length=20)
    first = ids(mixed)
    mixed.set_epoch(1)
    assert not set(first) & set(ids(mixed)) and [mixed[n]["id"] for n in range(20)] == ids(mixed)


def test_wrong_mixes(train):
    for options, message in [
        ({"weights": [1, -1]}, r"weights\[1\] is -1"),
        ({"weights": [0, 0]}, "all zero"),
        ({"weights": [1]}, "each of the 2 datasets"),
        ({"weights": [1000, 1], "length": 10}, "dataset 1 would get none"),
        ({"length": 0}, "length is 0"),
    ]:
        with pytest.raises(sdcore.UsageError, match=message):
            sdcore.mix([train, train], **options)
    mixed = sdcore.mix([train, train])
    for use in (
        mixed.train_test_split,
        lambda: mixed.filter(bool),
        lambda: mixed.batches(2, balance="label"),
    ):
        with pytest.raises(sdcore.UsageError, match="a mix"):
            use()
