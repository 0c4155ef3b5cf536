"""`MixUp` and `CutMix` in a dataset: labels say what the pixels hold, and single rows are refused."""

import numpy as np
import pytest

import sdcore
from sdcore.pipelines import (
    CutMix,
    MixUp,
    MultiView,
    RandomApply,
    RandomChoice,
    RandomCrop,
    RandomHorizontalFlip,
)
from support.annotated import FEATURES, annotated, build
from support.steps import dataset

BOTH = RandomChoice([MixUp(), CutMix()])


@pytest.fixture(scope="module")
def primaries(tmp_path_factory):
    """A picture of class n is full in channel n and empty in the others."""
    features = {"image": sdcore.Image((12, 16, 3)), "label": sdcore.ClassLabel(num_classes=3)}
    rows = [
        {"image": np.tile(np.eye(3, dtype=np.uint8)[n % 3] * 255, (12, 16, 1)), "label": n % 3}
        for n in range(24)
    ]
    return dataset(features, rows, tmp_path_factory.mktemp("root"))


@pytest.mark.parametrize("format", ["numpy", "torch", None])
@pytest.mark.parametrize("before", [[], [RandomCrop(10)], [RandomHorizontalFlip(), lambda row: row]], ids=len)
@pytest.mark.parametrize("step", [MixUp(), CutMix(), BOTH], ids=["MixUp", "CutMix", "both"])
def test_labels_are_the_shares_of_the_pixels(primaries, step, before, format):
    if format != "numpy":
        pytest.importorskip("torch")
    ds = primaries.with_format(format).with_pipeline([*before, step])
    batches = list((ds.batches if format else ds.loader)(4, shuffle=True, seed=1, threads=2))
    pixels, labels = (np.concatenate([batch[key] for batch in batches]) for key in ("image", "label"))
    shares = pixels.mean((1, 2)) / 255 if format == "numpy" else pixels.mean((2, 3))
    assert labels.dtype == np.float32 and np.allclose(shares, labels, atol=0.003)
    assert len(np.unique(labels.round(2))) > 6


def test_labels_are_shares_in_unmixed_batches_too(primaries):
    ds = primaries.with_format("numpy").with_pipeline([RandomApply([MixUp()])])
    labels = np.stack([batch["label"] for batch in ds.batches(2)])
    assert labels.shape == (12, 2, 3) and 0 < np.isin(labels, (0, 1)).all((1, 2)).sum() < 12


def test_views_are_not_mixed(primaries):
    with pytest.raises(sdcore.UsageError, match="cannot mix the views"):
        list(primaries.with_format("numpy").with_pipeline([MultiView([[RandomCrop(8)]]), BOTH]).batches(2))


def test_mixing_repeats_for_a_seed_and_changes_with_the_epoch(primaries):
    def labels(epoch, threads):
        batches = primaries.with_format("numpy").with_pipeline([BOTH]).batches(6, threads=threads)
        batches.set_epoch(epoch)
        return [batch["label"].tolist() for batch in batches]

    assert labels(1, 0) == labels(1, 3) != labels(2, 0)


@pytest.mark.parametrize("step", [MixUp(), BOTH], ids=["MixUp", "both"])
def test_rows_are_refused(primaries, step):
    ds = primaries.with_format("numpy").with_pipeline([step])
    for read in [lambda: ds[0], lambda: list(ds.with_transform(dict).batches(4))]:
        with pytest.raises(sdcore.UsageError, match="whole batch"):
            read()
    with pytest.raises(sdcore.UsageError, match="works on batches"):
        primaries.with_pipeline([step, RandomCrop(4)])


def test_annotations_and_missing_labels_are_refused():
    label = {"label": sdcore.Value("int64")}
    ds = build([annotated() | {"label": n} for n in (0, 1, -1)], FEATURES | label).with_format("numpy")
    with pytest.raises(sdcore.UsageError, match="cannot mix 'mask'"):
        list(ds[:2].with_pipeline([CutMix(num_classes=2)]).batches(2))
    for classes, words in [(2, "holds -1"), (None, "how many classes")]:
        with pytest.raises(sdcore.UsageError, match=words):
            list(
                ds.select_columns(["image", "label"]).with_pipeline([CutMix(num_classes=classes)]).batches(3)
            )
