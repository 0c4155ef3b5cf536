import pytest

from support.command import Sd
from support.numbers import Numbers


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    """The cache root of this test, for the command and for `sdcore` alike."""
    monkeypatch.setenv("STABLE_DATASETS_CACHE_DIR", str(tmp_path / "root"))
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    return tmp_path / "root"


@pytest.fixture
def sd(root):
    return Sd(root)


@pytest.fixture
def numbers(tmp_path):
    return Numbers(tmp_path / "numbers")
