"""A split that someone deleted is damage. One that was withdrawn, purged or never copied is merely absent."""

import shutil

import pytest

import sdcore
from support.catalogue import png
from support.own_data import write_files


@pytest.fixture
def pets(tmp_path):
    folder = write_files(tmp_path / "pets", {"train/cat/1.png": png(0), "test/cat/2.png": png(1)})
    sdcore.prepare(folder, workers=1)
    return folder


def delete(root, split):
    shutil.rmtree(root / "processed/sd-caches/pets/_default/arrow" / split)


def verdicts(**options):
    return {cache.split: cache.status for cache in sdcore.verify(**options).caches}


def test_every_command_misses_it(sd, root, pets, tmp_path):
    delete(root, "test")
    assert "test: damaged" in sd("verify", code=3).stdout
    assert (
        "the split was deleted"
        in {each.split: each.warning for each in sdcore.inspect("pets").caches}["test"]
    )
    for use in (
        lambda: sdcore.load("pets"),
        lambda: sdcore.load("pets", "test"),
        lambda: sdcore.convert("pets", "lance"),
        lambda: sdcore.push("pets", tmp_path / "copy"),
    ):
        with pytest.raises(sdcore.CacheDamaged, match="the split was deleted"):
            use()
    assert len(sdcore.load("pets", "train")) == 1
    with pytest.raises(sdcore.CacheNotFound, match=r"no split 'val'; it has train\n"):
        sdcore.load("pets", "val")
    assert [split.status for split in sdcore.prepare(pets, workers=1).splits] == ["up to date", "built"]
    assert verdicts() == {"train": "ok", "test": "ok"}


def test_a_copy_brings_it_back_and_misses_its_own(root, pets, tmp_path):
    sdcore.push("pets", copy := tmp_path / "copy")
    delete(root, "train")
    assert verdicts(repair=True, from_=copy) == {"train": "repaired", "test": "ok"}
    delete(copy, "test")
    assert verdicts(cache_dir=copy) == {"train": "ok", "test": "damaged"}


def test_a_copy_or_a_conversion_of_one_split_is_whole(pets, tmp_path):
    sdcore.push("pets", tmp_path / "copy", split="test")
    assert verdicts(cache_dir=tmp_path / "copy") == {"test": "ok"}
    sdcore.convert("pets", "arrow", split="train", limit=5, workers=1)
    assert list(sdcore.load("pets@arrow-limit5")) == ["train"]


@pytest.mark.filterwarnings("ignore::sdcore.DataWarning")
@pytest.mark.parametrize("deleted_first", [False, True])
def test_a_split_that_the_source_lost_is_not_missed(root, pets, deleted_first):
    shutil.rmtree(pets / "test")
    if deleted_first:
        delete(root, "test")
    sdcore.prepare(pets, workers=1)
    sdcore.purge(stale=True, older_than="0s")
    assert verdicts() == {"train": "ok"} and list(sdcore.load("pets")) == ["train"]
    sdcore.purge("pets")
    assert not (root / "processed/sd-caches/pets").exists()
