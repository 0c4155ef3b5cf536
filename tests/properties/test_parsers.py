"""Addresses and manifests are untrusted: each gives a value or a clear error, in little memory."""

import json
import tracemalloc
from contextlib import contextmanager, suppress
from copy import deepcopy
from pathlib import Path

import numpy as np
import pytest
from hypothesis import assume, example, given, strategies as st

import sdcore
from properties.building import prepare_rows
from properties.effort import examples
from sdcore.store.address import Address, check_name, name_from_path, name_key
from sdcore.store.manifest import parse_manifest, with_checksum
from sdcore.store.root import Root

MEMORY = 32 << 20
pieces = st.sampled_from([*":@/\\.-_ \0\n", "..", "a", "É", "ΐ" * 60, "ß", "_locks", "_default", "\udc80"])
addresses = st.text() | st.lists(pieces | st.text(max_size=3), max_size=7).map("".join)


@contextmanager
def little_memory():
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < MEMORY
    finally:
        tracemalloc.stop()


@examples(300)
@given(addresses)
@example("ΐ" * 60)
def test_an_address_is_refused_or_names_a_folder_within_the_root(tmp_path, text):
    root = Root.locate(tmp_path)
    root.caches.mkdir(parents=True, exist_ok=True)
    try:
        address = Address.parse(text)
    except sdcore.UsageError as error:
        assert error.hint
        return
    assert Address.parse(str(address)) == address
    folder = root.variant_folder(address.with_variant(address.variant or "arrow"))
    assert folder.resolve().parents[2] == root.caches.resolve()
    with pytest.raises(sdcore.CacheNotFound):
        sdcore.load(text, cache_dir=tmp_path)


@examples(200)
@given(addresses)
def test_any_file_name_gives_a_valid_name(text):
    # A name that case folding swells past a folder name's length is refused, with a message.
    assume(len(name_key(text).encode(errors="replace")) <= 255)
    name = name_from_path(Path(text))
    assert name_key(check_name(name, "name"))


@pytest.fixture(scope="module", params=["arrow", "lance", "frames"])
def cache(request, tmp_path_factory):
    """A root, an address, and the paths and text of its two manifests."""
    features = {
        "label": sdcore.ClassLabel(["a", "b"]),
        "tags": sdcore.Sequence(sdcore.ClassLabel(["c"])),
        "grid": sdcore.Array((2, 2), "float32"),
        "picture": sdcore.Image((2, 2)),
        "video": sdcore.Video("path"),
    }
    row = {"label": 1, "tags": [0], "grid": np.eye(2), "picture": np.eye(2, dtype="u1")}
    rows = [{**row, "video": np.zeros((2, 16, 16, 3), "u1")}] * 5
    options = {"video": "frames"} if request.param == "frames" else {"format": request.param}
    address = prepare_rows(root := tmp_path_factory.mktemp("parsers"), features, rows, **options)
    paths = list(root.rglob("manifest.json"))
    sdcore.load(address, "train", cache_dir=root)[0]
    return root, address, paths, paths[0].read_bytes()


@examples(100)
@given(st.data())
def test_any_change_to_a_manifests_bytes_is_damage(cache, data):
    text = cache[-1]
    start = data.draw(st.integers(0, len(text)))
    added = data.draw(st.binary(max_size=4) | st.sampled_from([b" ", b"\r", b"0", b"[" * 100_000]))
    changed = text[:start] + added + text[start + data.draw(st.integers(0, 3)) :]
    if changed != text:
        with pytest.raises(sdcore.CacheDamaged, match="here"):
            parse_manifest(changed, "here")


def places_in(value, path=()):
    children = (
        value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    )
    for key, child in children:
        yield (*path, key)
        yield from places_in(child, (*path, key))


NONSENSE = [None, True, -1, 0, 1, 2**31, 10**12, 2**62, 2**80, 0.5, float("nan"), "", "x", "../..", "/", "\0"]
NONSENSE += ["\ud800", "x" * 300, "a,,", "(99999999,9999)f8", "rows", "frames", [], {}, [10**9, 10**9], [[]]]
LEFT_OUT = object()


@examples(60)
@given(st.data())
def test_a_forged_manifest_with_a_true_checksum_opens_or_is_refused(cache, data):
    root, address, paths, text = cache
    body = json.loads(text)
    places = data.draw(st.lists(st.sampled_from(list(places_in(body))), min_size=1, max_size=2))
    for *parents, key in sorted(places, key=len, reverse=True):
        holder, value = body, data.draw(st.sampled_from([*NONSENSE, LEFT_OUT]))
        with suppress(LookupError):
            for parent in parents:
                holder = holder[parent]
            if value is LEFT_OUT:
                del holder[key]
            else:
                holder[key] = deepcopy(value)
    for path in paths:
        path.write_bytes(with_checksum(body))
    with little_memory():
        for use in (
            lambda: sdcore.load(address, "train", cache_dir=root)[0],
            lambda: sdcore.verify(cache_dir=root),
            lambda: sdcore.inspect(address, cache_dir=root),
            lambda: sdcore.purge(all=True, dry_run=True, cache_dir=root),
        ):
            with suppress(sdcore.SdError):
                use()


def test_a_count_of_classes_is_never_spelled_out(cache):
    body = json.loads(cache[-1])
    body["schema"][1]["feature"].update(names=[], num_classes=10**7)
    with little_memory(), pytest.raises(sdcore.CacheDamaged, match="no names"):
        parse_manifest(with_checksum(body), "here")
