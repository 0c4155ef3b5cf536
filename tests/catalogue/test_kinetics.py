"""Kinetics names its archives in a list that is itself a download."""

from dataclasses import replace

import pytest

import sdcore
from sdrecipes.video.kinetics400 import Kinetics400
from support.catalogue import all_cases
from support.http import Server


@pytest.fixture
def copy(tmp_path):
    (tmp_path / "raw").mkdir()
    next(case for case in all_cases() if case.id == "kinetics400-archives").write(tmp_path / "raw")
    return tmp_path / "raw"


def test_the_listed_archives_are_downloaded_once(copy, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Server() as server:
        for path in copy.rglob("*.*"):
            content = path.read_bytes().replace(b"http://127.0.0.1:9", server.url().encode())
            server.files[f"/{path.relative_to(copy)}".replace("/replacement/", "/")] = content
        assets = {
            key: replace(a, url=server.url(f"/{a.name}")) for key, a in Kinetics400.SOURCE.assets.items()
        }
        monkeypatch.setattr(Kinetics400, "SOURCE", replace(Kinetics400.SOURCE, assets=assets))
        for _ in range(2):
            sdcore.prepare("kinetics400", workers=1)
        assert sorted(request.path for request in server.requests) == sorted(server.files)
    labels = {name: [row["label"] for row in split] for name, split in sdcore.load("kinetics400").items()}
    assert labels == {"train": [1, -1, 399], "validation": [2], "test": [0]}


def test_a_copy_that_lacks_a_listed_archive_is_refused(copy):
    (copy / "train/part_10.tar.gz").unlink()
    with pytest.raises(sdcore.SourceError, match=r"holds no train/part_10\.tar\.gz"):
        sdcore.prepare("kinetics400", source=copy, offline=True, workers=1)


def test_an_empty_table_does_not_leave_every_clip_unlabelled(copy):
    (copy / "val.csv").write_text("label,youtube_id,time_start,time_end,split\n")
    with pytest.raises(sdcore.SourceError, match=r"val\.csv holds no rows"):
        sdcore.prepare("kinetics400", split="validation", source=copy, offline=True, workers=1)
