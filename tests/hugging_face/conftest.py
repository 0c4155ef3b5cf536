import pytest

from support.hugging_face import offline


@pytest.fixture
def datasets(monkeypatch, tmp_path):
    return offline("datasets", monkeypatch, tmp_path)
