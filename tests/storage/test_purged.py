"""A reader whose build was purged is told so, and one whose build is damaged is not."""

import pickle
import shutil

import pytest

import sdcore
from sdcore.errors import CachePurged
from support.numbers import LAYOUTS, data_files

FORMS = [{"format": "arrow"}, {"format": "lance"}, {"video": "path"}, {"video": "frames"}]


@pytest.mark.parametrize("superseded", [False, True])
@pytest.mark.parametrize("form", FORMS, ids=lambda form: "".join(form.values()))
def test_open_and_pickled_readers(form, superseded):
    def prepare():
        sdcore.prepare("demo-video", split="train", limit=1, variant="one", workers=1, force=True, **form)

    prepare()
    unread, used = (sdcore.load("demo-video@one", "train") for _ in range(2))
    video, pickled = used[0]["video"], pickle.dumps(used)
    reads = [lambda: unread[0], lambda: pickle.loads(pickled)[0]]
    if form == {"video": "path"}:
        reads += [lambda: video.bytes, lambda: used[0]["video"].path]
    if superseded:
        prepare()
        sdcore.purge(stale=True, older_than="0s")
    else:
        sdcore.purge("demo-video")
    for read in reads:
        with pytest.raises(sdcore.CacheDamaged, match="was purged") as caught:
            read()
        assert isinstance(caught.value, CachePurged) and "verify" not in str(caught.value)
        assert ("built again" in str(caught.value)) == superseded


def test_lance_in_the_middle_of_an_epoch_and_with_a_users_file_in_the_build(numbers):
    numbers.prepare(format="lance", shard_size=4000)
    dataset = sdcore.load("numbers", "train")
    dataset["id"]
    (data_files("numbers")[0].parents[1] / "notes.txt").write_text("mine")
    sdcore.purge("numbers")
    with pytest.raises(CachePurged):
        list(dataset)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_live_build_that_has_lost_its_folder_is_damaged(numbers, layout):
    split = numbers.prepare(format=layout).splits[0].path
    dataset = sdcore.load("numbers", "train")
    shutil.rmtree(split / "builds")
    with pytest.raises(sdcore.CacheDamaged, match="sd verify"):
        dataset[0]
