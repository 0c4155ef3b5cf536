"""Series and audio from a recipe to rows and batches."""

import io
import shutil

import numpy as np
import PIL.Image
import pytest
import soundfile

import sdcore
from sdcore import Audio, BaseDatasetBuilder, DatasetInfo, Features, Series
from sdcore.errors import BadInput, RecipeError
from sdcore.features.audio.waveform import draw_waveform
from support.environment import shared
from support.sound import heard, samples, wav

STEPS = [np.array([[1, np.nan, 3], [4, 5, 6]]), np.array([[7.5], [8]])]
DEEP = samples(5, 2).astype(np.int32) * 65536 + 256


def deep_wav():
    buffer = io.BytesIO()
    soundfile.write(buffer, DEEP.T, 44_100, "PCM_24", format="WAV")
    return buffer.getvalue()


def mixed_recipe():
    steps, clips = STEPS, [wav(1, 8000, 2), deep_wav()]

    class Mixed(BaseDatasetBuilder):
        def _info(self):
            return DatasetInfo(Features({"series": Audio(), "steps": Series("float64")}))

        def _generate_examples(self, data_path, split):
            for index, clip in enumerate(clips):
                yield index, {"series": clip, "steps": steps[index]}

    return Mixed


@pytest.mark.parametrize("layout", ["arrow", "lance"])
@pytest.mark.parametrize("named_format", ["numpy", "torch"])
def test_rows_and_padded_batches_in_every_format(layout, named_format):
    pytest.importorskip(named_format)
    sdcore.prepare(mixed_recipe(), format=layout, workers=1)
    other = "lance" if layout == "arrow" else "arrow"
    sdcore.convert(f"mixed@{layout}", to=other, workers=1)
    sounds = [heard(1, 8000, 2)["series"], DEEP / 2**31]
    for variant, format in [(layout, None), (layout, named_format), (other, None)]:
        dataset = sdcore.load(f"mixed@{variant}", split="train").with_format(format)
        (batch,) = dataset.batches(2)
        assert (batch["series"].shape, batch["steps"].shape) == ((2, 2, 45), (2, 2, 3))
        assert (batch["series_length"].tolist(), batch["steps_length"].tolist()) == ([41, 45], [3, 1])
        assert batch["sample_rate"].tolist() == [8000, 44_100]
        for index, row in enumerate(dataset):
            assert str(row["series"].dtype).endswith("float32")
            assert type(row["series"]) is type(batch["series"])
            assert isinstance(row["series"], np.ndarray) == (format != "torch")
            assert row["sample_rate"] == batch["sample_rate"][index]
            for name, expected in [("series", sounds[index]), ("steps", STEPS[index])]:
                np.testing.assert_array_equal(row[name], expected)
                padded, length = np.asarray(batch[name][index]), expected.shape[1]
                np.testing.assert_array_equal(padded[:, :length], expected)
                assert not padded[:, length:].any()


def test_mono_and_stereo_clips_batch_as_a_list(tmp_path):
    (tmp_path / "recordings").mkdir()
    for channels in (1, 2):
        (tmp_path / f"recordings/{channels}_theo_5.wav").write_bytes(wav(0, channels=channels))
    sdcore.prepare("fsdd", source=tmp_path / "recordings", split="train", skip_checksum=True, workers=1)
    (batch,) = sdcore.load("fsdd", split="train").batches(2)
    assert [clip.shape for clip in batch["series"]] == [(1, 40), (2, 40)]


def test_a_series_refuses_what_it_cannot_keep():
    for value in ([[1, 2], [3]], [1.5], [np.nan], [], np.zeros((1, 1, 1)), [40_000]):
        with pytest.raises(BadInput):
            Series("int16").encode(value, None)
    with pytest.raises(RecipeError, match="cannot hold 'text'"):
        Series("text")


def test_a_waveform_follows_its_values_and_leaves_gaps():
    ramp = np.linspace(0, 1, 40)
    ramp[18:22] = np.nan
    inked = np.asarray(draw_waveform(np.stack([ramp, np.full(40, np.nan)]), 64))[..., 0] < 128
    assert inked[:, 0].argmax() > 24 > 8 > inked[:, -1].argmax()
    assert not inked[:, 64].any()
    assert not inked[32:].any()


def test_the_command_builds_a_real_problem_and_draws_it(sd, tmp_path):
    sd("prepare", "ucr:PickupGestureWiimoteZ", "--source", shared("samples/ucr"), "--offline")
    sd("inspect", "ucr:PickupGestureWiimoteZ", "--preview", tmp_path / "waves.png")
    assert len(sdcore.load("ucr:PickupGestureWiimoteZ", split="test")) == 50
    assert (np.asarray(PIL.Image.open(tmp_path / "waves.png").convert("RGB")) == (31, 90, 160)).all(-1).any()


def test_a_cut_clip_fails_the_build_by_name_or_is_skipped(sd, tmp_path):
    folder = tmp_path / "recordings"
    folder.mkdir()
    for name, data in {"0_theo_5.wav": wav(0), "1_theo_5.wav": wav(1)[:-10], "2_theo_0.wav": wav(2)}.items():
        (folder / name).write_bytes(data)
    command = ["prepare", "fsdd", "--source", folder, "--skip-checksum", "--workers", 1]
    failure = sd(*command, code=1).stderr
    assert "1_theo_5.wav" in failure
    assert "truncated" in failure
    sd(*command, "--on-error", "skip")
    assert [row["label"] for row in sdcore.load("fsdd", split="train")] == [0]


def test_a_misnamed_clip_and_an_absent_listed_one_are_bad_inputs(tmp_path):
    (tmp_path / "recordings").mkdir()
    for name in ("0_theo_5.wav", "0_theo_0.wav", "zero.wav"):
        (tmp_path / "recordings" / name).write_bytes(wav(0))
    with pytest.raises(BadInput, match=r"zero\.wav"):
        sdcore.prepare("fsdd", source=tmp_path / "recordings", skip_checksum=True, workers=1)
    shutil.copyfile(shared("samples/esc50/meta/esc50.csv"), tmp_path / "recordings/esc50.csv")
    with pytest.raises(BadInput, match=r"1-100032-A-0\.wav"):
        sdcore.prepare("esc50", source=tmp_path / "recordings", split="fold1", workers=1)


def test_the_real_groove_table_joins_its_one_midi_file():
    source = shared("samples/groove")
    sdcore.prepare("groove:midi", source=source, split="test", skip_checksum=True, on_error="skip", workers=1)
    (row,) = sdcore.load("groove:midi", split="test")
    assert row["midi"] == next(source.rglob("*.mid")).read_bytes()
    assert (row["style"], row["bpm"], row["duration"]) == ("funk/groove1", 138, 27.872308)
