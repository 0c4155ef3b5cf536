"""One suite for both row layouts."""

import json
import os
import pickle
import shutil
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest

import sdcore
from support.numbers import LAYOUTS, data_files, flip_a_byte, ids, image_of, snapshot

pytestmark = pytest.mark.parametrize("layout", LAYOUTS)


def test_rows_come_back_as_written(numbers, layout):
    numbers.prepare(format=layout, shard_size=4000)
    train = sdcore.load("numbers", "train")
    assert len(data_files("numbers")) > 5
    assert ids(train) == list(range(200))
    for row in [train[77], train.__getitems__([3, 77, 199])[1]]:
        assert (row["id"], row["label"], row["text"], row["pair"]) == (77, 1, "número 77", [77, -1])
        assert np.array_equal(row["image"], image_of(77))
        assert row["cube"].dtype == np.float32 and row["cube"][0, 1, 2] == 5 * 77 / 2


def test_stock_libraries_open_the_files(numbers, layout):
    numbers.prepare(format=layout, shard_size=4000)
    files = data_files("numbers")
    if layout == "arrow":
        table = pa.concat_tables(pa.ipc.open_file(file).read_all() for file in files)
    else:
        import lance

        dataset = lance.dataset(files[0].parents[1])
        assert len(dataset.versions()) == 1
        table = dataset.to_table()
    assert table["id"].to_pylist() == list(range(200))
    assert np.array_equal(table["image"].combine_chunks().to_numpy_ndarray()[9], image_of(9))


def test_a_cache_opens_after_a_move_without_its_recipe_and_writes_nothing(numbers, root, tmp_path, layout):
    numbers.prepare(format=layout)
    shutil.rmtree(numbers.recipe.parent)
    moved = root.rename(tmp_path / "autre racine é")
    before = snapshot(moved)
    assert sdcore.load("Num-bers", "test", cache_dir=moved, verify=True)[-1]["id"] == 1019
    assert sdcore.verify(moved, deep=True).ok
    assert snapshot(moved) == before


def test_the_worker_count_changes_no_row_and_no_cut(numbers, tmp_path, layout):
    manifests = []
    for workers in (1, 3):
        result = numbers.prepare(
            format=layout, shard_size=4000, workers=workers, cache_dir=tmp_path / f"{workers}"
        )
        manifests.append(json.loads((result.splits[0].path / "manifest.json").read_text()))
    one, three = ([(part["rows"], part["digest"]) for part in manifest["parts"]] for manifest in manifests)
    assert one == three and len(one) > 5


def test_a_rebuild_leaves_open_and_pickled_datasets_on_their_build(numbers, layout):
    numbers.prepare(format=layout)
    opened = sdcore.load("numbers", "train")
    pickled = pickle.dumps(opened)
    assert len(pickled) < 3000
    numbers.write("train", [5, 6])
    numbers.prepare(format=layout)
    sdcore.purge(stale=True)
    assert ids(sdcore.load("numbers", "train")) == [5, 6]
    assert ids(opened) == ids(pickle.loads(pickled)) == list(range(200))


@pytest.mark.parametrize("harm", [os.unlink, lambda path: os.truncate(path, 100)])
def test_a_lost_or_cut_file_is_named(numbers, layout, harm):
    numbers.prepare(format=layout, shard_size=4000)
    opened, last = sdcore.load("numbers", "train"), data_files("numbers")[-1]
    harm(last)
    for read in (lambda: opened[-1], lambda: sdcore.load("numbers", "train")):
        with pytest.raises(sdcore.CacheDamaged, match=rf"(?s){last.name}.*sd verify"):
            read()


def test_verify_on_load_finds_a_flipped_byte_at_that_files_first_use(numbers, layout):
    numbers.prepare(format=layout, shard_size=4000)
    flip_a_byte(data_files("numbers")[-1])
    train = sdcore.load("numbers", "train", verify=True)
    assert train[0]["id"] == 0
    with pytest.raises(sdcore.CacheDamaged, match="SHA-256"):
        train[-1]


def test_splits_of_different_versions_do_not_open_together(numbers, layout):
    numbers.prepare(format=layout)
    numbers.recipe.write_text(numbers.recipe.read_text().replace("1.0.0", "2.0.0"))
    numbers.prepare(format=layout, split="test")
    with pytest.raises(sdcore.SdError, match=r"(?s)2\.0\.0.*sd prepare"):
        sdcore.load("numbers")
    assert len(sdcore.load("numbers", "train")) == 200


def test_a_failed_build_publishes_nothing_and_its_parts_are_kept(numbers, layout):
    numbers.write("train", [*range(150), "151!", *range(152, 200)])
    with pytest.raises(sdcore.BadInput, match="line 151!"):
        numbers.prepare(format=layout, shard_size=4000)
    with pytest.raises(sdcore.CacheNotFound):
        sdcore.load("numbers")
    train = numbers.prepare(format=layout, shard_size=4000, on_error="skip").splits[0]
    assert train.kept_parts >= 5 and train.skipped == 1
    assert ids(sdcore.load("numbers", "train")) == [*range(150), *range(152, 200)]
    assert sdcore.inspect().usage.unfinished == 0


def test_modes_follow_the_umask(numbers, root, layout):
    previous = os.umask(0o002)
    try:
        numbers.prepare(format=layout, shard_size=4000)
    finally:
        os.umask(previous)
    assert {path.stat().st_mode & 0o777 for path in root.rglob("*")} == {0o664, 0o775}


def test_opening_imports_nothing_heavy(numbers, layout):
    numbers.prepare(format=layout)
    program = "import sys, sdcore; print(len(sdcore.load('numbers', 'train')), *sys.modules)"
    count, *modules = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    heavy = {"typer", "rich", "httpx", "lance", "av", "torch", "PIL", "sdrecipes", "sdcore.building"}
    assert count == "200" and not heavy & set(modules)
