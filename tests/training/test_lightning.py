"""The real Trainer and Fabric, on one rank and on two."""

import logging
import random
import warnings
from functools import partial

import pytest

import sdcore
from support.ranks import on_ranks
from support.training import BATCH, ROWS, dealt, epoch_of, flat, run_of, step

lightning = pytest.importorskip("lightning")
torch = pytest.importorskip("torch")
DataLoader = torch.utils.data.DataLoader


class Recorder(lightning.LightningModule):
    def __init__(self, make=None):
        super().__init__()
        self.layer, self.seen, self.judged = torch.nn.Linear(12, 1), [], []
        self.make = make

    def train_dataloader(self):
        return self.make()

    def training_step(self, batch, number):
        self.seen.append(step(batch))
        return self.layer(batch["image"].flatten(1)).square().mean()

    def validation_step(self, batch, number):
        self.judged.append(step(batch))
        # A rank with a step more than the other would wait here for ever.
        self.log("rows", float(len(batch["id"])), on_step=True, sync_dist=True, batch_size=1)

    def predict_step(self, batch, number):
        return step(batch)

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)


def trainer(world_size, folder=None, **options):
    logging.getLogger("lightning.pytorch").setLevel(logging.ERROR)
    every_step = lightning.pytorch.callbacks.ModelCheckpoint(
        folder, "{step}", every_n_train_steps=1, save_top_k=-1, auto_insert_metric_name=False
    )
    return lightning.Trainer(
        accelerator="cpu",
        devices=world_size,
        strategy="ddp" if world_size > 1 else "auto",
        logger=False,
        enable_progress_bar=False,
        enable_model_summary=False,
        enable_checkpointing=bool(folder),
        **{"max_epochs": 3, "callbacks": [every_step] if folder else []} | options,
    )


def fit(make, world_size, folder=None, resume=None, hook=False, **options):
    torch.manual_seed(0)
    model = Recorder(make)
    trainer(world_size, folder, **options).fit(model, None if hook else make(), ckpt_path=resume)
    return model.seen


def makers(ds):
    tensors = ds.with_format("torch")
    return {
        "loader": partial(ds.loader, BATCH, shuffle=True),
        "workers": partial(ds.loader, BATCH, shuffle=True, num_workers=2, persistent_workers=True),
        "batches": partial(tensors.batches, BATCH, shuffle=True),
        "iterable": lambda: DataLoader(tensors.as_iterable(True, batch_size=BATCH), BATCH),
        "iterable in workers": lambda: DataLoader(
            tensors.as_iterable(True, batch_size=BATCH), BATCH, num_workers=2, persistent_workers=True
        ),
    }


@pytest.mark.parametrize("world_size", [1, 2])
def test_every_way_in_gives_each_rank_its_share_of_a_new_epoch(ds, world_size):
    def job():
        warnings.simplefilter("error", sdcore.RepeatedEpochWarning)
        return {
            (name, hook): fit(make, world_size, hook=hook)
            for name, make in makers(ds).items()
            for hook in (False, True)
        }

    for rank, runs in enumerate(on_ranks(job, world_size)):
        assert [way for way, seen in runs.items() if seen != run_of(ds, 3, rank, world_size)] == []
    first, second = (epoch_of(ds, epoch) for epoch in (0, 1))
    assert dict(first).keys() == set(range(ROWS)) and list(dict(first)) != list(dict(second))
    assert len(set(first) & set(second)) < ROWS / 3


@pytest.mark.parametrize("workers", [0, 2])
def test_the_rows_of_a_sampler_are_divided_once(ds, workers):
    tensors = ds.with_format("torch")

    def make():
        return DataLoader(tensors, BATCH, sampler=tensors.make_sampler("random"), num_workers=workers)

    for rank, runs in enumerate(on_ranks(lambda: [fit(make, 2, hook=hook) for hook in (False, True)])):
        # Like the DistributedSampler that Lightning would add, it repeats a row to fill the shares.
        epochs = [(rows := epoch_of(ds, epoch)) + rows[:1] for epoch in range(3)]
        assert runs == [[each for rows in epochs for each in dealt(rows, rank, 2)]] * 2


@pytest.mark.parametrize(
    ("way", "hook", "world_size"),
    [("loader", False, 2), ("loader", True, 1), ("workers", True, 2), ("batches", False, 2)],
)
def test_a_resume_from_any_step_goes_on_as_the_unbroken_run(ds, tmp_path, way, hook, world_size):
    def job():
        make = makers(ds)[way]
        whole = fit(make, world_size, tmp_path, hook=hook)
        steps = range(1, len(whole) * 2 // 3 + 2, 3 if way == "workers" else 1)
        return whole, {n: fit(make, world_size, resume=tmp_path / f"{n}.ckpt", hook=hook) for n in steps}

    for rank, (whole, resumed) in enumerate(on_ranks(job, world_size)):
        assert whole == run_of(ds, 3, rank, world_size)
        assert [n for n, seen in resumed.items() if seen != whole[n:]] == []


@pytest.mark.parametrize("way", ["loader", "batches"])
def test_a_finished_run_can_be_extended(ds, tmp_path, way):
    def job():
        make, runs = makers(ds)[way], []
        for limit in [{"max_epochs": 1}, {"max_steps": 2}, {"max_steps": 4}, {"max_steps": 7}]:
            model, first = Recorder(), trainer(2, **{"max_epochs": -1} | limit)
            first.fit(model, make())
            first.save_checkpoint(tmp_path / "last.ckpt")
            runs.append(model.seen + fit(make, 2, resume=tmp_path / "last.ckpt", max_epochs=-1, max_steps=12))
        return runs

    for rank, runs in enumerate(on_ranks(job)):
        assert runs == [run_of(ds, 3, rank, 2)] * 4


class SavesEverywhere(lightning.Callback):
    """In each hook where a ModelCheckpoint may."""

    def __init__(self, folder):
        self.folder, self.saved = folder, []

    def save(self, trainer, *_):
        if trainer.global_step < 28 and not trainer.sanity_checking:
            self.saved.append((trainer.global_step, self.folder / f"{len(self.saved)}.ckpt"))
            trainer.save_checkpoint(self.saved[-1][1])

    on_train_batch_end = on_validation_end = on_train_epoch_end = save


@pytest.mark.parametrize("limit", [{"max_epochs": 7}, {"max_epochs": -1, "max_steps": 28}], ids=str)
def test_a_run_that_is_resumed_again_and_again(ds, tmp_path, limit):
    def job():
        chance, runs, start, resume = random.Random(2), [], 0, None
        while True:
            model, saver = Recorder(), SavesEverywhere(tmp_path / str(len(runs)))
            loaders = ds[:12].loader(BATCH, shuffle=True), ds[:3].loader(BATCH, exact=True)
            options = {"callbacks": [saver], "val_check_interval": 2, **limit}
            trainer(1, **options).fit(model, *loaders, ckpt_path=resume)
            runs.append((start, model.seen))
            if not saver.saved:
                return runs
            start, resume = chance.choice(saver.saved[:7])

    (runs,), whole = on_ranks(job, 1), run_of(ds[:12], 7)
    assert len(runs) > 5 and [start for start, seen in runs if seen != whole[start:]] == []


@pytest.mark.parametrize(("before", "after", "steps"), [(2, 1, 3), (1, 2, 5), (1, 2, 1)])
def test_a_resume_at_another_world_size_loses_and_repeats_nothing(ds, tmp_path, before, after, steps):
    make = makers(ds)["loader"]
    on_ranks(partial(fit, make, before, tmp_path, max_epochs=1), before)
    resumed = on_ranks(partial(fit, make, after, resume=tmp_path / f"{steps}.ckpt", max_epochs=2), after)
    rest = epoch_of(ds, 0)[steps * BATCH * before :]
    assert resumed == [dealt(rest, r, after) + dealt(epoch_of(ds, 1), r, after) for r in range(after)]


def test_epochs_that_are_cut_short_still_differ(ds):
    for rank, seen in enumerate(on_ranks(partial(fit, makers(ds)["loader"], 2, limit_train_batches=2))):
        assert seen == [each for epoch in range(3) for each in dealt(epoch_of(ds, epoch), rank, 2)[:2]]


@pytest.mark.parametrize("rows", [ROWS, 19])
def test_validation_and_prediction_give_each_row_once(ds, rows):
    def job():
        model = Recorder()
        trainer(2).validate(model, ds[:rows].loader(BATCH, exact=True), verbose=False)
        return model.judged, trainer(2).predict(model, ds[:rows].loader(BATCH))

    for ranks in zip(*on_ranks(job), strict=True):
        assert sorted(flat(*ranks)) == epoch_of(ds, 0, shuffle=False)[:rows]


def test_a_hook_that_reads_the_loader_changes_nothing(ds, tmp_path):
    class Looks(lightning.Callback):
        def on_train_batch_start(self, trainer, *_):
            next(iter(trainer.train_dataloader))

        def on_train_epoch_end(self, trainer, *_):
            list(trainer.train_dataloader)

    def job():
        make, saver = makers(ds)["loader"], SavesEverywhere(tmp_path)
        whole = fit(make, 1, callbacks=[Looks(), saver], max_epochs=2)
        return whole, [whole[:n] + fit(make, 1, resume=path, max_epochs=2) for n, path in saver.saved[6:11]]

    assert on_ranks(job, 1) == [(run_of(ds, 2), [run_of(ds, 2)] * 5)]


def test_a_shorter_loader_that_is_cycled_resumes_too(ds, tmp_path):
    def job():
        class Both(Recorder):
            def training_step(self, batches, number):
                return super().training_step(batches[1], number)

        def run(**options):
            model, loaders = Both(), [ds[:rows].loader(BATCH, shuffle=True) for rows in (15, 9)]
            trainer(1, None if options else tmp_path, max_epochs=2).fit(model, loaders, **options)
            return model.seen

        whole = run()
        return whole, [whole[:n] + run(ckpt_path=tmp_path / f"{n}.ckpt") for n in range(1, 10)]

    ((whole, resumed),) = on_ranks(job, 1)
    epochs = [dealt(epoch_of(ds[:9], epoch), 0, 1) for epoch in range(4)]
    assert whole == epochs[0] + epochs[1][:2] + epochs[2] + epochs[3][:2] and resumed == [whole] * 9


def test_overfit_batches(ds):
    (seen,) = on_ranks(partial(fit, makers(ds)["loader"], 1, overfit_batches=2), 1)
    assert [row for row, _ in flat(seen)] == list(range(6)) * 3


def test_fabric(ds):
    def job():
        fabric = lightning.Fabric(accelerator="cpu", devices=2)
        fabric.launch()
        loader, seen, states = fabric.setup_dataloaders(ds.loader(BATCH, shuffle=True)), [], []
        for _ in range(3):
            for batch in loader:
                seen.append(step(batch))
                states.append(loader.state_dict())
        loader = fabric.setup_dataloaders(ds.loader(BATCH, shuffle=True))
        loader.load_state_dict(states[5])
        return seen, [step(batch) for _ in range(2) for batch in loader]

    for rank, (seen, resumed) in enumerate(on_ranks(job)):
        assert seen == run_of(ds, 3, rank, 2) and resumed == seen[6:]
