import builtins
from unittest.mock import Mock

import pytest

import sdcore
from support.numbers import LAYOUTS, data_files, flip_a_byte, ids, snapshot


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_repair_builds_only_the_damaged_part(sd, numbers, root, layout):
    numbers.prepare(format=layout, shard_size=4000)
    files = data_files("numbers")
    flip_a_byte(files[2])
    before = snapshot(root)
    assert sdcore.verify(quick=True).ok
    done = sd("verify", code=3)
    assert str(files[2]) in done.stdout and "--repair" in done.stdout
    assert snapshot(root) == before

    verdicts = {cache["split"]: cache for cache in sd.json("verify", "numbers", "--repair")["caches"]}
    assert (verdicts["train"]["rebuilt_parts"], verdicts["test"]["status"]) == (1, "ok")
    kept = [old.samefile(new) for old, new in zip(files, data_files("numbers"), strict=True)]
    assert kept == [number != 2 for number in range(len(files))]
    assert ids(sdcore.load("numbers", "train", verify=True)) == list(range(200))
    assert sdcore.inspect("numbers").caches[0].details.class_counts == {"label": {"even": 100, "odd": 100}}


def test_without_its_source_it_says_what_brings_the_cache_back(sd, numbers, tmp_path):
    numbers.prepare()
    data_files("numbers")[0].unlink()
    moved = numbers.raw.rename(tmp_path / "moved")
    advice = sd("verify", "--repair", code=3).stdout
    assert "train.txt, which is gone" in advice and "--source" in advice and "sd prepare" in advice
    sd("verify", "--repair", "--source", moved)
    assert ids(sdcore.load("numbers", "train")) == list(range(200))


def test_a_source_that_changed_cannot_repair(numbers):
    numbers.prepare(shard_size=4000)
    flip_a_byte(data_files("numbers")[0])
    numbers.write("train", [7, *range(1, 200)])
    result = sdcore.verify(repair=True, workers=1)
    assert not result.ok and any("other rows" in (cache.remedy or "") for cache in result.caches)
    assert not sdcore.verify().ok


def test_a_converted_variant_is_repaired_from_its_source_variant(numbers):
    numbers.prepare()
    sdcore.convert("numbers", "lance")
    for address in ("numbers@arrow", "numbers@lance"):
        flip_a_byte(data_files(address)[0])
    assert not sdcore.verify("numbers@lance", repair=True).ok
    assert sdcore.verify("numbers", repair=True).ok
    flip_a_byte(data_files("numbers@lance")[0])
    sdcore.purge("numbers@arrow")
    remedies = [cache.remedy for cache in sdcore.verify(repair=True).caches if cache.remedy]
    assert len(remedies) == 1 and "numbers@arrow, which is gone" in remedies[0]


def test_a_target_that_is_not_there_does_not_pass(sd, tmp_path):
    assert "sd prepare nothing" in sd("verify", "nothing", code=1).stderr
    sd("verify", tmp_path / "no such root", code=1)


BREAKING = """
import {module}

def fail(*args, **kwargs):
    raise {error}("this release is broken")

{module}.{name} = fail
"""


@pytest.mark.parametrize(
    ("form", "module", "name", "error"),
    [
        ({"video": "path"}, "av", "open", "TypeError"),
        ({"video": "frames", "codec": "jpeg"}, "simplejpeg", "decode_jpeg", "ValueError"),
        ({"format": "lance"}, "lance", "dataset", "RuntimeError"),
        ({"format": "arrow"}, "pyarrow", "memory_map", "OSError"),
        ({"format": "arrow"}, "pyarrow", "field", "TypeError"),
    ],
)
def test_a_failing_library_is_no_damage(sd, root, tmp_path, monkeypatch, form, module, name, error):
    sdcore.prepare("demo-video", split="train", limit=1, variant="one", workers=1, **form)
    (tmp_path / "sitecustomize.py").write_text(BREAKING.format(module=module, name=name, error=error))
    before = snapshot(root)
    done = sd("verify", "--deep", "--repair", code=1, env={"PYTHONPATH": str(tmp_path)})
    assert f"{error}: this release is broken" in done.stderr and "damaged" not in done.stdout + done.stderr
    assert snapshot(root) == before

    # A job is told the same.
    monkeypatch.setattr(f"{module}.{name}", Mock(side_effect=getattr(builtins, error)("broken")))
    with pytest.raises(Exception, match="broken") as caught:
        video = sdcore.load("demo-video@one", "train")
        video.set_video_decode(num_frames=1, decoder="av", output="numpy")[0] if module == "av" else video[0]
    assert not isinstance(caught.value, sdcore.CacheDamaged)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_file_that_a_library_rightly_refuses_is_named_as_damaged(numbers, layout):
    numbers.prepare(format=layout, shard_size=4000)
    file = data_files("numbers")[2]
    file.write_bytes(bytes(file.stat().st_size))
    with pytest.raises(sdcore.CacheDamaged, match=f"{file.name} does not match its SHA-256"):
        sdcore.load("numbers", "train")["id"]


def test_a_video_that_this_ffmpeg_cannot_open_is_no_damage(monkeypatch):
    sdcore.prepare("demo-video", split="train", limit=1, workers=1)
    monkeypatch.setattr("av.open", Mock(side_effect=OSError("no such demuxer")))
    with pytest.raises(sdcore.SdError, match="OSError: no such demuxer"):
        sdcore.verify(deep=True)


def test_deep_finds_a_row_that_was_stored_wrong():
    class Unchecked(sdcore.Image):
        def encode(self, value, staging):
            return value

    class Junk(sdcore.BaseDatasetBuilder):
        SPLITS = {"train": sdcore.Split()}

        def _info(self):
            return sdcore.DatasetInfo(sdcore.Features(image=Unchecked()))

        def _generate_examples(self, data_path, split):
            yield 0, {"image": b"no picture"}

    sdcore.prepare(Junk, workers=1)
    assert sdcore.verify().ok
    (cache,) = sdcore.verify(deep=True, repair=True).caches
    assert cache.status == "damaged" and "row 0" in cache.problems[0].problem
