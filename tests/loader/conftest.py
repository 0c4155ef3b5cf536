import pytest

import sdcore
from support.numbers import LAYOUTS, Numbers


@pytest.fixture(scope="session")
def shared_root(tmp_path_factory):
    """`numbers` in both layouts, in several shards, for tests that only read."""
    folder = tmp_path_factory.mktemp("loader")
    numbers = Numbers(folder)
    for layout in LAYOUTS:
        numbers.prepare(format=layout, shard_size=4000, cache_dir=folder / "root")
    return folder / "root"


@pytest.fixture(params=LAYOUTS)
def either(request, shared_root):
    return sdcore.load("numbers", "train", storage_format=request.param, cache_dir=shared_root)


@pytest.fixture
def train(shared_root):
    return sdcore.load("numbers", "train", cache_dir=shared_root)
