"""A source that changes while it is read fails the build, and none of its rows outlive the failure."""

import hashlib
import os
import re
import shutil

import pytest

import sdcore
from sdcore.building import engine
from sdcore.events import Progress
from support.catalogue import png, write_archive
from support.own_data import prepared, write_files

GOOD, BAD = "a\nb\nc\n", "X\nY\nZ\n"
RECIPE = f"""
import os
from sdcore import *

class Lines(BaseDatasetBuilder):
    SOURCE = DatasetSource(assets={{"train": DownloadInfo(
        filename="lines.txt", manual=True, checksum="{hashlib.sha256(GOOD.encode()).hexdigest()}")}})

    def _info(self):
        return DatasetInfo(Features({{"text": Value("string")}}))

    def _parts(self, data_path, split):
        return range(3)

    def _generate_part(self, data_path, split, part):
        exec(os.environ.get(f"BEFORE_{{part}}", ""))
        yield part, {{"text": data_path.read_text().split()[part]}}
"""
EDIT = f"data_path.write_text({BAD!r})"
EDIT_UNSEEN = f"was = data_path.stat(); {EDIT}; os.utime(data_path, ns=(was.st_atime_ns, was.st_mtime_ns))"
RESTORE = EDIT_UNSEEN.replace(repr(BAD), repr(GOOD))


@pytest.mark.parametrize(
    ("meddling", "code"),
    [
        ({"BEFORE_1": EDIT}, 1),
        ({"BEFORE_1": EDIT_UNSEEN, "BEFORE_2": RESTORE}, 1),
        ({"BEFORE_1": "data_path.write_text('cut')"}, 1),
        ({"BEFORE_1": EDIT, "BEFORE_2": "os.kill(os.getpid(), 9)"}, -9),
    ],
    ids=["edited", "edited and restored", "cut short", "edited, and the build killed"],
)
def test_a_pinned_file(sd, tmp_path, meddling, code):
    write_files(tmp_path, {"lines.py": RECIPE, "lines.txt": GOOD})
    command = "prepare", tmp_path / "lines.py", "--source", tmp_path / "lines.txt", "--workers", 1
    done = sd(*command, env=meddling, code=code)
    assert code == -9 or f"{tmp_path / 'lines.txt'} changed during the build of lines" in done.stderr
    with pytest.raises(sdcore.CacheNotFound):
        sdcore.load("lines")
    (tmp_path / "lines.txt").write_text(GOOD)
    sd(*command)
    assert list(sdcore.load("lines", split="train")["text"]) == ["a", "b", "c"]


def test_a_local_file_is_held_to_its_declared_size(sd, tmp_path):
    recipe = re.sub(r'checksum="\w+"', f"size={len(GOOD)}", RECIPE)
    write_files(tmp_path, {"lines.py": recipe, "lines.txt": GOOD + "d\n"})
    command = "prepare", tmp_path / "lines.py", "--source", tmp_path / "lines.txt", "--workers", 1
    assert "has 8 bytes, and the recipe declares 6" in sd(*command, code=1).stderr
    sd(*command, "--skip-checksum")


def once_stored(change):
    """A report that makes a change when the first rows have been stored."""
    waiting = [change]

    def report(event):
        if waiting and isinstance(event, Progress) and event.task.startswith("storing"):
            waiting.pop()()

    return report


FILES = {"cat/1.png": png(0), "dog/1.png": png(1), "metadata.csv": "file_name,age\ncat/1.png,1\n"}


@pytest.mark.parametrize(
    ("name", "content"),
    [("cat/1.png", png(2)), ("ant/1.png", png(2)), ("dog/1.png", None), ("metadata.csv", "file_name\n")],
    ids=["edited", "added", "removed", "metadata"],
)
def test_a_folder(tmp_path, name, content):
    folder = write_files(tmp_path / "data", FILES)
    change = (lambda: write_files(folder, {name: content})) if content else (folder / name).unlink
    with pytest.raises(sdcore.SourceError, match=f"data/{name} changed during the build"):
        prepared(folder, report=once_stored(change))
    assert not list((tmp_path / "root").rglob("*.arrow"))


@pytest.mark.parametrize("source", ["data/all.tar", "data"])
def test_an_archive(tmp_path, source):
    write_archive(tmp_path / "data/all.tar", FILES)
    replace = once_stored(lambda: write_archive(tmp_path / "data/all.tar", FILES | {"cat/1.png": png(2)}))
    with pytest.raises(sdcore.SourceError, match=r"all\.tar changed during the build"):
        prepared(tmp_path / source, report=replace)


def test_a_file_that_gives_no_row_may_change(tmp_path):
    folder = write_files(tmp_path / "data", FILES)
    splits = prepared(folder, report=once_stored(lambda: write_files(folder, {"job.log": "running"})))
    assert len(splits["train"]) == 2


class Names(sdcore.BaseDatasetBuilder):
    def _info(self):
        return sdcore.DatasetInfo({"name": sdcore.Value("string")})

    def _parts(self, data_path, split):
        return sorted(path.name for path in data_path.glob("*.txt"))

    def _generate_part(self, data_path, split, part):
        yield part, {"name": part}


def test_a_long_build_from_a_recipes_folder_ends_early_and_names_the_file(tmp_path, monkeypatch):
    monkeypatch.setattr(engine, "_WATCH_SECONDS", 0)
    monkeypatch.setattr(engine, "_WORK_PER_WATCH", 0)
    folder, events = write_files(tmp_path / "raw", {f"{n}.txt": "" for n in range(9)}), []
    change = once_stored(lambda: write_files(folder, {"7.txt": "new"}))
    with pytest.raises(sdcore.SourceError, match=r"raw/7\.txt changed during the build"):
        sdcore.prepare(Names, source=folder, workers=1, report=lambda e: (events.append(e), change(e)))
    assert max(event.done for event in events if isinstance(event, Progress)) == 1


def test_the_commands_own_log_in_the_source_is_no_change(sd, tmp_path):
    folder = write_files(tmp_path / "raw", {"lines.txt": GOOD})
    recipe = RECIPE.replace("SOURCE =", "UNUSED =").replace(
        "data_path.read", "(data_path / 'lines.txt').read"
    )
    write_files(tmp_path, {"lines.py": recipe})
    with (folder / "slurm-1.out").open("w") as log:
        chatter = {"BEFORE_1": "print('working', flush=True)"}
        sd("prepare", tmp_path / "lines.py", "--source", folder, "--workers", 1, env=chatter, stdout=log)
    assert "working\nlines@arrow train: built, 3 rows" in (folder / "slurm-1.out").read_text()


def test_a_recipes_own_fingerprint(tmp_path):
    folder = write_files(tmp_path / "raw", {"1.txt": ""})
    (version := tmp_path / "version").write_text("1")

    class Versioned(Names):
        def _fingerprint(self, split):
            return version.read_text() if version.exists() else os.urandom(8).hex()

    with pytest.raises(sdcore.SourceError, match="the source changed during the build"):
        sdcore.prepare(Versioned, source=folder, report=once_stored(lambda: version.write_text("2")))
    shutil.move(version, tmp_path / "gone")
    assert sdcore.prepare(Versioned, source=folder).splits[0].num_rows == 1
