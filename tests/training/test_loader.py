"""`ds.loader` in one process."""

import json
import pickle
import warnings
from itertools import islice

import numpy as np
import pytest

import sdcore
from support import annotated
from support.numbers import image_of
from support.steps import dataset
from support.training import BATCH, ROWS, dealt, epoch_of, flat, run_of, step

torch = pytest.importorskip("torch")


@pytest.fixture
def plain(training_root):
    return sdcore.load("numbers", "train", cache_dir=training_root)[:ROWS]


def passes(loader, count):
    return [step(batch) for _ in range(count) for batch in loader]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"threads": 2, "pin_memory": True},
        {"num_workers": 2},
        {"num_workers": 1, "persistent_workers": True, "multiprocessing_context": "spawn"},
    ],
    ids=str,
)
def test_each_pass_is_a_new_epoch_however_it_is_read(ds, options):
    loader = ds.loader(BATCH, shuffle=True, **options)
    assert isinstance(loader, torch.utils.data.DataLoader) and len(loader.dataset) == ROWS
    assert passes(loader, 3) == run_of(ds, 3) and loader.epoch == 3


def test_set_epoch_overrides_the_count_and_a_look_moves_nothing(ds):
    loader = ds.loader(BATCH, shuffle=True)
    next(iter(loader))
    assert passes(loader, 1) == run_of(ds, 1)
    for target, epoch in [(loader, 5), (loader.sampler, 5), (ds, 2), (loader.dataset, 0)]:
        target.set_epoch(epoch)
        assert flat(passes(loader, 1)) == epoch_of(ds, epoch)


def test_a_loop_that_stops_at_the_last_step_has_finished_its_epoch(ds):
    loader = ds.loader(BATCH, shuffle=True)
    assert [step(batch) for _ in range(2) for batch in islice(loader, len(loader))] == run_of(ds, 2)


def test_loops_that_never_move_on_warn(ds):
    def cut_short(view):
        loader = view.loader(1, shuffle=True)
        return [list(islice(loader, 3)) for _ in range(4)]

    def only_looks(view):
        loader = view.loader(1, shuffle=True)
        return [next(iter(loader)) for _ in range(10)]

    def made_anew(make):
        return [list(make(BATCH, shuffle=True)) for _ in range(2)]

    for program in (cut_short, only_looks, lambda v: made_anew(v.loader), lambda v: made_anew(v.batches)):
        with pytest.warns(sdcore.RepeatedEpochWarning, match="set_epoch"):
            program(ds[:])
    with warnings.catch_warnings(action="error"):
        assert len({str(step(next(reversed(list(ds.loader(BATCH, True, seed)))))) for seed in range(3)}) == 3


@pytest.mark.parametrize("inner", [1, 3, None], ids=["a look", "some steps", "a whole pass"])
@pytest.mark.parametrize("at", [1, 2, 5, 8])
def test_a_pass_within_the_loop_changes_neither_the_run_nor_its_checkpoints(ds, inner, at):
    loader, seen, states = ds.loader(BATCH, shuffle=True), [], {}
    for _ in range(2):
        for batch in loader:
            seen.append(step(batch))
            if len(seen) == at:
                list(islice(loader, inner))
            states[len(seen)] = loader.state_dict()
        next(iter(loader))
        states[len(seen)] = loader.state_dict()
    assert seen == run_of(ds, 2)
    # In a loop's first step, the loop itself may be the look that has been left.
    for done in states.keys() - ({1} if at == 1 != inner else set()):
        resumed = ds.loader(BATCH, shuffle=True)
        resumed.load_state_dict(states[done])
        assert passes(resumed, 2 - resumed.epoch) == seen[done:]


@pytest.mark.parametrize("taken", [1, 3])
def test_an_iterator_that_is_left_lying_around_holds_nothing_up(ds, taken):
    loader = ds.loader(BATCH, shuffle=True)
    forgotten = iter(loader)
    assert len(list(islice(forgotten, taken))) == taken and passes(loader, 3) == run_of(ds, 3)


@pytest.mark.parametrize("workers", [0, 1])
def test_a_resume_from_any_step_and_from_between_epochs(ds, workers):
    loader, whole, states = ds.loader(6, shuffle=True, num_workers=workers), [], []
    for _ in range(2):
        for batch in loader:
            whole.append(step(batch))
            states.append((len(whole), json.dumps(loader.state_dict())))
        states.append((len(whole), json.dumps(loader.state_dict())))
    for done, state in states:
        resumed = ds.loader(6, shuffle=True)
        resumed.load_state_dict(json.loads(state))
        assert len(resumed) == 4 and passes(resumed, 2 - resumed.epoch) == whole[done:]


def test_a_pickled_loader_goes_on_in_the_same_epoch(ds):
    loader = ds.loader(BATCH, shuffle=True, num_workers=1)
    passes(loader, 1)
    assert flat(passes(pickle.loads(pickle.dumps(loader)), 1)) == epoch_of(ds, 1)


def test_it_leaves_torchs_own_generator_alone(ds):
    before = torch.get_rng_state()
    passes(ds.loader(BATCH, shuffle=True, num_workers=1), 1)
    assert torch.equal(torch.get_rng_state(), before)


def test_a_users_step_draws_alike_in_workers(plain):
    noisy = plain.with_pipeline([{"type": "GlobalNoise"}])

    def noise(**options):
        loader = noisy.loader(BATCH, shuffle=True, **options)
        return torch.cat([batch["noise"] for _ in range(2) for batch in loader])

    assert torch.equal(noise(), noise(num_workers=2)) and len(noise().unique(dim=0)) == 2 * ROWS


@pytest.mark.parametrize("change", [None, dict], ids=["as stored", "through a transform"])
def test_no_format_gives_the_tensors_of_the_torch_format(plain, change):
    plain = plain.remove_columns("pair")
    batch, expected = (
        next(iter(plain.with_transform(change).loader(2))),
        plain.with_format("torch").batches(2),
    )
    for name, values in next(iter(expected)).items():
        if isinstance(values, list):
            assert batch[name] == values
        else:
            torch.testing.assert_close(batch[name], values, rtol=0, atol=0)
    assert next(iter(plain.with_format("numpy").loader(2)))["image"].dtype == np.uint8


@pytest.mark.parametrize(
    "steps", [[], [{"type": "Normalize", "mean": 0.5, "std": 2}]], ids=["bare", "floats"]
)
def test_a_users_step_changes_no_type(steps):
    things = annotated.build([annotated.annotated(), annotated.annotated(0)])
    with_own, built_in = (
        next(iter(things.with_pipeline(each).loader(2))) for each in ([dict.copy, *steps], steps)
    )
    torch.testing.assert_close(with_own, built_in)


def test_a_transform_gets_pictures_and_may_return_a_pair(plain):
    pairs = plain.with_transform(lambda row: (row["image"].transpose(0), row["label"]))
    images, labels = next(iter(pairs.loader(2)))
    assert labels.tolist() == [0, 1] and labels.dtype == torch.int64
    assert np.array_equal((images[1] * 255).round().permute(1, 2, 0), image_of(1)[:, ::-1])


@pytest.mark.parametrize("workers", [0, 1])
def test_collate_fn_gets_rows_and_cannot_end_the_epoch(plain, workers):
    def ids(rows):
        return [(int(row["id"]), int(row["sample_idx"]), row["image"].shape) for row in rows]

    first, *_ = plain[5:].loader(2, collate_fn=ids, with_index=True, num_workers=workers)
    assert list(map(tuple, first)) == [(5, 5, (3, 4, 6)), (6, 6, (3, 4, 6))]
    with pytest.raises(RuntimeError, match="StopIteration"):
        list(plain.loader(2, collate_fn=lambda rows: next(iter([])), num_workers=workers))


@pytest.mark.parametrize("options", [{}, {"num_workers": 1}], ids=str)
@pytest.mark.parametrize("change", [None, dict], ids=["as stored", "through a transform"])
def test_columns_with_none_collate(options, change):
    features = {"age": sdcore.Value("int32", nullable=True), "note": sdcore.Value("string", nullable=True)}
    rows = [{"age": 3, "note": None}, {"age": None, "note": "x"}, {"age": 5, "note": "y"}]
    first, last = dataset(features, rows).with_transform(change).loader(2, **options)
    assert first == {"age": [3, None], "note": [None, "x"]} and last["age"].tolist() == [5]


def test_rows_left_out_of_an_evaluation_are_announced(ds):
    with pytest.warns(UserWarning, match="leaves out 1 of 23 rows.*exact=True"):
        assert passes(ds.loader(BATCH, rank=1, world_size=2), 1) == dealt(epoch_of(ds, 0, False), 1, 2)


def test_ranks_with_unequal_steps_are_announced(ds):
    with pytest.warns(UserWarning, match="one step fewer"):
        assert len(list(ds.loader(1, exact=True, rank=1, world_size=2))) == 11


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sampler": [1]}, "takes no sampler="),
        ({"exact": True, "drop_last": True}, "choose one"),
        ({"seed": None}, "seed is None"),
        ({"rank": 2, "world_size": 2}, "rank is 2"),
    ],
)
def test_wrong_arguments(ds, options, message):
    with pytest.raises(sdcore.UsageError, match=message):
        ds.loader(BATCH, **options)
