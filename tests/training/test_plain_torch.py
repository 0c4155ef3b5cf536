"""Loops of the user's own: torch.distributed, a stock DataLoader, and torchdata's."""

import warnings
from itertools import islice

import pytest

import sdcore
from support.ranks import on_ranks
from support.training import BATCH, CROPS, ROWS, dealt, epoch_of, flat, run_of, step

torch = pytest.importorskip("torch")
DataLoader = torch.utils.data.DataLoader


@pytest.mark.parametrize("workers", [0, 1])
def test_forked_ranks_do_not_move_each_others_epoch(ds, workers):
    tensors = ds.with_format("torch")

    def job():
        torch.distributed.init_process_group("gloo")
        loader = DataLoader(tensors, ROWS, num_workers=workers, persistent_workers=bool(workers))
        list(loader)
        tensors.set_epoch(1 + torch.distributed.get_rank())
        torch.distributed.barrier()
        return step(*loader)

    assert on_ranks(job) == [epoch_of(ds, epoch, shuffle=False) for epoch in (1, 2)]
    assert tensors.epoch == 0


def test_what_is_made_before_the_process_group_takes_its_share(ds):
    tensors = ds.with_format("torch")

    def job():
        early = [
            ds.loader(BATCH, shuffle=True),
            ds.loader(BATCH, shuffle=True, num_workers=1),
            tensors.batches(BATCH, shuffle=True),
            DataLoader(tensors, BATCH, sampler=tensors.make_sampler("random")),
            DataLoader(tensors.as_iterable(True, batch_size=BATCH), BATCH, num_workers=2),
        ]
        assert [len(each) for each in early] == [8] * 5
        torch.distributed.init_process_group("gloo")
        return [(len(each), [step(batch) for batch in each]) for each in early]

    assert on_ranks(job) == [[(4, run_of(ds, 1, rank, 2))] * 5 for rank in (0, 1)]


def test_exact_ranks_take_equal_steps_so_that_no_collective_call_hangs(ds):
    def job():
        torch.distributed.init_process_group("gloo")
        runs = []
        for rows in range(2, ROWS):
            runs.append([])
            for batch in ds[:rows].loader(BATCH, exact=True):
                torch.distributed.all_reduce(torch.ones(1))
                runs[-1].append(step(batch))
        return runs

    whole = epoch_of(ds, 0, shuffle=False)
    for rows, ranks in enumerate(zip(*on_ranks(job), strict=True), 2):
        assert sorted(flat(*ranks)) == whole[:rows] and len(ranks[0]) == len(ranks[1])


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize("way", ["sampler", "iterable"])
def test_torchdata_resumes_from_any_step_and_from_after_the_loop(ds, way, workers):
    stateful = pytest.importorskip("torchdata.stateful_dataloader").StatefulDataLoader

    def train(state=None, first=0):
        tensors, seen, states = ds[:13].with_format("torch"), [], []
        if way == "sampler":
            order = tensors.make_sampler("random")
            loader = stateful(tensors, BATCH, sampler=order, num_workers=workers)
        else:
            order = tensors.as_iterable(True, batch_size=BATCH)
            loader = stateful(order, BATCH, num_workers=workers)
        if state:
            loader.load_state_dict(state)
        for epoch in range(first, 3):
            order.set_epoch(epoch)
            for batch in loader:
                seen.append(step(batch))
                states.append((len(seen), loader.state_dict(), epoch))
            states.append((len(seen), loader.state_dict(), epoch + 1))
        return seen, states

    def job():
        torch.distributed.init_process_group("gloo")
        whole, states = train()
        return whole, [(done, train(state, epoch)[0]) for done, state, epoch in states[:6]]

    for rank, (whole, resumed) in enumerate(on_ranks(job)):
        assert whole == run_of(ds[:13], 3, rank, 2)
        assert [number for number, (done, seen) in enumerate(resumed) if seen != whole[done:]] == []


def repeats(make, epochs=3, between=lambda loader, epoch: None):
    """The passes of a program, and the warnings about repeats that it got."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        loader, passes = make(), []
        next(iter(loader))
        for epoch in range(epochs):
            between(loader, epoch)
            passes.append(set(flat([step(batch) for batch in loader])))
    return passes, [each for each in caught if each.category is sdcore.RepeatedEpochWarning]


def stock_programs(tensors):
    ranks = torch.utils.data.DistributedSampler(tensors, num_replicas=1, rank=0)
    return {
        "shuffle=True": lambda: DataLoader(tensors, BATCH, shuffle=True),
        "DistributedSampler": lambda: DataLoader(tensors, BATCH, sampler=ranks),
        "make_sampler": lambda: DataLoader(tensors, BATCH, sampler=tensors.make_sampler("random")),
        "as_iterable": lambda: DataLoader(tensors.as_iterable(True, batch_size=BATCH), BATCH),
        "batches": lambda: tensors.batches(BATCH, shuffle=True),
    }


WAYS = ["shuffle=True", "DistributedSampler", "make_sampler", "as_iterable", "batches"]


@pytest.mark.parametrize("way", WAYS)
def test_a_repeated_epoch_keeps_its_results_and_warns_once(ds, way):
    passes, (warning,) = repeats(stock_programs(ds.with_format("torch"))[way])
    assert passes == [set(epoch_of(ds, 0))] * 3 and warning.filename == __file__
    assert all(fix in str(warning.message) for fix in ("set_epoch", "seed=None", "ds.loader"))


def test_workers_warn_once_between_them(ds, capfd):
    def job():
        warnings.simplefilter("always")
        warnings.showwarning = lambda message, *_: print(message, flush=True)
        loader = DataLoader(ds.with_format("torch"), BATCH, shuffle=True, num_workers=2)
        return sum(len(batch["id"]) for _ in range(4) for batch in loader)

    assert on_ranks(job, 1) == [4 * ROWS] and capfd.readouterr().out.count("repeats the random draws") == 1


@pytest.mark.parametrize("way", WAYS)
def test_no_warning_for_a_program_that_is_right(ds, way):
    def set_epoch(loader, epoch):
        (loader.sampler if way in ("make_sampler", "batches") else loader.dataset).set_epoch(epoch)

    make = stock_programs(ds.with_format("torch"))[way]
    assert repeats(make, between=set_epoch) == ([set(epoch_of(ds, epoch)) for epoch in range(3)], [])
    assert repeats(stock_programs(ds.with_format("torch"))[way], epochs=1)[1] == []


def test_no_warning_for_evaluation_or_fresh_draws(ds):
    fixed = ds.with_pipeline([{"type": "CenterCrop", "size": 2}]).with_format("torch")
    assert repeats(lambda: DataLoader(fixed, BATCH))[1] == repeats(lambda: fixed.batches(BATCH))[1] == []
    fresh = ds.with_pipeline(CROPS, seed=None).with_format("torch")
    (first, second), caught = repeats(lambda: DataLoader(fresh, BATCH, shuffle=True, num_workers=2), 2)
    assert caught == [] and len(first) == ROWS and len(first & second) < ROWS / 2


@pytest.mark.parametrize("way", ["loader", "batches"])
def test_a_look_at_one_batch_keeps_a_loaded_position(ds, way):
    make = getattr(ds.with_format("torch"), way)
    first, resumed = make(BATCH, shuffle=True), make(BATCH, shuffle=True)
    list(islice(first, 3))
    resumed.load_state_dict(first.state_dict())
    rest = dealt(epoch_of(ds, 0), 0, 1)[3:]
    look = next(iter(resumed))
    assert step(look) == rest[0] and (len(resumed), resumed.steps_left) == (8, 5)
    assert [step(batch) for batch in resumed] == rest
