"""`sd purge` against a real S3 server."""

import time
from contextlib import contextmanager
from itertools import count

import pytest

import sdcore
from sdcore.store.files.objects import Objects
from support.faulty_store import FaultyStore
from support.shipping import Stop, after_files, live_folder, prepare_noise

pytestmark = pytest.mark.usefixtures("remote")
OTHER_MACHINE = ".running-0123456789ab-7"
WIDTHS = count(100)


def build(root):
    """With other rows each time, or a push would find nothing new."""
    return prepare_noise(root, 4, next(WIDTHS), shard_size=100, force=True)


def pushed(root, remote):
    """Push a new build, and return the key of its folder."""
    sdcore.push(build(root), remote.url)
    return folder_of(root)


def folder_of(root):
    return live_folder(root, "noise").relative_to(root).as_posix()


def purge(remote, *addresses, **options):
    return sdcore.purge(addresses, cache_dir=remote.url, **options)


def within(remote, folder):
    return {key: size for key, size in remote.sizes().items() if key.startswith(f"{folder}/")}


def interrupt(root, remote):
    with pytest.raises(Stop):
        sdcore.push("noise", remote.url, workers=1, report=after_files(2))


def whole(remote):
    return [cache.status for cache in sdcore.verify(remote.url).caches] == ["ok"]


@contextmanager
def before_deleting(monkeypatch, action):
    """`action` gets the keys of each request that deletes."""
    delete = Objects.delete
    with monkeypatch.context() as patched:
        patched.setattr(Objects, "delete", lambda self, keys: (action(keys), delete(self, keys)))
        yield


def test_the_command_plans_asks_and_deletes_only_what_sd_made(sd, root, remote):
    sdcore.push(address := prepare_noise(root, 2, 10, name="other", format="lance"), remote.url)
    kept = within(remote, pushed(root, remote))
    folder = remote.key("other", "/train/builds/", "manifest.json").removesuffix("/manifest.json")
    theirs = [f"{folder}/notes.txt", f"{folder}.notes", "readme", "downloads/sd-downloads/0123456789-a/a"]
    for key in theirs:
        remote.store.put(key, b"mine")
    before = remote.sizes()
    refused = sd("purge", address, "--cache-dir", remote.url, code=2)
    assert "--yes" in refused.stderr and f"under {remote.url}" in refused.stdout
    assert purge(remote, all=True, dry_run=True).items and remote.sizes() == before
    result = sd.json("purge", address, "--yes", "--cache-dir", remote.url)
    assert result["bytes"] == sum(before.values()) - sum(remote.sizes().values())
    assert f"{remote.url}/{folder}" in result["items"][0]["members"]
    assert kept.items() <= remote.sizes().items() and whole(remote)
    purge(remote, all=True)
    assert sorted(remote.sizes()) == sorted(theirs)
    assert purge(remote, all=True).items == sdcore.inspect(remote.url).caches == []
    with pytest.raises(sdcore.CacheNotFound):
        purge(remote, "noise")
    with pytest.raises(sdcore.UsageError, match="do not go with a bucket"):
        purge(remote, all=True, download_dir=root)


def test_a_superseded_build_is_spared_for_a_day_from_when_it_was_last_live(root, remote):
    objects = within(remote, first := pushed(root, remote))
    second = pushed(root, remote)
    # The server's times are whole seconds.
    time.sleep(1.1)
    pushed(root, remote)
    result = purge(remote, stale=True)
    assert result.items == [] and ["too recently" in each.reason for each in result.spared] == [True] * 2
    assert within(remote, first) == objects
    older, newer = purge(remote, stale=True, older_than="0s", dry_run=True).items
    assert older.time < newer.time
    # As after a push by the first release, which sets no marker.
    remote.store.delete(f"{first}.retired")
    live_since = remote.store.head(remote.key("/train/manifest.json"))["last_modified"]
    assert purge(remote, stale=True, older_than="0s").items[0].time == live_since
    assert not any(key.startswith((first, second)) for key in remote.sizes()) and whole(remote)


def test_a_marker_from_before_a_build_was_pushed_again_does_not_count(root, remote):
    remote.store.put(f"{(first := pushed(root, remote))}.retired", b"")
    time.sleep(1.1)
    remote.edit(f"{first}/manifest.json", bytes)
    remote.store.delete(remote.key("/train/manifest.json"))
    assert purge(remote, stale=True, older_than="0s").items == []
    assert sdcore.verify(remote.url, repair=True, from_=root).ok
    assert f"{first}.retired" not in remote.sizes()


def test_an_interrupted_push_goes_unless_it_may_be_running(root, remote, monkeypatch):
    pushed(root, remote)
    before = remote.sizes()
    build(root), interrupt(root, remote)
    folder = folder_of(root)
    assert [item.kind for item in purge(remote, stale=True, dry_run=True).items] == ["unfinished build"]
    remote.store.delete(f"{folder}.building")
    assert "earlier release" in purge(remote, stale=True).spared[0].reason
    remote.store.put(folder + OTHER_MACHINE, b"")
    assert [each.reason for each in purge(remote, stale=True, older_than="0s").spared] == [
        "it is being pushed"
    ]
    assert within(remote, folder)
    monkeypatch.setattr("sdcore.store.owners.SILENCE_SECONDS", 0)
    purge(remote, stale=True)
    assert remote.sizes() == before


def test_a_push_beats_and_outlives_a_purge_of_everything(root, remote, monkeypatch):
    old = pushed(root, remote)
    monkeypatch.setattr("sdcore.building.bucket_commit.BEAT_SECONDS", 0.05)

    def meanwhile():
        remote.store.delete(remote.key(".running-"))
        deadline = time.monotonic() + 20
        while not sdcore.inspect(remote.url).usage.running:
            assert time.monotonic() < deadline
        assert purge(remote, all=True).deleted

    sdcore.push(build(root), remote.url, report=after_files(2, meanwhile))
    assert whole(remote) and not within(remote, old)
    assert set(remote.sizes()) - set(within(remote, folder_of(root))) == {remote.key("/train/manifest.json")}


def test_a_push_that_was_taken_for_dead_publishes_nothing(root, remote):
    old = pushed(root, remote)

    def meanwhile():
        remote.store.delete(remote.key(".running-"))
        assert purge(remote, stale=True).deleted

    with pytest.raises(sdcore.SdError, match=r"shard.* is missing, though it was sent"):
        sdcore.push(build(root), remote.url, report=after_files(2, meanwhile))
    assert whole(remote) and sdcore.inspect(remote.url).caches[0].build_path.endswith(old)


@pytest.mark.parametrize("selector", [{"stale": True}, {"all": True}], ids=str)
def test_a_push_that_resumes_after_the_plan_is_kept(root, remote, selector):
    build(root), interrupt(root, remote)
    notices = []
    purge(remote, **selector, confirm=lambda plan: sdcore.push("noise", remote.url), report=notices.append)
    assert whole(remote) and "after the plan" in str(notices)


def test_a_deletion_stops_when_a_push_takes_the_build_up(root, remote, monkeypatch):
    build(root), interrupt(root, remote)
    objects = within(remote, folder := folder_of(root))
    with before_deleting(monkeypatch, lambda keys: remote.store.put(folder + OTHER_MACHINE, b"")):
        purge(remote, stale=True)
    assert len(within(remote, folder)) == len(objects) - 1 > 0


@pytest.mark.parametrize("requests", range(4))
def test_a_purge_that_dies_leaves_no_damage_and_can_be_run_again(root, remote, monkeypatch, requests):
    pushed(root, remote)
    left = iter(range(requests, -1, -1))

    def die(keys):
        if not next(left):
            raise Stop

    with before_deleting(monkeypatch, die), pytest.raises(Stop):
        purge(remote, "noise")
    assert [cache.status for cache in sdcore.verify(remote.url).caches] == ["ok"] * (requests == 0)
    purge(remote, "noise")
    assert remote.sizes() == {}


def test_an_object_that_cannot_be_deleted_is_named(root, server, remote, monkeypatch):
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
    with FaultyStore(server) as proxy:
        monkeypatch.setenv("AWS_ENDPOINT_URL", proxy.endpoint)
        proxy.fault = lambda method, path: "500" if method in ("POST", "DELETE") else None
        # Pushing needs no right to delete.
        first, _ = pushed(root, remote), pushed(root, remote)
        monkeypatch.setattr("sdcore.store.owners._machine", lambda: "0")
        monkeypatch.setattr("sdcore.store.owners.SILENCE_SECONDS", 0)
        with pytest.raises(sdcore.SdError) as caught:
            purge(remote, stale=True, older_than="0s")
        assert f"cannot delete {remote.url}/{first}/manifest.json: the server answered" in str(caught.value)
        assert whole(remote)
