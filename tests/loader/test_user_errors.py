"""An error in a user's function must never pass for the end of the data."""

import pytest

import sdcore

READS = {
    "row": lambda ds: list(map(ds.__getitem__, range(len(ds)))),
    "iteration": list,
    "reversed": lambda ds: list(reversed(ds)),
    "slice": lambda ds: list(ds[1:]),
    "getitems": lambda ds: ds.__getitems__(range(len(ds))),
    "epoch": lambda ds: list(ds.iter_epoch()),
    "batches": lambda ds: list(ds.batches(4)),
    "threads": lambda ds: list(ds.batches(4, threads=2)),
    "filter": lambda ds: ds.filter(bool),
}


def stops(row):
    return row if row["id"] != 7 else next(iter(()))


def overruns(row):
    return row if row["id"] != 7 else [][0]


def with_user_code(dataset, place, function):
    return dataset.with_transform(function) if place == "transform" else dataset.with_pipeline([function])


@pytest.mark.parametrize("read", READS)
@pytest.mark.parametrize("place", ["transform", "step"])
def test_stop_iteration_raises_on_every_path(train, place, read):
    with pytest.raises(RuntimeError, match="stops raised StopIteration") as caught:
        READS[read](with_user_code(train, place, stops))
    assert isinstance(caught.value.__cause__, StopIteration)


def test_in_a_predicate_and_in_a_pipeline_on_its_own(train):
    for use in (
        lambda: train.filter(stops),
        lambda: train.filter(lambda rows: next(iter(())), batched=True),
        lambda: list(map(sdcore.pipelines.Compose([stops]), train)),
    ):
        with pytest.raises(RuntimeError, match="raised StopIteration"):
            use()


def test_in_a_video_decoder():
    def exhausted(*_, **__):
        return next(iter(()))

    sdcore.prepare("demo-video", split="train", limit=2, variant="two", workers=1)
    videos = sdcore.load("demo-video@two", "train")
    for option, read in [("decode_fn", "row"), ("decode_fn", "threads"), ("decode_fn_batched", "getitems")]:
        with pytest.raises(RuntimeError, match="exhausted raised StopIteration"):
            READS[read](videos.set_video_decode(num_frames=2, **{option: exhausted}))


@pytest.mark.parametrize("workers", [0, 1])
def test_under_a_dataloader(train, workers):
    data = pytest.importorskip("torch.utils.data")
    plain = train.select_columns("id")
    for dataset, batch_size in [
        (plain.with_transform(stops), 4),
        (plain.with_pipeline([stops]), None),
        (plain.as_iterable(transform=stops), 1),
    ]:
        with pytest.raises(RuntimeError, match="stops raised StopIteration"):
            list(data.DataLoader(dataset, batch_size, num_workers=workers))


@pytest.mark.parametrize("place", ["transform", "step"])
def test_an_index_error_ends_no_loop_over_a_wrapper(train, place):
    class Wrapper:
        def __init__(self, dataset):
            self.dataset = dataset

        def __getitem__(self, position):
            return self.dataset[position]

    assert len(list(Wrapper(train))) == 200
    with pytest.raises(RuntimeError, match="row 7 exists"):
        list(Wrapper(with_user_code(train, place, overruns)))


@pytest.mark.parametrize(("fault", "name"), [("next(iter(()))", "StopIteration"), ("len(7)", "TypeError")])
def test_a_baked_steps_fault_is_no_bad_input_to_skip(numbers, fault, name):
    @sdcore.pipelines.PIPELINES.register_module(force=True)
    class Faulty:
        def __call__(self, row):
            return row if row["id"] != 7 else eval(fault)

    with pytest.raises(sdcore.RecipeError, match=name):
        numbers.prepare(pipeline=[{"type": "Faulty"}], on_error="skip", split="train")
    assert not sdcore.inspect().caches
