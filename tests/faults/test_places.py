"""A root works wherever it lies, and after a move."""

import os

import pytest

import sdcore
from faults.clips import LAYOUTS, everywhere, files_in, holdings
from faults.mounts import tmpfs
from faults.sampling import some

NAMES = ["mes données d'été", "100% a%20b #1 ?x=[y]*", 'data: e\u0301 \\ "q"']


@pytest.mark.parametrize(("name", "layout"), [(name, layout) for name in NAMES for layout in LAYOUTS])
def test_a_root_with_an_odd_name_is_moved_linked_repaired_and_purged(material, tmp_path, name, layout):
    layout = LAYOUTS[layout]
    material.prepare(first := tmp_path / name, layout)
    assert holdings(first, layout) == everywhere(1)
    moved = first.rename(tmp_path / f"{name} moved")
    (link := tmp_path / "link").symlink_to(moved)
    assert holdings(link, layout) == everywhere(1)
    assert {split.status for split in material.prepare(link, layout).splits} == {"up to date"}

    next(path for path in files_in(moved) if path.suffix in (".arrow", ".lance")).unlink()
    assert sdcore.verify(cache_dir=link, repair=True, workers=1).ok
    assert holdings(moved, layout) == everywhere(1)
    sdcore.purge(all=True, cache_dir=link)
    assert files_in(moved) == [] and link.is_symlink()
    assert {path.name for path in tmp_path.iterdir()} == {moved.name, link.name}


@pytest.mark.parametrize("layout", some(LAYOUTS, 1, "mount"))
def test_a_read_only_mount(sd, root, material, layout):
    layout = LAYOUTS[layout]
    with tmpfs(root) as remount:
        material.copy(layout, root)
        remount("ro")
        assert holdings(root, layout) == everywhere(1)
        assert sdcore.verify(deep=True).ok
        assert {split.status for split in material.prepare(root, layout).splits} == {"up to date"}
        assert "Read-only file system" in sd(*material.command(layout), "--force", code=1).stderr


def test_purge_leaves_a_users_files_and_what_lies_behind_a_link(root, material, tmp_path):
    layout = LAYOUTS["frames"]
    material.copy(layout, root)
    test, train = sorted(root.glob("processed/*/*/*/*/*"))
    notes = [folder / "notes.txt" for folder in (train, train / "builds", *train.glob("builds/*"))]
    for note in notes:
        note.write_text("mine")
    (test / "builds").rename(elsewhere := tmp_path / "elsewhere")
    (test / "builds").symlink_to(elsewhere)
    sdcore.purge(all=True)
    assert holdings(root, layout) == {"train": "absent", "test": 1}
    assert [note.read_text() for note in notes] == ["mine"] * 3
    assert not sdcore.purge(all=True).items


def test_a_root_that_is_not_utf8_is_refused_before_any_work(sd, numbers, root, tmp_path):
    numbers.prepare()
    (odd := tmp_path / os.fsdecode(b"root\xff")).mkdir()
    assert "root\\xff" in sd(*numbers.command, "--cache-dir", odd, code=2).stderr
    for use in (
        lambda: numbers.prepare(processed_cache_dir=odd, format="lance"),
        lambda: sdcore.convert("numbers", "lance", cache_dir=odd),
        lambda: sdcore.load("numbers", cache_dir=odd),
        lambda: sdcore.inspect(odd),
        lambda: sdcore.verify(odd),
        lambda: sdcore.purge(all=True, download_dir=odd),
        lambda: sdcore.push("numbers", odd),
        lambda: sdcore.pull(root, "numbers", cache_dir=odd),
    ):
        with pytest.raises(sdcore.UsageError, match="not UTF-8"):
            use()
    assert not any(odd.iterdir())
    assert len(sdcore.load("numbers", "test", cache_dir=odd, processed_cache_dir=root / "processed")) == 20


def test_an_empty_folder_name_is_refused(sd, numbers, tmp_path):
    numbers.prepare()
    (here := tmp_path / "here").mkdir()
    for flag in ("--cache-dir", "--download-dir", "--processed-cache-dir", "--source"):
        assert flag in sd(*numbers.command, flag, "", code=2, cwd=here).stderr
    assert not any(here.iterdir())
    for use in (
        lambda: sdcore.purge(all=True, cache_dir=""),
        lambda: sdcore.inspect(""),
        lambda: sdcore.verify(""),
        lambda: sdcore.push("numbers", ""),
        lambda: sdcore.pull("", "numbers"),
    ):
        with pytest.raises(sdcore.UsageError, match=r"is an empty string|'' is not a valid name"):
            use()
    unset = sd.json("inspect", env={"STABLE_DATASETS_CACHE_DIR": ""})
    assert unset["root"] == str(tmp_path / "home" / ".stable_datasets")
