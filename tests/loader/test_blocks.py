"""`shuffle="blocks"`, which is the same order on a local disk as through a scratch folder."""

import json
import tracemalloc
import warnings
from itertools import islice

import numpy as np
import pytest

import sdcore
from sdcore.events import DataWarning
from sdcore.layouts.backend import Backend
from sdcore.loader.blocks import Blocks, Share, Turn
from support.streaming import CLASSES, ROWS


@pytest.fixture
def ds(noise_root):
    return sdcore.load("noise", "train", cache_dir=noise_root).select_columns(["id", "label"])


def flat(batches):
    return [number for batch in batches for number in batch["id"].tolist()]


def ranks(ds, world_size, state=None, **options):
    made = [ds.batches(8, "blocks", 3, rank=r, world_size=world_size, **options) for r in range(world_size)]
    for each in made if state else ():
        each.load_state_dict(json.loads(json.dumps(state)))
    return made


def interleaved(readers):
    shares = [flat(reader) for reader in readers]
    return [share[at] for at in range(len(shares[0])) for share in shares if at < len(share)]


def test_the_numbers_never_change():
    blocks = Blocks(np.arange(0, 6401, 100), None, 2, 5, 1)
    assert blocks.at(np.array([0, 1, 2, 3, 6399])).tolist() == [1769, 1525, 889, 2924, 6047]


@pytest.mark.parametrize("seed", range(40))
def test_any_shards_give_each_row_once_and_spans_that_hold_them(seed):
    rng = np.random.default_rng(seed)
    edges = np.cumsum([0, *rng.integers(0, rng.integers(2, 12), rng.integers(1, 300))])
    size, lanes, world_size = int(edges[-1]), *rng.integers(1, 6, 2).tolist()
    blocks = Blocks(edges, None, lanes, seed, 0)
    assert sorted(Share(blocks, range(size))[:]) == list(range(size))

    places = range(int(rng.integers(size + 1)), size, world_size)
    turn = Turn(int(rng.integers(1, 9)), seed % 3, 3, seed % 7) if seed % 2 else Turn()
    share = turn.part_of(Share(blocks, places))
    assert share[:].tolist() == turn.part_of(blocks.at(np.array(places, np.int64))).tolist()
    shards, spans = edges.searchsorted(share[:], "right") - 1, share.spans()
    for row, shard in enumerate(shards):
        assert ((spans.shards == shard) & (spans.firsts <= row) & (row <= spans.lasts)).any()
    if turn == Turn() and blocks.streams % world_size == 0:
        assert set(spans.shards) == set(shards)


@pytest.mark.parametrize(
    "view", [slice(None), slice(100, 900, 3), slice(None, None, -2), [7, 7, 2000, 3], []]
)
def test_a_view_gives_its_own_rows(ds, view):
    assert sorted(flat(ds[view].batches(50, "blocks"))) == sorted(ds[view]["id"])


def test_each_epoch_and_seed_has_an_order_of_its_own(ds):
    batches = ds.batches(64, "blocks", 1)
    first = flat(batches)
    assert first == flat(ds.batches(5, "blocks", 1, threads=2)) == list(ds.make_sampler("blocks", 1))
    batches.set_epoch(1)
    for other in flat(batches), flat(ds.batches(64, "blocks", 2)):
        assert len(set(first[:200]) & set(other[:200])) < 100


@pytest.mark.parametrize("later", [1, 2, 3, 8])
def test_it_resumes_exactly_at_another_world_size(ds, later):
    whole, running = interleaved(ranks(ds, 4)), ranks(ds, 4)[0]
    assert len(list(islice(running, 11))) == 11
    rest = interleaved(resumed := ranks(ds, later, running.state_dict(), exact=True))
    assert sorted(whole) == list(range(ROWS)) and rest == whole[11 * 8 * 4 :]

    # In the next epoch the lanes stay only where each rank still has files of its own.
    following = ranks(ds, 3 if later == 3 else 4, exact=True)
    for each in resumed + following:
        each.set_epoch(1)
    assert interleaved(resumed) == interleaved(following)


def test_a_state_without_its_lanes_is_refused(ds):
    batches = ds.batches(8, "blocks")
    next(iter(batches))
    with pytest.raises(sdcore.UsageError, match="damaged: lanes"):
        batches.load_state_dict({k: v for k, v in batches.state_dict().items() if k != "lanes"})


def test_a_state_of_the_same_rows_in_other_files_is_refused(ds):
    state = ds.batches(8, "blocks").state_dict()
    ds._reader.backend.shard_starts[1] += 1
    with pytest.raises(sdcore.UsageError, match="another sharding"):
        ds.batches(8, "blocks").load_state_dict(state)


def test_it_is_refused_where_rows_repeat(ds):
    for read in (
        lambda: ds.batches(8, "blocks", balance="label"),
        lambda: ds.batches(8, "blocks", weights=np.ones(ROWS)),
        lambda: sdcore.mix([ds, ds]).batches(8, "blocks"),
    ):
        with pytest.raises(sdcore.UsageError, match="gives each row once"):
            read()


def test_a_billion_rows_take_little_memory(ds):
    class Endless(Backend):
        build, features = ds._reader.backend.build, sdcore.Features({"id": sdcore.Value("int64")})
        shard_starts, far_files = np.arange(0, 10**9 + 1, 2500), None

        def take(self, indices, columns):
            return {"id": indices}

    tracemalloc.start()
    try:
        batches = sdcore.StableDataset(Endless()).batches(32, "blocks")
        batches.load_state_dict(batches.state_dict() | {"position": 10**9 // 2})
        ids = flat(islice(batches, 100))
        assert (len(batches), len(set(ids))) == (10**9 // 32, 3200)
        assert tracemalloc.get_traced_memory()[1] < 60e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("shuffle", ["blocks", "shards"])
def test_a_cache_that_is_sorted_by_class_is_warned_of(noise_root, tmp_path, shuffle, streamed):
    scratch = {"scratch_dir": tmp_path, "scratch_size": "1MB"} if streamed else {}
    ds = sdcore.load("noise", "train", cache_dir=noise_root, **scratch)
    with pytest.warns(DataWarning, match="class by class.*convert noise@arrow --shuffle 0.*@arrow-shuffle0"):
        batch = next(iter(ds.batches(128, shuffle)))
    assert len(set(batch["label"].tolist())) < CLASSES / 3


def test_classes_that_mix_well_are_not_warned_of(ds, train):
    with warnings.catch_warnings(action="error"):
        for seed in range(10):
            next(iter(train.batches(64, "blocks", seed)))
            next(iter(train.batches(64, "shards", seed)))
        # All of one class, as a full shuffle would be.
        next(iter(ds[:32].batches(16, "blocks")))
