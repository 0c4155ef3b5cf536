import json
import os
import pty
import time

import pytest

import sdcore
from support.http import Server
from support.numbers import data_files, snapshot


def addresses():
    return {cache.address for cache in sdcore.inspect().caches}


def test_nothing_goes_without_a_selector_or_without_consent(sd, numbers, root):
    numbers.prepare()
    before = snapshot(root)
    assert "--stale" in sd("purge", "--yes", code=2).stderr
    assert "--yes" in sd("purge", "numbers", code=2).stderr
    assert "running job" in sd("purge", "--all", "--dry-run").stdout
    sd("purge", "numbers", "typo", "--yes", code=1)
    sd("purge", "--older-than", "30", "--yes", code=2)
    assert snapshot(root) == before


@pytest.mark.parametrize(("answer", "left"), [("y", set()), ("n", {"numbers@arrow"})])
def test_it_asks_on_a_terminal(sd, numbers, answer, left):
    numbers.prepare()
    ours, theirs = pty.openpty()
    os.write(ours, f"{answer}\n".encode())
    sd("purge", "numbers", stdin=theirs, code=int(answer == "n"))
    os.close(ours), os.close(theirs)
    assert addresses() == left


def test_a_variant_goes_alone_and_the_plan_says_what_it_frees(sd, numbers):
    numbers.prepare()
    sdcore.convert("numbers", "lance")
    total = sdcore.inspect().usage.total
    freed = json.loads(sd("purge", "numbers@lance", "--yes", "--json").stdout)["bytes"]
    assert addresses() == {"numbers@arrow"} and sdcore.inspect().usage.total == total - freed


def test_stale_builds_are_spared_for_a_day(numbers, root):
    numbers.prepare()
    old = data_files("numbers")[0]
    numbers.prepare(force=True)
    assert sdcore.purge(stale=True).items == [] and old.exists()
    for marker in root.rglob("*.retired"):
        os.utime(marker, (time.time() - 90_000,) * 2)
    assert sdcore.purge(stale=True, older_than="2d").items == []
    assert len(sdcore.purge("numbers", stale=True).items) == 2 and not old.exists()
    assert sdcore.verify().ok and addresses() == {"numbers@arrow"}


def test_age_and_size_take_the_oldest(numbers):
    for name in ("first", "second", "third"):
        numbers.prepare(name=name)
    assert sdcore.purge(older_than="1h").items == []
    total = sdcore.inspect().usage.total
    assert sdcore.purge(max_size=total).items == []
    sdcore.purge(max_size=total - 1)
    assert addresses() == {"second@arrow", "third@arrow"}
    sdcore.purge(older_than="0s")
    assert addresses() == set()


def test_only_what_sd_made_is_deleted(numbers, root, tmp_path):
    numbers.prepare()
    numbers.prepare(name="linked")
    (note := data_files("numbers")[0].parent / "notes.txt").write_text("mine")
    linked = root / "processed" / "sd-caches" / "linked"
    linked.symlink_to(linked.rename(tmp_path / "other disk"))
    outside = snapshot(tmp_path / "other disk") | snapshot(numbers.raw)
    sdcore.purge(all=True)
    assert note.read_text() == "mine" and addresses() == {"linked@arrow"}
    assert snapshot(tmp_path / "other disk") | snapshot(numbers.raw) == outside
    assert sdcore.verify().ok


def test_downloads_go_and_the_cache_stays_up_to_date(numbers, root):
    with Server({"/train.txt": b"1 2 3", "/test.txt": b"4"}) as server:
        text = numbers.recipe.read_text()
        numbers.recipe.write_text(text.replace('filename="', f'url="{server.url("/")}'))
        numbers.prepare(source=None)
        (kept,) = root.glob("downloads/*/*/test.txt")
        numbers.prepare(name="given", source=kept, split="test")
        assert [item.name for item in sdcore.purge(downloads=True).items] == ["train.txt"]
        assert kept.exists() and not list(root.glob("downloads/*/*/train.txt"))
        assert {split.status for split in numbers.prepare(source=None).splits} == {"up to date"}
        assert len(server.requests) == 2
