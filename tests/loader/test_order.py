"""The global order, its division among ranks, and resuming within it."""

import json
import subprocess
import sys
from itertools import islice

import numpy as np
import pytest

import sdcore


def drawn(batches):
    return [batch["id"].tolist() for batch in batches]


def flat(batches):
    return [number for batch in drawn(batches) for number in batch]


def test_the_order_depends_on_seed_and_epoch_alone(either):
    batches = either.batches(32, shuffle=True, seed=5)
    first = flat(batches)
    assert first[:4] == np.random.RandomState([0, 5, 0]).permutation(200)[:4].tolist()
    assert sorted(first) == list(range(200)) and len(batches) == 7
    assert first == flat(batches) == flat(either.batches(7, True, 5, threads=3))
    batches.set_epoch(1)
    assert first != flat(batches) != flat(either.batches(32, True, 6))


def test_an_epoch_belongs_to_what_it_was_set_on(train):
    batches = train.batches(32, shuffle=True)
    first = flat(batches)
    batches.set_epoch(1)
    second = flat(batches)
    sampler = train.make_sampler()
    sampler.set_epoch(1)
    assert list(sampler) == second and train.epoch == 1
    assert flat(train.batches(32, shuffle=True)) == list(train.make_sampler()) == first
    earlier = train.batches(32, shuffle=True)
    train.set_epoch(1)
    assert flat(earlier) == flat(train.batches(32, shuffle=True)) == second


def test_batches_that_were_handed_out_stay_as_they_are(train):
    for threads in (0, 2):
        kept = list(train.batches(16, shuffle=True, threads=threads))
        assert all(np.array_equal(b["image"][:, 0, 0, 0], b["id"].astype("uint8")) for b in kept)


@pytest.mark.parametrize(
    ("options", "total"), [({}, 196), ({"exact": True}, 200), ({"drop_last": True}, 168)]
)
def test_ranks_share_out_the_rows(train, options, total):
    plans = [
        train.batches(14 if options.get("exact") else 8, True, rank=r, world_size=7, **options)
        for r in range(7)
    ]
    ranks = [drawn(plan) for plan in plans]
    rows = [number for rank in ranks for batch in rank for number in batch]
    assert len(rows) == len(set(rows)) == total
    assert [len(plan) for plan in plans] == [len(rank) for rank in ranks]
    assert len({len(rank) for rank in ranks}) == (2 if options.get("exact") else 1)


def test_a_shard_local_shuffle_finishes_one_shard_before_the_next(train):
    starts = train._reader.backend.shard_starts
    rows = flat(train[::-1].batches(50, shuffle="shards", seed=1))
    shards = starts.searchsorted(rows, "right")
    assert sorted(rows) == list(range(200)) and np.count_nonzero(np.diff(shards)) == len(starts) - 2
    assert rows == [199 - position for position in train[::-1].make_sampler("shard_shuffle", seed=1)]
    stored_order = [row["id"] for row in train.iter_epoch(seed=1)]
    assert sorted(stored_order) == list(range(200)) and 0 < np.count_nonzero(
        np.diff(stored_order) != 1
    ) < len(starts)


@pytest.mark.parametrize("threads", [0, 2])
def test_resuming_from_every_step_gives_the_rest(train, threads):
    def fresh():
        return train.batches(24, shuffle=True, seed=2, threads=threads)

    running = fresh()
    running.set_epoch(3)
    whole = drawn(running)
    for step, _ in enumerate(running, 1):
        resumed = fresh()
        resumed.load_state_dict(json.loads(json.dumps(running.state_dict())))
        resumed.set_epoch(3)
        assert len(resumed) == len(whole) and resumed.steps_left == len(whole) - step
        assert drawn(resumed) == whole[step:]
        assert drawn(resumed) == whole


def test_two_resumes_at_other_world_sizes_lose_and_repeat_nothing(train):
    seen, state = [], None
    for world_size, batch_size, steps in [(4, 5, 3), (3, 7, 2), (2, 16, None)]:
        plans = [train.batches(batch_size, True, rank=r, world_size=world_size) for r in range(world_size)]
        for plan in plans:
            if state:
                plan.load_state_dict(state)
            seen += flat(islice(plan, steps))
        assert all(plan.state_dict() == plans[0].state_dict() for plan in plans)
        state = plans[0].state_dict()
    assert sorted(seen) == list(range(200))


def test_a_state_from_elsewhere_is_refused(train, shared_root):
    state = train.batches(8, True).state_dict()
    other_cache = sdcore.load("numbers", "test", cache_dir=shared_root)
    for what, plan in [
        ("cache", other_cache.batches(8, True)),
        ("view", train[1:].batches(8, True)),
        ("seed", train.batches(8, True, 1)),
    ]:
        with pytest.raises(sdcore.UsageError, match=f"another {what}"):
            plan.load_state_dict(state)
    with pytest.raises(sdcore.UsageError, match="damaged"):
        train.batches(8, True).load_state_dict({**state, "position": 201})


def loader_over(kind, dataset, loader_class, **options):
    place = {"rank": 1, "world_size": 2}
    if kind == "sampler":
        order = dataset.make_sampler("random", 4, **place)
        return order, loader_class(dataset, 8, sampler=order, **options)
    order = dataset.as_iterable(True, 4, batch_size=8, **place)
    return order, loader_class(order, 8, **options)


@pytest.mark.parametrize("kind", ["sampler", "iterable"])
def test_a_dataloader_gets_the_same_order_in_every_epoch(train, kind):
    DataLoader = pytest.importorskip("torch.utils.data").DataLoader
    view = train[10:].select_columns("id").with_transform(lambda row: {"id": -row["id"]})
    order, loader = loader_over(kind, view, DataLoader, num_workers=2, persistent_workers=True)
    batches = view.batches(8, True, 4, rank=1, world_size=2)
    for epoch in (0, 1):
        order.set_epoch(epoch)
        batches.set_epoch(epoch)
        assert drawn(loader) == drawn(batches) and max(flat(batches)) <= -10


@pytest.mark.filterwarnings("ignore:.*set_vital")
@pytest.mark.parametrize("kind", ["sampler", "iterable"])
@pytest.mark.parametrize("workers", [0, 2])
def test_a_stateful_dataloader_resumes_twice(train, kind, workers):
    StatefulDataLoader = pytest.importorskip("torchdata.stateful_dataloader").StatefulDataLoader
    view, seen, state = train.select_columns("id"), [], None
    for steps in (3, 4, None):
        order, loader = loader_over(kind, view, StatefulDataLoader, num_workers=workers)
        order.set_epoch(2)
        if state:
            loader.load_state_dict(state)
        seen += drawn(islice(loader, steps))
        state = loader.state_dict()
    batches = view.batches(8, True, 4, rank=1, world_size=2)
    batches.set_epoch(2)
    assert seen == drawn(batches)
    order.set_epoch(3)
    batches.set_epoch(3)
    assert drawn(loader) == drawn(batches)


RANK = """
import json, sys, torch, torch.distributed as dist, sdcore
rank, meeting, root = sys.argv[1:]
dist.init_process_group("gloo", init_method="file://" + meeting, rank=int(rank), world_size=2)
batches = sdcore.load("numbers", "train", cache_dir=root)[:199].batches(16, shuffle=True, threads=2)
rows = []
for step, batch in enumerate(batches, 1):
    dist.all_reduce(torch.ones(1))
    rows.append(batch["id"].tolist())
    if step == 2:
        state = batches.state_dict()
print(json.dumps([rows, state]))
dist.destroy_process_group()
"""


def test_two_gloo_ranks_keep_in_step_and_one_process_resumes_them(train, shared_root, tmp_path, monkeypatch):
    pytest.importorskip("torch")
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    commands = [[sys.executable, "-c", RANK, str(rank), tmp_path / "meeting", shared_root] for rank in (0, 1)]
    processes = [subprocess.Popen(command, stdout=subprocess.PIPE) for command in commands]
    try:
        (first, state), (second, _) = (
            json.loads(process.communicate(timeout=200)[0]) for process in processes
        )
    finally:
        for process in processes:
            process.kill()
    assert len(first) == len(second) == 7 and len({n for batch in first + second for n in batch}) == 198
    alone = train[:199].batches(10, shuffle=True)
    alone.load_state_dict(state)
    assert sorted([n for batch in first[:2] + second[:2] for n in batch] + flat(alone)) == list(range(199))
