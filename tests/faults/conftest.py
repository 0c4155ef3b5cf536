import pytest

pytest.register_assert_rewrite("faults.clips", "faults.operations", "faults.processes")


@pytest.fixture(scope="session")
def material(tmp_path_factory):
    from faults.clips import Material

    return Material(tmp_path_factory.mktemp("material"))
