"""`push`, `pull` and `verify --repair --from` between roots on a disk."""

import fcntl
import hashlib
import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pytest

import sdcore
from support.shipping import (
    Stop,
    after_files,
    data_files,
    flip,
    forged,
    live_folder,
    prepare_clips,
    prepare_noise,
    videos,
)


@pytest.fixture
def shared(tmp_path):
    return tmp_path / "shared disk"


def builds(root):
    return sorted(path.name for path in root.glob("processed/sd-caches/*/*/*/train/builds/*"))


def test_a_video_cache_goes_there_and_back_through_the_commands(sd, root, shared, tmp_path):
    address = prepare_clips(root, video="path")
    pushed = sd("push", "clips", shared).stdout
    assert f"{address} train: copied" in pushed
    assert f"cache_dir={str(shared)!r}" in pushed
    pulled = sd.json("pull", shared, "CLIPS", "--cache-dir", tmp_path / "ssd")
    assert [(s["split"], s["status"], s["num_rows"]) for s in pulled["splits"]] == [
        ("train", "copied", 4),
        ("test", "copied", 2),
    ]
    assert [s["copied_bytes"] for s in pulled["splits"]] == [s["bytes"] for s in pulled["splits"]]
    expected = videos(root, address)
    shutil.rmtree(root)
    shutil.rmtree(shared)
    assert videos(tmp_path / "ssd", "clips") == expected
    assert sdcore.verify(tmp_path / "ssd", deep=True).ok


@pytest.mark.parametrize("options", [{"format": "lance"}, {"video": "frames"}, {"video": "bytes"}])
def test_every_layout_arrives_byte_for_byte_and_is_then_left_alone(root, shared, options):
    address = prepare_clips(shared, **options)
    sdcore.pull(shared, address)
    here, there = live_folder(root, address), live_folder(shared, address)
    assert data_files(here) == data_files(there)
    assert all(path.stat().st_nlink == 1 for path in here.rglob("*") if path.is_file())
    assert sdcore.verify(deep=True).ok
    assert {split.status for split in sdcore.pull(shared, address).splits} == {"up to date"}
    assert builds(root) == [here.name]


def test_prepare_finds_a_pulled_cache_up_to_date(root, shared):
    sdcore.pull(shared, prepare_clips(shared))
    before = builds(root)
    prepare_clips(root)
    assert builds(root) == before


def test_pulling_an_older_variant_does_not_change_what_a_bare_name_opens(root, shared):
    older, newer = prepare_clips(shared), prepare_clips(shared, format="lance")
    assert sdcore.pull(shared, newer).python == 'sdcore.load("clips", split="train")'
    assert sdcore.pull(shared, "clips").address == older
    assert older in sdcore.pull(shared, older).python
    prepare_clips(shared, format="lance", force=True)
    assert sdcore.pull(shared, newer).python == 'sdcore.load("clips", split="train")'


def test_one_split_now_and_the_rest_later(root, shared):
    address = prepare_clips(shared)
    sdcore.pull(shared, address, split="test")
    assert list(sdcore.load(address)) == ["test"]
    assert [split.status for split in sdcore.pull(shared, address).splits] == ["copied", "up to date"]


def test_an_interrupted_pull_publishes_nothing_and_resumes(root, shared):
    address = prepare_noise(shared, 200, 1000, shard_size=4000)
    with pytest.raises(Stop):
        sdcore.pull(shared, address, workers=1, report=after_files(10))
    with pytest.raises(sdcore.CacheNotFound):
        sdcore.load(address)
    (unfinished,) = root.rglob("builds/*[0-9a-f]/shard-00000-0000.arrow")
    flip(unfinished)
    (split,) = sdcore.pull(shared, address).splits
    assert split.kept_files >= 9
    assert split.copied_files > 30
    assert data_files(live_folder(root, address)) == data_files(live_folder(shared, address))
    assert len(builds(root)) == 1


def test_a_new_version_does_not_disturb_an_open_dataset(root, shared):
    address = prepare_noise(shared, 20, 1000, shard_size=4000)
    sdcore.pull(shared, address)
    opened = sdcore.load(address, split="train").with_format("numpy")
    prepare_noise(shared, 40, 1000, shard_size=4000, force=True)
    (split,) = sdcore.pull(shared, address).splits
    assert split.kept_files and split.copied_files
    assert (len(opened), len(sdcore.load(address, split="train"))) == (20, 40)
    assert opened[19]["pixels"].shape == (1, 1000)


def test_eight_ranks_leave_one_copy(sd, root, shared):
    address = prepare_clips(shared, video="path")
    ranks = [sd.start("pull", shared, address) for _ in range(8)]
    outputs = [rank.communicate(timeout=300)[0] for rank in ranks]
    assert [rank.returncode for rank in ranks] == [0] * 8
    assert sum("train: copied" in output for output in outputs) == 1
    assert len(builds(root)) == 1
    assert videos(root, address) == videos(shared, address)


def test_eight_ranks_leave_a_good_copy_where_locks_do_nothing(root, shared, monkeypatch):
    address = prepare_clips(shared, video="path")
    monkeypatch.setattr(fcntl, "flock", lambda *_: None)
    all_copying = threading.Barrier(8, timeout=120)
    with ThreadPoolExecutor(8) as ranks:
        list(
            ranks.map(
                lambda _: sdcore.pull(shared, address, report=after_files(1, all_copying.wait)), range(8)
            )
        )
    assert sdcore.verify().ok
    assert videos(root, address) == videos(shared, address)
    sdcore.purge(stale=True, older_than="0s")
    assert len(builds(root)) == 1


@pytest.mark.parametrize(
    ("damage", "problem"),
    [
        (flip, "does not match its SHA-256"),
        (os.unlink, "is missing"),
        (lambda path: os.truncate(path, 5), "has 5 bytes"),
        (lambda path: os.truncate(path, 1 << 40), f"has {1 << 40} bytes"),
        (lambda path: (path.unlink(), os.mkfifo(path)), "has 0 bytes"),
    ],
)
def test_damage_at_the_source_is_named_and_never_published(root, shared, damage, problem):
    address = prepare_clips(shared, video="path")
    damage(victim := next(live_folder(shared, address, "test").rglob("*.webm")))
    with pytest.raises(sdcore.CacheDamaged, match=f"{victim.name} {problem}"):
        sdcore.pull(shared, address)
    assert sdcore.inspect().caches == []


def test_pull_mends_a_damaged_copy_unless_it_is_quick(root, shared):
    address = prepare_clips(shared, video="path")
    sdcore.pull(shared, address)
    flip(next(live_folder(root, address).rglob("*.webm")))
    assert sdcore.pull(shared, address, quick=True).splits[0].status == "up to date"
    assert [split.copied_files for split in sdcore.pull(shared, address).splits] == [1, 0]
    assert sdcore.verify().ok


@pytest.mark.parametrize(
    "path", ["../../escaped", "OUTSIDE/escaped", "data/../../x", "manifest.json", "a\0b"]
)
@pytest.mark.parametrize("listed_in", ["manifest", "staged list"])
def test_paths_cannot_leave_the_cache(root, shared, tmp_path, path, listed_in):
    address, path = prepare_clips(shared, video="path"), path.replace("OUTSIDE", str(tmp_path))
    build = live_folder(shared, address)
    (build / "../../escaped").write_bytes(b"x")
    entry = {"path": path, "size": 1, "sha256": hashlib.sha256(b"x").hexdigest()}

    def change(body):
        if listed_in == "manifest":
            body["files"].append({**entry, "role": "index"})
            return
        listing = next(file for file in body["files"] if file["role"] == "staged")
        table = pa.Table.from_pylist([entry])
        with pa.ipc.new_file(str(build / listing["path"]), table.schema) as file:
            file.write_table(table)
        content = (build / listing["path"]).read_bytes()
        listing.update(size=len(content), sha256=hashlib.sha256(content).hexdigest())

    manifest = build.parents[1] / "manifest.json"
    manifest.write_bytes(forged(manifest.read_bytes(), change))
    with pytest.raises(sdcore.CacheDamaged, match=r"leaves the cache|name of another file"):
        sdcore.pull(shared, address)
    assert [found for found in tmp_path.rglob("escaped") if not found.is_relative_to(shared)] == []
    assert sdcore.inspect().caches == []


def test_a_name_that_has_another_source_needs_force(root, shared):
    address = prepare_clips(shared)
    prepare_clips(root, first=100)
    own = videos(root, address)
    with pytest.raises(sdcore.SdError, match=r"(?s)already stands for.*--force"):
        sdcore.pull(shared, address)
    assert videos(root, address) == own
    sdcore.pull(shared, address, force=True)
    assert videos(root, address) == videos(shared, address) != own


def test_mistakes_are_explained(root, shared):
    address = prepare_clips(shared)
    for source, wanted, options, error, text in [
        (shared, "other", {}, sdcore.CacheNotFound, "no cache other"),
        (shared / "typo", address, {}, sdcore.CacheNotFound, "is not a folder"),
        (address, str(shared), {}, sdcore.UsageError, "sd pull SOURCE ADDRESS"),
        ("ftp://bucket/x", address, {}, sdcore.UsageError, "ftp:// is not supported"),
        ("", address, {}, sdcore.UsageError, "empty"),
        (shared, address, {"split": "extra"}, sdcore.UsageError, "no split 'extra'"),
        (shared, address, {"workers": 0}, sdcore.UsageError, "--workers"),
    ]:
        with pytest.raises(error, match=text):
            sdcore.pull(source, wanted, **options)
    assert not root.exists()


def test_repair_fetches_only_the_damaged_files(sd, root, shared):
    address = prepare_clips(shared, video="path", format="lance")
    sdcore.pull(shared, address)
    here, there = live_folder(root, address), live_folder(shared, address)
    whole = data_files(here)
    flipped, lost = (
        path.relative_to(here) for path in (next(here.rglob("*.webm")), next(here.glob("data/*")))
    )
    flip(here / flipped)
    (here / lost).unlink()
    # With every other file gone from the source, fetching one of them would fail.
    for path in set(whole) - {str(flipped), str(lost)}:
        (there / path).unlink()
    assert f"{address} train: repaired" in (
        done := sd("verify", address, "--repair", "--from", shared).stdout
    )
    assert "2 files fetched" in done
    assert data_files(live_folder(root, address)) == whole


def test_repair_from_a_copy_replaces_lost_manifests(root, shared):
    address = prepare_clips(shared, video="path")
    sdcore.pull(shared, address)
    here = live_folder(root, address)
    for manifest in (here / "manifest.json", here.parents[1] / "manifest.json"):
        manifest.write_text("{")
    result = sdcore.verify(address, repair=True, from_=shared)
    assert sorted((cache.status, cache.refetched_files) for cache in result.caches) == [
        ("ok", 0),
        ("repaired", 0),
    ]
    assert videos(root, address) == videos(shared, address)


def test_repair_takes_a_copy_that_was_built_separately(root, shared):
    address = prepare_clips(root, format="lance")
    prepare_clips(shared, format="lance")
    flip(next(live_folder(root, address).glob("data/*")))
    assert sdcore.verify(address, repair=True, from_=shared).ok
    assert sdcore.verify(address, deep=True).ok


def test_repair_refuses_a_copy_with_other_rows(root, shared):
    address = prepare_clips(root)
    prepare_clips(shared, first=100)
    flip(next(live_folder(root, address).glob("*.arrow")))
    result = sdcore.verify(address, repair=True, from_=shared)
    assert not result.ok
    assert any("holds other rows" in (cache.remedy or "") for cache in result.caches)
    with pytest.raises(sdcore.UsageError, match="--repair"):
        sdcore.verify(address, from_=shared)
