"""Windows and resumed epochs agree with models that are too plain to be wrong."""

import json
import warnings
from itertools import islice

import pytest
from hypothesis import given, strategies as st

import sdcore
from properties.building import prepare_rows
from properties.effort import examples
from support.video import numbered, numbers_of

CLIP_LENGTHS = [1, 7, 2, 16, 3, 1, 12, 5, 9, 4]
ROWS = 53


@pytest.fixture(scope="module")
def caches(tmp_path_factory):
    root = tmp_path_factory.mktemp("models")
    clips = [{"video": numbered(length, 16, 8, 20 * at)} for at, length in enumerate(CLIP_LENGTHS)]
    prepare_rows(root, {"video": sdcore.Video()}, clips, name="clips", video="frames", codec="raw")
    numbers = [{"number": number} for number in range(ROWS)]
    prepare_rows(root, {"number": sdcore.Value("int64")}, numbers, name="numbers", shard_size=64)
    return root


@examples(60)
@given(st.integers(1, 9), st.integers(0, 4), st.integers(1, 8), st.none() | st.integers(0, 17))
def test_windows(caches, length, skip, hop, least):
    expected = []
    for clip, frames in enumerate(CLIP_LENGTHS):
        for start in range(0, frames, hop):
            window = [start + step * (skip + 1) for step in range(length)]
            if window[-1] < frames and frames >= (least or 0):
                expected.append((clip, window, [20 * clip + frame for frame in window]))

    options = {"window_length": length, "frame_skip": skip, "hop_size": hop, "min_video_frames": least}
    with warnings.catch_warnings(action="ignore", category=sdcore.ShortClipsWarning):
        windows = sdcore.load("clips@frames-raw", "train", cache_dir=caches, **options)
    assert len(windows) == len(expected)
    assert [(w["video_idx"], list(w["frame_indices"]), numbers_of(w["video"])) for w in windows] == expected


legs = st.tuples(st.integers(1, 4), st.integers(1, 6), st.integers(0, 5))


@examples(80)
@given(
    st.sampled_from([False, True, "shards", "shards-only"]),
    st.integers(0, 2**64 - 1),
    st.integers(0, 3),
    st.lists(legs, max_size=3),
    st.integers(1, 4),
    st.sampled_from([{"exact": True}, {}, {"drop_last": True}]),
)
def test_an_epoch_resumed_at_other_sizes(caches, shuffle, seed, epoch, legs, last_world, ending):
    """A leg is a world size, a batch size, and the steps that it takes before it saves its state."""
    dataset = sdcore.load("numbers", "train", cache_dir=caches)

    def batches(batch_size, **options):
        made = dataset.batches(batch_size, shuffle, seed, **options)
        made.set_epoch(epoch)
        return made

    (order,) = [batch["number"].tolist() for batch in batches(ROWS)]
    assert sorted(order) == list(range(ROWS))
    state, done = None, 0
    for world, batch_size, steps in [*legs, (last_world, 3, ROWS)]:
        left = order[done:]
        unit = 1 if "exact" in ending else world * (batch_size if ending else 1)
        due = left[: len(left) // unit * unit][: world * batch_size * steps]
        ranks = [batches(batch_size, rank=rank, world_size=world, **ending) for rank in range(world)]
        for rank, loader in enumerate(ranks):
            if state:
                loader.load_state_dict(state)
            delivered = [number for batch in islice(loader, steps) for number in batch["number"].tolist()]
            assert delivered == due[rank::world]
        state, done = json.loads(json.dumps(ranks[0].state_dict())), done + len(due)
