import pickle
import shlex

import numpy as np
import PIL.Image
import pytest

import sdcore
from support.numbers import ids, image_of


def test_a_missing_cache_holds_the_command_that_builds_it(sd, tmp_path):
    with pytest.raises(sdcore.CacheNotFound) as caught:
        sdcore.load("demo@lance-16", cache_dir=tmp_path / "a root")
    assert not (tmp_path / "a root").exists()
    sd(*shlex.split(str(caught.value).partition("data node: sd")[2]))
    assert sdcore.load("demo@lance-16", "test", cache_dir=tmp_path / "a root")[0]["image"].size == (16, 16)


def test_without_a_split_there_is_a_dict(shared_root):
    splits = sdcore.load("numbers", cache_dir=shared_root)
    assert isinstance(splits, sdcore.StableDatasetDict) and list(splits) == ["train", "test"]
    assert splits.with_format("numpy")["test"][0]["image"].shape == (4, 6, 3)
    assert splits["test"].info.citation == "Counting, 1st edition"
    with pytest.raises(sdcore.CacheNotFound, match="it has test, train"):
        sdcore.load("numbers", "dev", cache_dir=shared_root)
    with pytest.raises(sdcore.UsageError, match="window_length"):
        sdcore.load("numbers", window_length=4, cache_dir=shared_root)


def test_formats(either):
    assert isinstance(either[5]["image"], PIL.Image.Image) and type(either[5]["label"]) is int
    assert either.features["label"].names == ["even", "odd"]
    for format in ("numpy", "raw"):
        assert np.array_equal(either.with_format(format)[5]["image"], image_of(5))
    torch = pytest.importorskip("torch")
    tensors = either.with_format("torch")
    assert either[torch.tensor(9)]["id"] == 9
    batch = next(iter(tensors[5:].batches(3)))
    for row in (
        tensors[5],
        tensors.__getitems__([5])[0],
        {name: values[0] for name, values in batch.items()},
    ):
        torch.testing.assert_close(row["image"], torch.from_numpy(image_of(5)).permute(2, 0, 1) / 255)
        assert row["label"].dtype == torch.int64 and row["label"].shape == () and row["text"] == "número 5"
        assert row["cube"].dtype == torch.float32 and row["cube"].max() == 12.5


def test_indices(either):
    assert [either[key]["id"] for key in (-1, np.int32(7), np.array(8))] == [199, 7, 8]
    assert ids(either[190::3]) == [190, 193, 196, 199] and ids(either[::-1][:2]) == [199, 198]
    assert ids(either[[3, -1, 3]]) == [3, 199, 3] and ids(either[np.arange(200) > 197]) == [198, 199]
    assert len(either[5:5]) == 0 and either.__getitems__([]) == [] and list(either[:0].batches(4)) == []
    for key in (200, -201, [0, 200]):
        with pytest.raises(IndexError):
            either[key]
    for key in (1.0, [1.5]):
        with pytest.raises(TypeError):
            either[key]


def test_views_stack_and_leave_their_parent_alone(either):
    view = either.shuffle(seed=1).filter(lambda row: row["label"] == 1).select(range(10))
    expected = [n for n in np.random.default_rng(1).permutation(200).tolist() if n % 2][:10]
    assert ids(view) == ids(pickle.loads(pickle.dumps(view))) == view.table["id"].to_pylist() == expected
    assert ids(either.filter(lambda rows: [n < 3 for n in rows["id"]], batched=True, batch_size=64)) == [
        0,
        1,
        2,
    ]
    assert len(either) == 200


def test_train_test_split(train):
    halves = train.train_test_split(test_size=0.25, seed=3)
    assert ids(halves["train"]) + ids(halves["test"]) == np.random.RandomState(3).permutation(200).tolist()
    assert len(halves["test"]) == 50 and len(train.train_test_split(7)["test"]) == 7


def test_columns(either):
    view = either.remove_columns(["cube", "pair", "image"]).rename_columns({"id": "text", "text": "id"})
    assert view[4] == {"text": 4, "label": 0, "id": "número 4"}
    assert next(iter(view.select_columns("text").batches(2)))["text"].tolist() == [0, 1]
    with pytest.raises(KeyError, match="there are text, label, id"):
        view.select_columns(["image"])
    with pytest.raises(sdcore.UsageError, match="two columns one name"):
        view.rename_column("id", "label")


def test_a_transform_comes_last_and_replaces_the_one_before(train):
    view = train.with_transform(lambda row: 1 / 0).with_transform(lambda row: {"sum": row["image"].sum()})
    view = view.with_format("numpy")
    assert view[2] == view.__getitems__([2])[0] == {"sum": image_of(2).sum()}
    assert next(iter(view.batches(3, threads=2)))["sum"].tolist() == [image_of(n).sum() for n in range(3)]


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_a_stock_dataloader_after_the_parent_has_read(either, start):
    torch = pytest.importorskip("torch")
    tensors = either.with_format("torch")
    assert tensors[0]["id"] == 0
    workers = 2 if start == "fork" else 1
    loader = torch.utils.data.DataLoader(
        tensors, 64, True, num_workers=workers, multiprocessing_context=start, timeout=120
    )
    batches = list(loader)
    assert sorted(torch.cat([batch["id"] for batch in batches]).tolist()) == list(range(200))
    assert batches[0]["image"].shape == (64, 3, 4, 6)
