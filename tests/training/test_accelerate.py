"""The real Accelerator, on two ranks."""

import warnings
from functools import partial

import pytest

import sdcore
from support.ranks import on_ranks
from support.training import BATCH, ROWS, dealt, epoch_of, flat, run_of, step

accelerate = pytest.importorskip("accelerate")
torch = pytest.importorskip("torch")
DataLoader = torch.utils.data.DataLoader
Accelerator = partial(accelerate.Accelerator, cpu=True)


@pytest.mark.parametrize("world_size", [1, 2])
@pytest.mark.parametrize("workers", [0, 2])
def test_a_prepared_loader_gives_each_rank_its_share_of_a_new_epoch(ds, workers, world_size):
    def job():
        early = ds.loader(BATCH, shuffle=True, num_workers=workers)
        loader = Accelerator().prepare(early)
        return len(loader), [step(batch) for _ in range(3) for batch in loader]

    for rank, (steps, seen) in enumerate(on_ranks(job, world_size)):
        assert seen == run_of(ds, 3, rank, world_size) and steps * 3 == len(seen)


def test_save_state_resumes_from_any_step_with_the_same_weights(ds, tmp_path):
    def train(resume=None):
        torch.manual_seed(0)
        accelerator, model, seen = Accelerator(), torch.nn.Linear(12, 1), []
        model, optimizer, loader = accelerator.prepare(
            model, torch.optim.Adam(model.parameters()), ds.loader(BATCH, shuffle=True)
        )
        if resume:
            accelerator.load_state(tmp_path / str(resume))
        while loader.epoch < 2:
            for batch in loader:
                accelerator.backward(model(batch["image"].flatten(1)).square().mean())
                optimizer.step()
                optimizer.zero_grad()
                seen.append(step(batch))
                if not resume:
                    accelerator.save_state(tmp_path / str(len(seen)))
        accelerator.wait_for_everyone()
        return seen, model.module.weight.tolist()

    for rank, ((whole, weights), *resumed) in enumerate(on_ranks(lambda: [train(n) for n in range(9)])):
        assert whole == run_of(ds, 2, rank, 2)
        assert resumed == [(whole[n:], weights) for n in range(1, 9)]


@pytest.mark.parametrize("restores", [False, True])
def test_skip_first_batches_as_accelerates_examples_use_it(ds, tmp_path, restores):
    def job():
        accelerator = Accelerator()
        loader = accelerator.prepare(ds.loader(BATCH, shuffle=True))
        loader.set_epoch(1)
        for _ in zip(range(2), loader, strict=False):
            accelerator.save_state(tmp_path / "state")
        accelerator.wait_for_everyone()
        accelerator = Accelerator()
        loader = accelerator.prepare(ds.loader(BATCH, shuffle=True))
        accelerator.load_state(tmp_path / "state") if restores else loader.set_epoch(1)
        return [step(batch) for each in (accelerator.skip_first_batches(loader, 2), loader) for batch in each]

    assert on_ranks(job) == [run_of(ds, 3, rank, 2)[6:] for rank in (0, 1)]


def test_accumulated_gradients_are_applied_at_the_end_of_an_epoch(ds):
    def job():
        accelerator, synced = Accelerator(gradient_accumulation_steps=3), []
        model, loader = accelerator.prepare(torch.nn.Linear(12, 1), ds.loader(BATCH, shuffle=True))
        for _ in (batch for _ in range(2) for batch in loader):
            with accelerator.accumulate(model):
                synced.append(accelerator.sync_gradients)
        return synced

    assert on_ranks(job) == [[False, False, True, True] * 2] * 2


def test_gather_for_metrics_has_each_row_once(ds):
    def job():
        accelerator = Accelerator()
        loaders = [accelerator.prepare(ds[:rows].loader(BATCH, exact=True)) for rows in range(2, ROWS)]
        gather = accelerator.gather_for_metrics
        return [sorted(row for batch in loader for row in gather(batch["id"]).tolist()) for loader in loaders]

    assert on_ranks(job) == [[list(range(rows)) for rows in range(2, ROWS)]] * 2


def test_what_cannot_be_right_names_the_fix(ds):
    def job():
        split = accelerate.DataLoaderConfiguration(split_batches=True)
        with pytest.raises(sdcore.UsageError, match="leave split_batches out"):
            Accelerator(dataloader_config=split).prepare(ds.loader(4))
        accelerator = Accelerator()
        for batch in (loader := accelerator.prepare(ds[:3].loader(1, exact=True))):
            if not loader.steps_left:
                with pytest.raises(sdcore.UsageError, match="gather once after the loop"):
                    accelerator.gather_for_metrics(batch["id"])
        loader, optimizer = (
            ds.loader(BATCH, shuffle=True),
            torch.optim.SGD(torch.nn.Linear(1, 1).parameters()),
        )
        schedule = torch.optim.lr_scheduler.LinearLR(optimizer, total_iters=len(loader))
        accelerator.prepare(loader, optimizer, schedule)
        with pytest.warns(UserWarning, match="multiply that by accelerator.num_processes"):
            return len(list(loader))

    assert on_ranks(job) == [4, 4]


@pytest.mark.parametrize("way", ["sampler", "iterable", "iterable on each rank"])
def test_the_rows_of_a_stock_dataloader_are_divided_once(ds, way):
    tensors = ds.with_format("torch")

    def job():
        warnings.simplefilter("error", sdcore.RepeatedEpochWarning)
        dispatch = accelerate.DataLoaderConfiguration(dispatch_batches=way == "iterable")
        accelerator = Accelerator(dataloader_config=dispatch)
        loader = accelerator.prepare(
            DataLoader(tensors, BATCH, sampler=tensors.make_sampler("random"))
            if way == "sampler"
            else DataLoader(tensors.as_iterable(True, batch_size=BATCH), BATCH)
        )
        return [[step(batch) for batch in loader] for _ in range(3)]

    for epoch, ranks in enumerate(zip(*on_ranks(job), strict=True)):
        # Accelerate deals whole batches, and fills the last with a row that has come before.
        assert len(flat(*ranks)) == ROWS + 1 and set(flat(*ranks)) == set(epoch_of(ds, epoch))


def test_batches_pass_through_prepare(ds):
    def job():
        early = ds.with_format("torch").batches(BATCH, shuffle=True)
        return [step(batch) for batch in Accelerator().prepare(early)]

    assert on_ranks(job) == [dealt(epoch_of(ds, 0), rank, 2) for rank in (0, 1)]
