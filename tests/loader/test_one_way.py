"""Where there are several ways to the same data, they give the same result."""

import re
import shlex

import numpy as np
import pytest

import sdcore
from sdcore.pipelines import Resize
from support.catalogue import pixels
from support.own_data import write_files
from support.video import encode, numbered, numbers_of, prepare_clips


class Sounds(sdcore.BaseDatasetBuilder):
    def _info(self):
        return sdcore.DatasetInfo({"series": sdcore.Audio(), "digit": sdcore.Value("int8")})

    def _generate_examples(self, data_path, split):
        yield from ((n, {"series": (np.full(3 + n, 0.5, "f4"), 8000), "digit": n}) for n in range(4))


@pytest.mark.parametrize("format", [None, "numpy", "torch"])
@pytest.mark.parametrize("threads", [0, 2])
def test_doing_nothing_to_rows_changes_no_batch(format, threads):
    pytest.importorskip(format or "numpy")
    sdcore.prepare(Sounds, workers=1)
    ds = sdcore.load("sounds", "train").with_format(format)
    (plain,) = ds.batches(4)
    assert plain["series"].shape == (4, 1, 6) and plain["series_length"].tolist() == [3, 4, 5, 6]
    piped = ds.with_pipeline([lambda row: row])
    for view in (ds.with_transform(lambda row: row), piped, piped.with_transform(dict)):
        (batch,) = view.batches(4, threads=threads)
        assert batch.keys() == plain.keys()
        for key, values in plain.items():
            assert (batch[key].dtype, batch[key].tolist()) == (values.dtype, values.tolist()), key


def test_a_transforms_own_lengths_and_other_results_are_kept():
    sdcore.prepare(Sounds, workers=1)
    ds = sdcore.load("sounds", "train")
    (batch,) = ds.with_transform(lambda row: {"series_length": 9, "series": row["series"][:, 1:]}).batches(4)
    assert batch["series"].shape == (4, 1, 5) and batch["series_length"].tolist() == [9] * 4
    assert list(ds.with_transform(lambda row: (row["digit"], "x")).batches(2))[1] == [(2, "x"), (3, "x")]


@pytest.mark.parametrize("way", ["transform", "pipeline"])
def test_a_list_that_is_changed_in_place_reaches_the_batch(way):
    class Tagged(sdcore.BaseDatasetBuilder):
        def _info(self):
            lists = {"tags": "string", "box": "int16", "kept": "int16"}
            return sdcore.DatasetInfo({n: sdcore.Sequence(sdcore.Value(kind)) for n, kind in lists.items()})

        def _generate_examples(self, data_path, split):
            yield from ((n, {"tags": ["a"], "box": [n, 3], "kept": [n]}) for n in range(2))

    def change(row):
        row["tags"].append("b")
        row["box"][1] /= 2
        return row

    sdcore.prepare(Tagged, workers=1)
    ds = sdcore.load("tagged", "train")
    (batch,) = (ds.with_transform(change) if way == "transform" else ds.with_pipeline([change])).batches(2)
    assert (batch["tags"], batch["box"]) == ([["a", "b"]] * 2, [[0, 1.5], [1, 1.5]])
    assert (batch["kept"].dtype, batch["kept"].tolist()) == (np.int16, [[0], [1]])


def test_the_seed_of_batches_reaches_random_clips_and_crops():
    address = prepare_clips({n: encode(numbered(40)) for n in range(8)})
    sdcore.convert(address, "frames", codec="raw", variant="stills", workers=1)
    config = {"num_frames": 1, "sampling": "random", "output": "numpy", "layout": "THWC", "dtype": "uint8"}
    clips = sdcore.load(address, "train").set_video_decode(config, decoder="av")
    windows = sdcore.load("clips@stills", "train", hop_size=20, resize=24, crop="random")

    def read(view, size=8, epoch=0, **options):
        batches = view.batches(size, **options)
        batches.set_epoch(epoch)
        return np.concatenate([batch["video"][:, 0] for batch in batches]).tobytes()

    for view in (clips, windows):
        assert read(view, seed=1) == read(view, 3, seed=1, threads=2)
        others = [read(view, seed=2), read(view, seed=1, epoch=1), read(view), read(view)]
        assert len({read(view, seed=1), *others}) == 5
    assert len(set(numbers_of(next(iter(clips.batches(8, seed=0)))["video"][:, 0]))) > 3


def test_every_resize_gives_the_same_pixels():
    picture = pixels(0, 48, 72, 3)

    class Still(sdcore.BaseDatasetBuilder):
        def _info(self):
            return sdcore.DatasetInfo({"image": sdcore.Image(), "tensor": sdcore.Image(picture.shape)})

        def _generate_examples(self, data_path, split):
            yield 0, {"image": picture, "tensor": picture}

    stored = sdcore.load(sdcore.prepare(Still, resize=20, workers=1).address, "train").with_format("numpy")[0]
    address = prepare_clips({"one": picture[None]})
    for variant, resize in [("small", 20), ("whole", 100)]:
        sdcore.convert(address, "frames", codec="raw", resize=resize, variant=variant, workers=1)
    assert np.array_equal(sdcore.load("clips@whole", "train")[0]["video"][0], picture)
    config = {"num_frames": 1, "resize": 20, "output": "numpy", "layout": "THWC", "dtype": "uint8"}
    expected = Resize(20)({"image": picture})["image"].astype(int)
    for result in (
        stored["image"],
        stored["tensor"],
        sdcore.load("clips@small", "train")[0]["video"][0],
        sdcore.load("clips@whole", "train", resize=20)[0]["video"][0],
        sdcore.load(address, "train").set_video_decode(config)[0]["video"][0],
    ):
        assert result.shape == (20, 30, 3) and np.abs(result - expected).max() <= 1


def hinted(address):
    with pytest.raises(sdcore.CacheNotFound) as caught:
        sdcore.load(address)
    return shlex.split(re.search(r"sd (prepare .*)", caught.value.hint)[1])


def test_the_hint_for_a_missing_variant_builds_that_variant_or_nothing(sd, tmp_path):
    sd(*hinted("demo-video@frames-webp-limit1"), "--workers", 1)
    for storage_format in (None, "frames", "lance"):
        windows = sdcore.load("demo-video@frames-webp-limit1", "train", storage_format=storage_format)
        assert windows.features["video"].codec == "webp"
    with pytest.raises(sdcore.UsageError, match="contradicts"):
        sdcore.load("demo-video@frames-webp-limit1", storage_format="arrow")

    (steps := tmp_path / "steps.json").write_text('[{"type": "Resize", "size": 8}]')
    baked = sdcore.prepare("demo", limit=2, pipeline=steps, cache_dir=tmp_path / "other", workers=1).address
    for words in (hinted(baked), hinted("demo@mine"), ["prepare", baked]):
        sd(*words, code=2)
    assert "demo" not in {cache.name for cache in sdcore.inspect().caches}
    sd(*(steps if word == "FILE" else word for word in hinted(baked)), "--workers", 1)
    assert sdcore.load(baked, "train")[0]["image"].size == (8, 8)


def test_the_hint_knows_a_folder_and_a_default_storage(sd, tmp_path):
    folder = write_files(tmp_path / "my clips", {"1.webm": encode(numbered(4))})
    sdcore.prepare(folder, name="mine", workers=1)
    for address, storage in [("mine@arrow-bytes", "bytes"), ("mine@frames-webp-16", "frames")]:
        sd(*hinted(address), "--workers", 1)
        assert sdcore.load(address, "train").features["video"].storage == storage


def test_undecoded_recordings_stay_unpadded_after_a_transform():
    sdcore.prepare(Sounds, workers=1)
    ds = sdcore.load("sounds", "train").set_decode(False)
    for view in (ds, ds.with_transform(lambda row: row)):
        (batch,) = view.batches(4)
        assert [each.shape[1] for each in batch["series"]] == batch["series_length"].tolist() == [3, 4, 5, 6]
