"""Living beside stable-datasets: listing, importing and sparing its files."""

import hashlib
import io
import json
import shutil

import lance
import numpy as np
import pyarrow as pa
import pytest
from PIL import Image

import sdcore
from support.environment import shared
from support.own_data import rows, write_files

FASHION_TRAIN = "fashionmnist_default_train_231a32c16f95682c"
FASHION_TEST_LANCE = "fashionmnist_default_test_423ab416102d9cc5"
FRAMES = "clips_frames_train_a48c5af930e42984"


@pytest.fixture
def processed(root):
    shutil.copytree(shared("samples/stable-datasets-root"), root, copy_function=shutil.copyfile)
    for path in [root, *root.rglob("*")]:
        path.chmod(0o755)
    return root / "processed"


def their_table(folder):
    shard = folder / "shard-00000.arrow"
    return pa.ipc.open_file(shard).read_all() if shard.exists() else lance.dataset(folder).to_table()


def write_cache(folder, **columns):
    """Each column is (the feature's class, values)."""
    table = pa.table({name: values for name, (_, values) in columns.items()})
    fields = [f.with_metadata({"stable_datasets.feature": columns[f.name][0]}) for f in table.schema]
    metadata = {"cache_format_version": 1, "format": "arrow", "layout": "arrow-shards"}
    metadata |= {"num_rows": len(table), "shard_filenames": ["shard-00000.arrow"]}
    write_files(folder, {"_metadata.json": json.dumps(metadata)})
    with pa.ipc.new_file(folder / "shard-00000.arrow", pa.schema(fields)) as writer:
        writer.write(table.cast(pa.schema(fields)))
    return folder


def edit_metadata(folder, **changes):
    path = folder / "_metadata.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def imported(folder, to="arrow", **options):
    sdcore.convert(folder, to=to, name="mine", workers=1, **options)
    return "mine@frames" if to == "frames" else "mine"


def contents(root):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}


def test_inspect_lists_its_caches_and_purge_spares_them(sd, root, processed):
    write_files(processed, {f"broken_default_train_{'0' * 16}/_metadata.json": "{"})
    write_files(processed, {f".killed_default_train_{'0' * 16}_tmp_1/_metadata.json": "{}"})
    theirs = contents(root)
    imported(processed / FASHION_TRAIN)
    caches = sd.json("inspect")["caches"]
    listed = [(c["name"], c["split"], c["layout"], c["num_rows"]) for c in caches if c.get("foreign")]
    assert len(listed) == len(caches) - 1 == 9
    assert ("fashionmnist", "test", "lance-rows", 40) in listed
    assert ("broken", "train", "unknown", 0) in listed
    sd("purge", "--all", "--downloads", "--yes")
    assert {path: data for path, data in contents(root).items() if path in theirs} == theirs
    with pytest.raises(sdcore.CacheNotFound):
        sdcore.load("mine")


def test_splits_of_either_layout_join_under_one_name(sd, processed):
    for folder in (FASHION_TRAIN, FASHION_TEST_LANCE):
        sd("convert", processed / folder, "--to", "arrow", "--name", "mine")
    splits = sdcore.load("mine")
    for split, folder in {"train": FASHION_TRAIN, "test": FASHION_TEST_LANCE}.items():
        for ours, theirs in zip(splits[split], their_table(processed / folder).to_pylist(), strict=True):
            assert ours["label"] == theirs["label"]
            np.testing.assert_array_equal(ours["image"], Image.open(io.BytesIO(theirs["image"])))


def test_series_become_channels_by_time(processed):
    (folder,) = processed.glob("audiomnist_*/")
    dataset = sdcore.load(imported(folder, "lance"), split="train")
    for ours, theirs in zip(dataset, their_table(folder).to_pylist(), strict=True):
        np.testing.assert_array_equal(ours.pop("series"), np.transpose(theirs.pop("series")))
        assert ours == theirs


@pytest.mark.parametrize("storage", ["path", "bytes"])
def test_videos_are_copied_whole(root, processed, storage):
    clips = [path.read_bytes() for path in sorted(root.glob("downloads/clip*"))]
    (folder,) = processed.glob(f"clips_{storage}_*/")
    address = imported(folder)
    shutil.rmtree(folder)
    read = rows(sdcore.load(address, split="train"), "video", "label")
    assert [(video.bytes, label) for video, label in read] == list(zip(clips, range(3), strict=True))


def test_frames_are_imported_as_frames_only(sd, processed):
    refused = sd("convert", processed / FRAMES, "--to", "bytes", "--name", "mine", code=2)
    assert "the original file nor its sound" in refused.stderr
    sd("convert", processed / FRAMES, "--to", "frames", "--name", "mine", "--workers", 2)
    windows = sdcore.load("mine@frames", split="train")
    assert [row["label"] for row in windows] == [0] * 8 + [1] * 12 + [2] * 16
    for window, frame in zip(windows, their_table(processed / FRAMES)["bytes"].to_pylist(), strict=True):
        theirs = np.asarray(Image.open(io.BytesIO(frame)), int)
        # WebP decoders differ in how they interpolate colour.
        assert np.median(np.abs(window["video"][0] - theirs)) <= 4


def test_splits_with_different_labels_share_their_classes(tmp_path):
    splits = {"train": ([0, 1], [1.5, 2]), "test": ([4, -1], [None, 1.0])}
    folders = [
        write_cache(
            tmp_path / f"mine_my_config_{split}_{'a' * 16}",
            label=("ClassLabel", labels),
            score=("Value", scores),
            tags=("Sequence", [["a"], []]),
            volume=("Array3D", [b"\1\2", b"\3\4"]),
        )
        for split, (labels, scores) in splits.items()
    ]
    for folder in folders:
        imported(folder)
    ours = sdcore.load("mine")
    assert ours["train"].features["label"].num_classes == 5
    assert rows(ours["test"], "label", "score", "tags", "volume") == [
        (4, None, ["a"], b"\1\2"),
        (-1, 1.0, [], b"\3\4"),
    ]


DAMAGE = {
    "cut shard": (lambda folder: (folder / "shard-00000.arrow").write_bytes(b"ARROW1"), "cannot read"),
    "lost shard": (lambda folder: (folder / "shard-00000.arrow").unlink(), "shard-00000.arrow"),
    "cut metadata": (lambda folder: (folder / "_metadata.json").write_text("{"), "cannot read"),
    "row count": (lambda folder: edit_metadata(folder, num_rows=161), "holds 160 rows"),
    "newer": (lambda folder: edit_metadata(folder, cache_format_version=2), "format 2"),
    "escape": (lambda folder: edit_metadata(folder, shard_filenames=["../x.arrow"]), "outside its folder"),
}


@pytest.mark.parametrize("case", DAMAGE)
def test_a_damaged_split_is_refused_and_leaves_the_name_free(processed, case):
    damage, cause = DAMAGE[case]
    damage(processed / FASHION_TRAIN)
    with pytest.raises(sdcore.SdError, match=cause):
        imported(processed / FASHION_TRAIN)
    splits = sdcore.load(imported(processed / FASHION_TEST_LANCE))
    assert {split: len(dataset) for split, dataset in splits.items()} == {"test": 40}


@pytest.mark.parametrize("place", ["root/downloads", "home/.stable-datasets/downloads"])
@pytest.mark.parametrize("their_url", ["http://127.0.0.1:9/words.tar.gz", "http://127.0.0.1:9/moved"])
def test_its_downloads_are_reused_when_the_checksum_matches(tmp_path, place, their_url):
    class Words(sdcore.BaseDatasetBuilder):
        checksum = f"sha256:{hashlib.sha256(b'right').hexdigest()}"
        asset = sdcore.DownloadInfo("http://127.0.0.1:9/words.tar.gz", checksum=checksum)
        SOURCE = sdcore.DatasetSource(assets={"train": asset})

        def _info(self):
            return sdcore.DatasetInfo(sdcore.Features({"word": sdcore.Value("string")}))

        def _generate_examples(self, data_path, split):
            yield 0, {"word": data_path.read_text()}

    name = f"words.tar.{hashlib.sha256(their_url.encode()).hexdigest()[:10]}.gz"
    theirs = write_files(tmp_path / place, {name: "wrong"}) / name
    with pytest.raises(sdcore.SourceError, match="--offline forbids"):
        sdcore.prepare(Words, offline=True, workers=1)
    assert theirs.read_text() == "wrong"
    theirs.write_text("right")
    sdcore.prepare(Words, offline=True, workers=1)
    assert sdcore.load("words", split="train")[0] == {"word": "right"}
    assert theirs.read_text() == "right"
