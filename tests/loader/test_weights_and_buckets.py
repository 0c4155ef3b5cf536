"""`with_index`, `balance`, `weights` and `bucket_by`."""

from collections import Counter
from functools import partial
from itertools import islice

import numpy as np
import pytest

import sdcore
from sdcore import ClassLabel, Sequence, Series, Value
from support.environment import shared
from support.numbers import LAYOUTS
from support.steps import dataset, recipe

NOISE = [{"type": "OwnNoise"}]


def seen(batches, column="id"):
    return [value for batch in batches for value in np.asarray(batch[column]).tolist()]


def test_with_index_tells_the_row_in_the_cache_through_any_view(either):
    view = either.shuffle(0)[20:70]
    for each in (view, view.with_pipeline(NOISE), view.with_transform(lambda row: {"id": row["id"]})):
        batches = list(each.batches(7, shuffle=True, with_index=True))
        assert seen(batches, "sample_idx") == seen(batches) and batches[0]["sample_idx"].dtype == np.int64
    with pytest.raises(sdcore.UsageError, match="own column sample_idx"):
        either.rename_column("text", "sample_idx").batches(7, with_index=True)


def test_balance_gives_each_class_the_same_share_and_reaches_every_row(train):
    skewed = train.select([*range(0, 180, 2), *range(1, 20, 2)])
    batches, ever = skewed.batches(16, balance="label"), set()
    for epoch in range(15):
        batches.set_epoch(epoch)
        counts = Counter(seen(batches))
        assert sorted(counts.values()) == [1] * 50 + [5] * 10 and all(
            counts[odd] == 5 for odd in range(1, 20, 2)
        )
        ever |= counts.keys()
    assert len(ever) == 100


@pytest.mark.parametrize("seed", range(5))
def test_a_row_comes_as_often_as_its_weight_says(train, seed):
    weights = np.random.default_rng(seed).exponential(size=200) * (np.arange(200) % 5 > 0)
    counts = np.bincount(seen(train.batches(32, seed=seed, weights=weights)), minlength=200)
    assert counts.sum() == 200 and np.all(abs(counts - weights * 200 / weights.sum()) < 1)


def test_a_row_that_comes_again_is_drawn_anew(train):
    batches = list(train[:10].with_pipeline(NOISE).batches(4, weights=[1] + [0] * 9))
    assert seen(batches) == [0] * 10 and len(np.unique(seen(batches, "noise"), axis=0)) == 10


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": [1] * 199 + [-1]}, r"weights\[199\] is -1"),
        ({"weights": [float("nan")] * 200}, r"weights\[0\] is nan"),
        ({"weights": [0] * 200}, "all zero"),
        ({"weights": [1, 2]}, "each of the 200 rows"),
        ({"weights": "label"}, "must be numbers"),
        ({"weights": [1] * 200, "balance": "label"}, "choose one"),
        ({"balance": "label", "exact": True}, "choose one"),
        ({"balance": "lable"}, "names no column"),
        ({"balance": "image"}, "a column of"),
        ({"bucket_by": "image"}, "tells no length"),
        ({"bucket_by": "text", "shuffle": "shards"}, "every file"),
    ],
)
def test_wrong_orders(train, options, message):
    with pytest.raises(sdcore.UsageError, match=message):
        train.batches(8, **options)


def padding(batches):
    return 1 - sum(b["series_length"].sum() for b in batches) / sum(b["series"][:, 0].size for b in batches)


def test_buckets_cut_the_padding_of_spoken_digits():
    sdcore.prepare(shared("samples/fsdd/recordings"), name="digits", workers=1)
    digits = sdcore.load("digits", "train")
    plain, bucketed = (list(digits.batches(8, True, bucket_by=by)) for by in (None, "series"))
    assert padding(plain) > 0.3 and padding(bucketed) < 0.1


@pytest.mark.parametrize("layout", LAYOUTS)
def test_buckets_hold_like_lengths_and_come_in_a_new_order(layout):
    sizes = np.random.default_rng(0).permutation(100) + 200
    features = {
        "id": Value("int64"),
        "series": Series(),
        "words": Sequence(Value("int8")),
        "text": Value("string"),
    }
    rows = [{"id": n, "series": np.ones(n), "words": [1] * n, "text": "x" * n} for n in sizes.tolist()]
    sdcore.prepare(recipe(features, rows), workers=1, format=layout)
    for column in features:
        batches, orders = sdcore.load("rows", "train").batches(8, shuffle=True, bucket_by=column), []
        for epoch in range(2):
            batches.set_epoch(epoch)
            steps = list(batches)
            assert sorted(seen(steps)) == sorted(sizes) and max(np.ptp(step["id"]) for step in steps) < 25
            orders.append([round(step["id"].mean()) for step in steps])
        assert sorted(orders[0]) != orders[0] != orders[1]


@pytest.mark.parametrize("way", ["balance", "weights", "bucket_by", "concat", "mix"])
@pytest.mark.parametrize(("before", "after"), [(2, 3), (4, 1), (1, 2)])
def test_any_order_resumes_exactly_at_another_world_size(way, before, after):
    features = {"id": Value("int64"), "label": ClassLabel(names=["few", "many"])}
    rows = dataset(features, [{"id": n, "label": int(n > 9)} for n in range(96)]).with_pipeline(NOISE)
    parts = [rows[:10], rows[10:]]
    view = {"concat": sdcore.concat(parts), "mix": sdcore.mix(parts)}.get(way, rows)
    options = {"balance": "label", "weights": np.arange(96), "bucket_by": "id"}
    make = partial(view.batches, shuffle=True, seed=3, **({way: options[way]} if way in options else {}))

    def read(size, world_size, state=None, steps=None):
        found = []
        for rank in range(world_size):
            batches = make(size, rank=rank, world_size=world_size)
            batches.load_state_dict(state) if state else batches.set_epoch(2)
            steps_read = list(islice(batches, steps))
            found.append(list(zip(seen(steps_read), seen(steps_read, "noise"), strict=True)))
        return [row for turn in zip(*found, strict=True) for row in turn], batches.state_dict()

    begun, state = read(4, before, steps=3)
    assert begun + read(5, after, state)[0] == read(4, before)[0]
    with pytest.raises(sdcore.UsageError, match="this state is from another"):
        rows.batches(4, shuffle=True, seed=3).load_state_dict(state)
