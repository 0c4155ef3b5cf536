import pytest

import sdcore
from support.numbers import Numbers
from support.training import CROPS, ROWS


@pytest.fixture(scope="session")
def training_root(tmp_path_factory):
    folder = tmp_path_factory.mktemp("training")
    Numbers(folder).prepare(cache_dir=folder / "root")
    return folder / "root"


@pytest.fixture
def ds(training_root):
    """A prime number of rows with random crops. On two ranks an epoch has four steps, the last one short."""
    rows = sdcore.load("numbers", "train", cache_dir=training_root)[:ROWS]
    return rows.select_columns(["id", "image"]).with_pipeline(CROPS)
