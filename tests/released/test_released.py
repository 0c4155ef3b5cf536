"""Every release opens the caches of all earlier ones, and leaves those of a later one alone.

`freeze.py` wrote the `format-*` folders. When a test here fails, mend the code and not the folder.
"""

import hashlib
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import sdcore
from sdcore.features import MODULES
from sdcore.store.compatibility import FORMAT_VERSION
from sdcore.store.manifest import with_checksum
from support.video import numbers_of

FROZEN = sorted(Path(__file__).parent.glob("format-*"))
CURRENT = Path(__file__).with_name(f"format-{FORMAT_VERSION}")


@pytest.fixture(params=FROZEN, ids=lambda folder: folder.name)
def expected(request, root):
    shutil.copytree(request.param, root)
    return json.loads((root / "expected.json").read_text())


def plain(value):
    return list(value) if isinstance(value, bytes) else np.asarray(value, object).tolist()


def rows_of(address):
    dataset = sdcore.load(address, "train", verify=True).with_format("numpy")
    return [{name: plain(value) for name, value in row.items()} for row in dataset]


def test_the_current_format_is_frozen_with_every_type_and_layout():
    manifests = [json.loads(path.read_bytes()) for path in CURRENT.rglob("manifest.json")]
    assert {column["type"] for manifest in manifests for column in manifest["schema"]} == set(MODULES)
    assert {manifest["layout"] for manifest in manifests} == {
        "arrow-shards",
        "lance-rows",
        "lance-video-frames",
    }


def test_every_cache_passes_a_deep_verify(expected):
    result = sdcore.verify(deep=True)
    assert result.ok
    addresses = expected["tables"] + expected["files"] + expected["frames"]
    assert sorted(cache.address for cache in result.caches) == sorted(addresses)


def test_tables(expected):
    for address in expected["tables"]:
        assert rows_of(address) == expected["table"]
        assert sdcore.load(address, "train").features["label"].names == ["cat", "crème"]


def test_video_files(expected):
    for address in expected["files"]:
        dataset = sdcore.load(address, "train")
        first_and_last = dataset.set_video_decode(sdcore.VideoDecodeConfig(num_frames=2, output="numpy"))
        for row, decoded, clip in zip(dataset, first_and_last, expected["clips"], strict=True):
            assert row["number"] == clip["number"]
            assert hashlib.sha256(row["video"].bytes).hexdigest() == clip["sha256"]
            assert row["video"].num_frames == len(clip["frames"]) and len(decoded["video"]) == 2


def test_frames(expected):
    pairs = [(clip["number"], [n, n + 1]) for clip in expected["clips"] for n in clip["frames"][:-1]]
    for address in expected["frames"]:
        windows = sdcore.load(address, "train", window_length=2)
        assert [(window["number"], numbers_of(window["video"])) for window in windows] == pairs


def test_a_checkpoint_goes_on_with_the_same_batches(expected):
    batches = sdcore.load("clips", "train").select_columns("number").batches(2, shuffle=True, seed=7)
    batches.load_state_dict(expected["checkpoint"])
    assert [batch["number"].tolist() for batch in batches] == expected["after_checkpoint"]


def test_a_released_cache_converts_and_is_repaired(expected, root):
    again = sdcore.convert("table@lance", "arrow", variant="again", workers=1)
    assert rows_of(again.address) == expected["table"]
    for index in root.rglob("_versions"):
        shutil.rmtree(index)
    assert sdcore.verify(repair=True, workers=1).ok
    assert rows_of("table@lance") == expected["table"]


@pytest.mark.parametrize(
    "change",
    [
        {"format_version": FORMAT_VERSION + 1, "files": "in some new form"},
        {"layout": "a-new-layout"},
        {"schema": [{"name": "cloud", "type": "PointCloud"}]},
    ],
    ids=lambda change: next(iter(change)),
)
def test_a_newer_cache_is_refused_and_left_alone(root, change):
    shutil.copytree(CURRENT, root)
    newer = root / "processed/sd-caches/table/_default/lance"
    for path in newer.rglob("manifest.json"):
        path.write_bytes(with_checksum(json.loads(path.read_bytes()) | change))
    before = sorted(newer.rglob("*"))

    with pytest.raises(sdcore.FormatTooNew, match="upgrade sd"):
        sdcore.load("table@lance")
    assert len(sdcore.load("table@arrow", "train")) == 3
    verdicts = sdcore.verify("table", repair=True).caches
    assert [(verdict.status, verdict.remedy) for verdict in verdicts] == [
        ("ok", None),
        ("too new", "upgrade sd"),
    ]
    assert len(sdcore.inspect().caches) == 9
    with pytest.raises(sdcore.FormatTooNew):
        sdcore.convert("table@arrow", "lance", force=True)
    assert [each.reason for each in sdcore.purge(all=True).spared] == ["a newer release of sd wrote it"]
    assert sorted(newer.rglob("*")) == before
    assert len(sdcore.verify().caches) == 1


def test_fields_that_a_later_release_adds_are_ignored(root):
    shutil.copytree(CURRENT, root)
    for path in root.rglob("manifest.json"):
        path.write_bytes(with_checksum(json.loads(path.read_bytes()) | {"added_later": [1]}))
    assert sdcore.verify().ok
