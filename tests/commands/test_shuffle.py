"""`--shuffle SEED` on `prepare` and `convert`."""

import shutil

import numpy as np
import pyarrow as pa
import pytest
from faults.clips import FRAMES, LAYOUTS, SPLITS, Material, builds_in, clip

import sdcore
from sdcli.commands.built import show_plan
from sdcore.building import shuffling
from sdcore.events import Progress
from support.annotated import FEATURES, annotated, build
from support.numbers import data_files, flip_a_byte, ids
from support.scenes import blender_files, write_files
from support.video import numbers_of

# Of `numbers` with the seed 0. A repair needs the same order from every release.
FIRST_IDS = [83, 111, 179, 101, 180, 99, 120, 87]
# Counts what Arrow allocates. It must outlive each of its buffers.
POOL = pa.proxy_memory_pool(pa.default_memory_pool())


def manifest_of(address, split="train"):
    return sdcore.load(address, split)._reader.backend.build.manifest


def statuses(result):
    return {split.status for split in result.splits}


def test_prepare_leaves_one_variant_which_must_be_named(sd, root, numbers):
    flags = ["--shuffle", 0, "--shard-size", 8000, "--workers", 1]
    (result,) = sd.json(*numbers.command, *flags)["results"]
    assert (result["address"], result["shuffle"]) == ("numbers@arrow-shuffle0", 0)
    assert len(builds_in(root)) == 2 and len(data_files(result["address"])) > 2
    assert [cache.details.options.shuffle for cache in sdcore.inspect("numbers").caches] == [0, 0]
    with pytest.raises(sdcore.CacheNotFound):
        sdcore.load("numbers")
    numbers.prepare()
    plain, shuffled = sdcore.load("numbers"), sdcore.load(result["address"])
    assert ids(plain["train"]) == list(range(200)) and ids(shuffled["train"])[:8] == FIRST_IDS
    for split in ("train", "test"):
        assert not shuffled[split].table.equals(plain[split].table)
        assert shuffled[split].table.sort_by("id").equals(plain[split].table)
    assert manifest_of(result["address"]).tallies == manifest_of("numbers").tallies


def test_every_way_to_a_seed_gives_one_order(sd, numbers, monkeypatch):
    numbers.prepare(shard_size=8000)
    numbers.prepare(format="lance")
    flags = ["--shuffle", 0, "--variant", "shuffled", "--split", "train", "--workers", 2]
    sd("convert", "numbers", *flags)
    expected = ids(sdcore.load("numbers@shuffled", "train"))
    assert expected[:8] == FIRST_IDS
    # Many windows to a part, and many record batches.
    monkeypatch.setattr(shuffling, "_WINDOW_BYTES", 5000)
    monkeypatch.setattr(shuffling, "BATCH_BYTES", 2000)
    results = [
        numbers.prepare(shuffle=0, format="lance"),
        sdcore.convert("numbers@lance", "arrow", shuffle=0, shard_size=5000, workers=1),
        sdcore.convert("numbers", "arrow", shuffle=0, resize=2, workers=1),
        sdcore.convert("numbers@shuffled", "lance", resize=2, workers=1),
        sdcore.convert("numbers@shuffled", "arrow", shuffle=0, resize=3, workers=1),
    ]
    names = ["lance", "arrow", "arrow-2", "lance-2", "arrow-3"]
    assert [result.address for result in results] == [f"numbers@{name}-shuffle0" for name in names]
    for result in results:
        assert ids(sdcore.load(result.address, "train")) == expected
    assert ids(sdcore.load(numbers.prepare(shuffle=1).address, "train")) != expected


def test_a_limit_and_skipped_inputs_come_before_the_shuffle(numbers):
    numbers.write("train", [*range(30), "7!", *range(30, 60)])
    numbers.prepare(on_error="skip")
    prepared = numbers.prepare(on_error="skip", shuffle=5)
    converted = sdcore.convert("numbers", "lance", shuffle=5)
    assert prepared.splits[0].skipped == converted.splits[0].skipped == 1
    assert ids(sdcore.load(prepared.address, "train")) == ids(sdcore.load(converted.address, "train"))
    few = [numbers.prepare(limit=25, shuffle=5), sdcore.convert("numbers", "lance", limit=25, shuffle=5)]
    one, other = (ids(sdcore.load(result.address, "train")) for result in few)
    assert one == other != sorted(one) == list(range(25))


def test_it_is_up_to_date_until_the_seed_changes(numbers):
    numbers.prepare()
    assert statuses(numbers.prepare(shuffle=0, variant="mine")) == {"built"}
    assert statuses(numbers.prepare(shuffle=0, variant="mine")) == {"up to date"}
    assert statuses(sdcore.convert("numbers", "arrow", shuffle=0, variant="mine")) == {"up to date"}
    assert statuses(sdcore.convert("numbers", "arrow", shuffle=1, variant="mine")) == {"built"}
    assert statuses(numbers.prepare(variant="mine")) == {"built"}
    assert ids(sdcore.load("numbers@mine", "train")) == list(range(200))


@pytest.mark.parametrize(
    ("source", "options", "cause"),
    [
        ("numbers", {"shuffle": -1}, "--shuffle is -1"),
        ("numbers", {"shuffle": True}, "--shuffle is True"),
        ("numbers", {"shuffle": 0, "variant": "arrow"}, "reserved"),
        ("numbers", {"variant": "lance-shuffle0"}, "stands for shuffled rows"),
        ("numbers@arrow-shuffle0", {"shuffle": 1}, "shuffled already"),
        ("numbers@arrow-shuffle0", {"limit": 5}, "first rows"),
    ],
)
def test_what_would_put_other_rows_under_a_name_is_refused(numbers, source, options, cause):
    numbers.prepare(split="test")
    numbers.prepare(split="test", shuffle=0)
    with pytest.raises(sdcore.UsageError, match=cause):
        sdcore.convert(source, "lance", **options)


def test_hints_and_a_dry_run_name_the_seed(capsys, numbers, tmp_path):
    numbers.prepare()
    sdcore.convert("numbers", "arrow", split="test", shuffle=0, variant="mine")
    with pytest.raises(sdcore.CacheNotFound, match="--shuffle 7"):
        sdcore.load("numbers@lance-shuffle7")
    with pytest.raises(sdcore.CacheNotFound) as missing:
        sdcore.load("numbers@mine", "train")
    assert missing.value.hint.endswith("--to arrow --shuffle 0 --variant mine --split train")
    photos = write_files(tmp_path / "photos", {"cat/1.png": annotated()["image"]})
    show_plan(sdcore.prepare(photos, shuffle=0, dry_run=True))
    shown = capsys.readouterr().out
    assert "photos@arrow-shuffle0" in shown and "with the seed 0" in shown


@pytest.mark.parametrize("task", ["encoding train", "shuffling train", "storing train"])
def test_a_killed_build_resumes(root, numbers, task):
    clean = numbers.prepare(shuffle=0, shard_size=8000, split="train", variant="clean").address
    variant = root / "processed/sd-caches/numbers/_default/arrowshuffle0"

    # The files as a kill would leave them, with nothing tidied away.
    def copy_once(event):
        if isinstance(event, Progress) and event.task == task and not (root / "killed").exists():
            shutil.copytree(variant, root / "killed", ignore=shutil.ignore_patterns("*.running-*"))

    numbers.prepare(shuffle=0, shard_size=8000, split="train", report=copy_once)
    shutil.rmtree(variant)
    (root / "killed").rename(variant)
    with pytest.raises(sdcore.CacheNotFound):
        sdcore.load("numbers@arrow-shuffle0")
    recorded = len(list(variant.rglob("part-*.json")))
    result = numbers.prepare(shuffle=0, shard_size=8000, split="train")
    assert result.splits[0].kept_parts == recorded > 0
    assert manifest_of(result.address).content == manifest_of(clean).content
    assert len(builds_in(root)) == 2


@pytest.mark.parametrize("conversion", [None, {}, {"resize": 2}], ids=["prepared", "converted", "resized"])
def test_a_repair_gives_the_shuffled_rows(root, numbers, conversion):
    result = numbers.prepare(shard_size=8000, split="train", shuffle=0 if conversion is None else None)
    if conversion is not None:
        result = sdcore.convert("numbers", "arrow", shuffle=0, workers=1, **conversion)
    before, builds = sdcore.load(result.address, "train").table.to_pylist(), len(builds_in(root))
    flip_a_byte(data_files(result.address)[1])
    (verdict,) = sdcore.verify(result.address, repair=True, workers=1).caches
    assert (verdict.status, verdict.rebuilt_parts) == ("repaired", 1)
    assert sdcore.load(result.address, "train").table.to_pylist() == before
    assert len(builds_in(root)) == builds + 1


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_videos_move_with_their_rows(root, tmp_path, layout):
    material = Material(tmp_path)
    material.prepare(root, layout, split="train", shard_size=4000)
    results = [
        material.prepare(root, layout, split="train", shard_size=4000, shuffle=0),
        sdcore.convert(layout.address, layout.value, shuffle=0, variant="converted", workers=1),
    ]
    sdcore.purge(layout.address)
    orders = []
    for result in results:
        windows = {"window_length": FRAMES} if layout.variant == "frames" else {}
        dataset = sdcore.load(result.address, "train", **windows)
        assert len(dataset._reader.backend.build.manifest.parts) > 1
        for row in dataset:
            if windows:
                assert numbers_of(row["video"]) == list(range(row["number"], row["number"] + FRAMES))
            else:
                assert row["video"].bytes == clip(row["number"])
        orders.append([row["number"] // FRAMES for row in dataset])
    assert orders[0] == orders[1] != sorted(orders[0]) == list(SPLITS["train"])
    assert sdcore.verify(deep=True).ok


def test_photos_are_encoded_once_and_keep_their_annotations():
    rows = [
        annotated(n % 4, "JPEG") | {"n": n, "maybe": annotated()["image"] if n % 3 else None}
        for n in range(9)
    ]
    features = FEATURES | {"n": sdcore.Value("int8"), "maybe": sdcore.Nullable(sdcore.Image())}
    plain, shuffled = (build(rows, features, codec="jpeg", resize=20, shuffle=s).table for s in (None, 0))
    assert not shuffled.equals(plain) and shuffled.sort_by("n").equals(plain)


def test_the_views_of_a_scene_keep_their_cameras(tmp_path):
    source = write_files(tmp_path / "lego", blender_files("", views=range(6)))
    options = {"source": source, "skip_checksum": True, "split": "train", "offline": True, "workers": 1}
    built = [sdcore.prepare("nerf-synthetic:lego", shuffle=seed, **options) for seed in (None, 0)]
    scenes = [sdcore.SceneDataset(sdcore.load(each.address, "train"), []) for each in built]
    plain, shuffled = (
        [(p.tobytes(), i.tobytes()) for p, i in zip(s.poses, s.images, strict=True)] for s in scenes
    )
    assert plain != shuffled and sorted(plain) == sorted(shuffled)


def test_memory_is_bounded_and_each_file_is_a_fair_sample(monkeypatch):
    """Sorted by class, with all the bytes in the last class."""
    rows = [{"label": n // 500, "data": bytes(40_000 * (n >= 1500))} for n in range(2000)]
    features = {"label": sdcore.ClassLabel(num_classes=4), "data": sdcore.Value("binary")}
    build(rows, features, shard_size="1MB")
    for module in ("shuffling", "part"):
        monkeypatch.setattr(f"sdcore.building.{module}.BATCH_BYTES", 500_000)
    monkeypatch.setattr(shuffling, "_WINDOW_BYTES", 1_000_000)
    usual = pa.default_memory_pool()
    pa.set_memory_pool(POOL)
    try:
        address = sdcore.convert("things", "arrow", shuffle=0, shard_size="6MB", workers=1).address
    finally:
        pa.set_memory_pool(usual)
    assert 1e6 < POOL.max_memory() < 5e6 < manifest_of(address).num_bytes / 4
    for file in data_files(address)[:-1]:
        labels = pa.ipc.open_file(file).read_all()["label"].to_pylist()
        assert np.allclose(np.bincount(labels) / len(labels), 0.25, atol=0.06)
