"""`sd new`."""

import subprocess
import sys

import pytest

import sdcore
from support.catalogue import png
from support.own_data import rows, write_files


def test_the_recipe_and_its_test_pass_as_they_stand(sd, tmp_path):
    work = write_files(tmp_path / "work", {"raw/train/dog/1.png": png(0), "raw/test/cat/2.png": png(1)})
    assert "test_my_pets.py" in sd("new", "My-Pets", cwd=work).stdout
    command = [sys.executable, "-m", "pytest", "-q", "test_my_pets.py"]
    tested = subprocess.run(command, cwd=work, capture_output=True, text=True)
    assert "1 passed" in tested.stdout, tested.stdout
    sd("prepare", "my_pets.py", cwd=work)
    assert rows(sdcore.load("my-pets", split="train"), "label") == [(0,), (1,)]
    # The second build remembers the source of the first, and does not fall back on the sample.
    for flags in (["--source", "raw"], ["--force"]):
        sd("prepare", "my_pets.py", *flags, cwd=work)
        assert rows(sdcore.load("my-pets", split="train"), "label") == [(1,)]


@pytest.mark.parametrize("existing", ["pets.py", "test_pets.py"])
def test_nothing_is_overwritten_or_left_half_done(tmp_path, existing):
    work = write_files(tmp_path / "work", {existing: "mine"})
    with pytest.raises(sdcore.SdError, match=f"{existing} already exists"):
        sdcore.new("pets", work)
    assert {path.name: path.read_text() for path in work.iterdir()} == {existing: "mine"}


@pytest.mark.parametrize(
    ("name", "file"),
    [("3d-shapes", "recipe_3d_shapes.py"), ("random", "random_recipe.py"), ("numpy", "numpy_recipe.py")],
)
def test_an_awkward_name_gives_a_module_that_hides_no_other(tmp_path, name, file):
    recipe, *_ = sdcore.new(name, tmp_path)
    assert recipe.name == file
    compile(recipe.read_text(), file, "exec")


def test_a_name_cannot_be_a_path(sd, tmp_path):
    (tmp_path / "work").mkdir()
    sd("new", "../pets", cwd=tmp_path / "work", code=2)
    assert not list(tmp_path.rglob("*.py"))
