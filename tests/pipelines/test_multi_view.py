"""`MultiView`: the shapes that it gives, on the fast path and beside a user's own steps."""

import numpy as np
import pytest

import sdcore
from sdcore import pipelines as steps
from sdcore.pipelines import Compose, MultiView
from sdcore.pipelines.images.reduced_jpeg import ReducedJpeg
from support.annotated import FEATURES, annotated, assert_aligned, build

LARGE = [steps.RandomCrop(16), steps.ColorJitter(0.4, hue=0.1), steps.Normalize(0.5, 0.25)]
SMALL = [steps.RandomCrop(6), steps.RandomHorizontalFlip()]


def blacken(row):
    row["image"][:] = 0
    return row


@pytest.mark.parametrize("kind", ["small", "files"])
@pytest.mark.parametrize("before", [[], [steps.RandomCrop(18)]], ids=["first", "after a crop"])
def test_each_view_has_its_own_pixels_and_the_rows_other_columns(labelled, kind, before):
    listed = [*before, MultiView([LARGE, {"steps": SMALL, "count": 2}])]
    ds = labelled[kind]
    (batch,), (plain,) = (ds.with_pipeline(Compose(listed, fuse=f)).batches(12) for f in (True, False))
    assert list(batch) == list(plain) == ["views"]
    assert [view["image"].shape for view in batch["views"]] == [(12, 16, 16, 3), (12, 6, 6, 3), (12, 6, 6, 3)]
    assert (batch["views"][1]["image"] != batch["views"][2]["image"]).any((1, 2, 3)).all()
    for view, same, own in zip(
        batch["views"], plain["views"], ds.with_pipeline(listed)[7]["views"], strict=True
    ):
        assert list(view) == list(same) == list(own) == ["image", "label", "id"]
        for key in view:
            assert np.array_equal(view[key], same[key]) and np.array_equal(view[key][7], own[key])


def test_a_photo_is_decoded_once(labelled, monkeypatch):
    decode, calls = ReducedJpeg.decode, []
    monkeypatch.setattr(ReducedJpeg, "decode", lambda *arguments: calls.append(1) or decode(*arguments))
    list(labelled["files"][1:4].with_pipeline([MultiView([LARGE, LARGE, SMALL])]).batches(3))
    assert len(calls) == 3


def test_a_users_step_changes_only_its_own_view(labelled):
    ds = labelled["files"]
    (batch,) = ds.with_pipeline([MultiView({"dark": [*SMALL, blacken], "whole": []})]).batches(12)
    assert not batch["dark"]["image"].any()
    assert np.array_equal(batch["whole"]["image"][5], ds[5]["image"])


def test_named_views_come_as_tensors_from_any_loader(labelled):
    torch = pytest.importorskip("torch")
    views = MultiView({"global": LARGE, "local": {"steps": SMALL, "count": 2}})
    ds = labelled["files"].with_pipeline([views]).with_format("torch")
    ours = next(iter(ds.with_format(None).loader(4, threads=2, with_index=True)))
    assert list(ours) == ["global", "local_1", "local_2"]
    assert ours["local_2"]["sample_idx"].tolist() == [0, 1, 2, 3]
    for other in [torch.utils.data.DataLoader(ds, 4), ds.loader(4, num_workers=1)]:
        batch = next(iter(other))
        assert all(torch.equal(batch[name][key], ours[name][key]) for name in ours for key in ("image", "id"))


@pytest.mark.parametrize("fuse", [True, False])
def test_annotations_follow_each_view(fuse):
    views = MultiView([[steps.RandomCrop(24)], [steps.RandomHorizontalFlip(1), steps.Pad(2)]])
    ds = build([annotated()] * 4, FEATURES).with_format("numpy").with_pipeline(Compose([views], fuse=fuse))
    (batch,) = ds.batches(4)
    for view in batch["views"]:
        for at in range(4):
            assert_aligned({key: values[at] for key, values in view.items()})


def test_a_step_after_the_views_is_told_where_to_go(labelled):
    with pytest.raises(sdcore.UsageError) as caught:
        labelled["small"].with_pipeline([MultiView([SMALL, SMALL]), steps.Normalize(0.5, 0.5)])[0]
    assert "each of MultiView's views" in caught.value.hint
