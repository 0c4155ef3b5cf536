"""`sd inspect` and `sd purge` on the scratch folder of streaming jobs."""

import pytest

import sdcore
from sdcore.features.base import StoredFile
from sdcore.store.address import Address
from sdcore.store.scratch.folder import Need, ScratchFolder, copy_name


@pytest.fixture
def scratch(root):
    (folder := ScratchFolder(root)).prepare()
    return folder


def copy(scratch, address, size, suffix=""):
    name = copy_name(Address.parse(address), "train", StoredFile("a.arrow", size, f"{size:064x}")) + suffix
    (scratch.path / name).write_bytes(bytes(size))
    return name


def sizes(scratch):
    return sorted(entry.bytes for entry in scratch.entries())


def test_the_commands_show_it_and_leave_what_a_job_uses(sd, root, scratch):
    (
        copy(scratch, "cats@arrow", 100),
        copy(scratch, "cats@arrow", 30, ".0.part"),
        copy(scratch, "dogs@lance", 7),
    )
    (note := scratch.path / "notes.txt").write_text("mine")
    with scratch.hold(copy(scratch, "cats@arrow", 200), Need.LATER):
        listed = sd.json("inspect", "--cache-dir", root)
        assert [tuple(entry.values()) for entry in listed["scratch"]] == [
            ("cats@arrow", "train", 3, 330, 1, 200, 30),
            ("dogs@lance", "train", 1, 7, 0, 0, 0),
        ]
        assert [listed["usage"][kind] for kind in ("scratch", "other", "total")] == [337, 4, 341]
        assert "330 B" in sd("inspect", "cats").stdout
        assert "uses 1 of its scratch files" in sd("purge", "--all", "--yes").stdout
    assert sizes(scratch) == [200] and note.exists()
    with pytest.raises(sdcore.CacheNotFound, match="no copies of dogs"):
        sdcore.inspect("dogs")


def test_selectors_choose_among_copies_and_a_root_in_the_same_folder(numbers, scratch):
    numbers.prepare()
    for size, address in enumerate(["numbers@arrow", "cats@arrow", "cats@lance", "dogs@arrow"], 100):
        copy(scratch, address, size)
    copy(scratch, "dogs@arrow", 5, ".1.part")
    assert sdcore.purge(older_than="1h").items == sdcore.purge(downloads=True).items == []
    assert [item.kind for item in sdcore.purge(stale=True).items] == ["unfinished fetch"]
    sdcore.purge("cats@lance")
    assert sizes(scratch) == [100, 101, 103]
    for operation in (sdcore.purge, sdcore.inspect):
        with pytest.raises(sdcore.CacheNotFound):
            operation("cats@lance")
    assert [item.kind for item in sdcore.purge("numbers", dry_run=True).items] == ["cache", "scratch copy"]
    sdcore.purge(max_size=sdcore.inspect().usage.caches)
    assert sizes(scratch) == [] and len(sdcore.inspect().caches) == 2


def test_a_file_that_comes_into_use_after_the_plan_stays(scratch):
    name, holds, notices = copy(scratch, "cats@arrow", 1), [], []
    copy(scratch, "cats@arrow", 2)

    def confirm(plan):
        holds.append(scratch.hold(name, Need.NOW))
        return True

    sdcore.purge("cats", confirm=confirm, report=notices.append)
    holds[0].release()
    assert sizes(scratch) == [1] and "keeping 1 of" in str(notices)


def test_nothing_goes_where_its_use_cannot_be_told(scratch):
    copy(scratch, "cats@arrow", 1)
    (scratch.path / "locks").unlink()
    (scratch.path / "locks").mkdir()
    assert sdcore.inspect().scratch[0].files_in_use is None
    assert "cannot tell" in sdcore.purge(all=True).spared[0].reason and sizes(scratch) == [1]
