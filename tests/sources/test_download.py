import contextlib
import gzip
import hashlib
import os
import random
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from sdcore.errors import ChecksumMismatch, DownloadError
from sdcore.events import Progress
from sdcore.schema import DownloadInfo
from sdcore.sources.fetch.download import download, find_download
from support.http import Server, cut, page, redirect, served, stall, status

BODY = random.Random(0).randbytes(600_000)
OTHER = random.Random(1).randbytes(600_000)
SHA256 = hashlib.sha256(BODY).hexdigest()
NO_LENGTH = {"Content-Length": None}
TRUST = pytest.mark.parametrize(
    ("pin", "skip"), [(SHA256, False), (SHA256, True), (None, False)], ids=["pinned", "skipped", "unpinned"]
)


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("SD_RETRY_DELAY", "0")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("SD_MIRROR", raising=False)
    with Server({"/a.bin": BODY}) as server:
        yield server


@pytest.fixture
def info(server):
    return DownloadInfo(server.url("/a.bin"), checksum=SHA256)


def kept(folder):
    return sorted(path.name for path in folder.glob("*/*") if not path.name.startswith("."))


def ranges(server):
    return [request.headers.get("Range") for request in server.requests]


def wait_for_partial(folder, size):
    deadline = time.monotonic() + 60
    while not any(path.stat().st_size == size for path in folder.glob("*/*.part")):
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_a_download_is_checked_kept_and_reused(server, tmp_path):
    md5 = hashlib.md5(BODY).hexdigest()
    info = DownloadInfo(server.url("/moved"), checksum=f"md5:{md5.upper()}", filename="../a b.bin")
    server.script("/moved", redirect("/a.bin"))
    assert find_download(info, tmp_path) is None
    events = []
    umask = os.umask(0o002)
    try:
        got = download(info, tmp_path, report=events.append)
    finally:
        os.umask(umask)
    assert (got.path.read_bytes(), got.digests) == (BODY, {"sha256": SHA256, "md5": md5})
    assert (got.path.stat().st_mode & 0o777, got.path.parent.stat().st_mode & 0o777) == (0o664, 0o775)
    assert got.path.parent.parent == tmp_path
    assert kept(tmp_path) == ["_a b.bin"]
    assert len(events) > 2
    assert events[-1] == Progress("download ../a b.bin", len(BODY), len(BODY))
    assert download(info, tmp_path) == download(info, tmp_path, offline=True) == got
    assert (find_download(info, tmp_path), len(server.requests)) == (got.path, 2)


def test_equal_names_from_two_urls_do_not_collide(server, tmp_path):
    server.files["/other/a.bin"] = OTHER
    paths = [download(DownloadInfo(server.url(path)), tmp_path).path for path in server.files]
    assert [path.read_bytes() for path in paths] == [BODY, OTHER]


def test_mirrors_are_tried_in_order(server, tmp_path):
    server.files["/wrong"] = OTHER
    server.script("/page", page())
    server.script("/loop", *[redirect("/loop")] * 30)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        dead = f"http://127.0.0.1:{closed.getsockname()[1]}/a.bin"
        others = [server.url(path) for path in ("/gone", "/page", "/loop", "/wrong", "/a.bin")]
        assert download(DownloadInfo(dead, others, SHA256), tmp_path).path.read_bytes() == BODY
    assert kept(tmp_path) == ["a.bin"]


def test_only_passing_faults_are_retried_with_growing_pauses(server, info, tmp_path, monkeypatch):
    pauses = []
    monkeypatch.setenv("SD_RETRY_DELAY", "2")
    monkeypatch.setattr(time, "sleep", pauses.append)
    server.script(
        "/a.bin", status(404), status(503), status(429, headers={"Retry-After": 7}), *[status(500)] * 2
    )
    with pytest.raises(DownloadError, match="HTTP 404"):
        download(info, tmp_path)
    assert not pauses
    with pytest.raises(DownloadError, match=r"(?s)HTTP 500.*--source"):
        download(info, tmp_path)
    assert pauses == [1, 14, 4]


@TRUST
def test_a_cut_body_resumes_for_as_long_as_it_advances(pin, skip, server, tmp_path):
    server.script("/a.bin", *[cut(100_000)] * 5)
    got = download(DownloadInfo(server.url("/a.bin"), checksum=pin), tmp_path, skip_checksum=skip)
    assert (got.path.read_bytes(), got.digests) == (BODY, {"sha256": SHA256})
    assert ranges(server) == [None, *(f"bytes={n}00000-" for n in range(1, 6))]
    assert "If-Range" in server.requests[-1].headers


@TRUST
@pytest.mark.parametrize(
    "answer",
    [
        status(200, BODY),
        status(206, BODY, {"Content-Range": "bytes 0-599999/600000"}),
        status(206, OTHER[5000:], {"Content-Range": "bytes 5000-599999/600000", "ETag": '"new"'}),
        status(206, OTHER[5000:9000], {"Content-Range": "bytes 5000-8999/9000"}),
        status(416),
    ],
    ids=["range ignored", "wrong start", "other version", "other size", "refused"],
)
def test_only_a_matching_206_is_appended(answer, pin, skip, server, tmp_path):
    server.script("/a.bin", cut(5000), answer)
    got = download(DownloadInfo(server.url("/a.bin"), checksum=pin), tmp_path, skip_checksum=skip)
    assert (got.path.read_bytes(), kept(tmp_path)) == (BODY, ["a.bin"])


def test_with_no_validator_and_no_pin_it_starts_over(server, tmp_path):
    server.script("/a.bin", cut(5000, {"ETag": None}))
    assert download(DownloadInfo(server.url("/a.bin")), tmp_path).path.read_bytes() == BODY
    assert ranges(server) == [None, None]


def test_a_partial_file_outlives_an_error_page_and_is_dropped_when_damaged(server, info, tmp_path):
    server.script("/a.bin", cut(5000), page())
    with pytest.raises(DownloadError, match="sent a web page"):
        download(info, tmp_path)
    [partial] = tmp_path.glob("*/*.part")
    assert (partial.read_bytes(), find_download(info, tmp_path)) == (BODY[:5000], None)
    partial.write_bytes(bytes(5000))
    assert download(info, tmp_path).path.read_bytes() == BODY
    assert ranges(server)[2:] == ["bytes=5000-", None]


def test_a_killed_process_is_resumed(server, info, tmp_path):
    release = threading.Event()
    server.script("/a.bin", stall(200_000, release))
    code = (
        "from sdcore.sources.fetch.download import *; import sys; download(DownloadInfo(sys.argv[1]), Path())"
    )
    with subprocess.Popen([sys.executable, "-c", code, info.url], cwd=tmp_path) as process:
        try:
            wait_for_partial(tmp_path, 200_000)
        finally:
            process.kill()
    release.set()
    assert download(info, tmp_path).path.read_bytes() == BODY
    assert (ranges(server), kept(tmp_path)) == ([None, "bytes=200000-"], ["a.bin"])


@pytest.mark.parametrize("locks_work", [True, False])
def test_two_downloads_at_once_leave_one_good_file(locks_work, server, info, tmp_path, monkeypatch):
    if not locks_work:
        monkeypatch.setattr("sdcore.sources.fetch.download.locked", lambda *args: contextlib.nullcontext())
    release = threading.Event()
    server.script("/a.bin", stall(200_000, release))
    with ThreadPoolExecutor() as pool:
        first = pool.submit(download, info, tmp_path)
        wait_for_partial(tmp_path, 200_000)
        second = download(info, tmp_path, report=lambda event: release.set())
        assert first.result() == second
    assert (second.path.read_bytes(), kept(tmp_path)) == (BODY, ["a.bin"])
    assert len(server.requests) == (1 if locks_work else 2)


@TRUST
@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        (page(), "web page"),
        (page("application/octet-stream"), "web page"),
        (status(200, b"Quota exceeded", {"Content-Type": "text/html"}), "web page"),
        (status(200), "empty"),
        (cut(5000, NO_LENGTH), "stopped after 5000"),
        (status(200, b"2000\r\n" + BODY[:5000], NO_LENGTH | {"Transfer-Encoding": "chunked"}), "closed"),
    ],
)
def test_a_page_or_cut_body_is_never_kept(answer, reason, pin, skip, server, tmp_path):
    server.script("/a.bin", *[answer] * 9)
    info = DownloadInfo(server.url("/a.bin"), checksum=pin, size=len(BODY))
    with pytest.raises(DownloadError, match=reason):
        download(info, tmp_path, skip_checksum=skip)
    assert find_download(info, tmp_path) is None


def test_with_no_length_size_or_pin_the_content_must_prove_itself(server, tmp_path):
    server.files["/a.gz"] = gzip.compress(BODY)
    server.script("/a.gz", cut(5000, NO_LENGTH), cut(5000, NO_LENGTH), served(NO_LENGTH))
    server.script("/a.bin", cut(5000, NO_LENGTH), served(NO_LENGTH), served(NO_LENGTH))
    for path, content in server.files.items():
        assert download(DownloadInfo(server.url(path)), tmp_path).path.read_bytes() == content
    assert len(server.requests) == 6


@pytest.mark.parametrize(("name", "unpacked"), [("a.tar.gz", False), ("a.csv", True)])
def test_a_content_encoding_is_undone_unless_it_is_the_file(name, unpacked, server, tmp_path):
    packed = gzip.compress(BODY)
    server.script(f"/{name}", status(200, packed, {"Content-Encoding": "gzip", "Content-Type": "text/html"}))
    got = download(DownloadInfo(server.url(f"/{name}")), tmp_path)
    assert got.path.read_bytes() == (BODY if unpacked else packed)


def test_a_mismatch_names_both_values_and_the_flag(server, info, tmp_path):
    server.files["/a.bin"] = OTHER
    found = hashlib.sha256(OTHER).hexdigest()
    with pytest.raises(ChecksumMismatch, match=f"(?s){SHA256}.*{found}.*--skip-checksum"):
        download(info, tmp_path)
    assert kept(tmp_path) == []
    for _ in range(2):
        assert download(info, tmp_path, skip_checksum=True).digests == {"sha256": found}
    assert len(server.requests) == 2
    server.files["/a.bin"] = BODY
    assert download(info, tmp_path).path.read_bytes() == BODY


@TRUST
def test_a_damaged_copy_is_downloaded_again(pin, skip, server, tmp_path):
    info = DownloadInfo(server.url("/a.bin"), checksum=pin)
    download(info, tmp_path, skip_checksum=skip).path.write_bytes(OTHER)
    with pytest.raises(ChecksumMismatch, match=SHA256):
        download(info, tmp_path, skip_checksum=skip, offline=True)
    assert download(info, tmp_path, skip_checksum=skip).path.read_bytes() == BODY


@pytest.mark.parametrize("content", [BODY[:300_000], BODY + b"more"], ids=["shorter", "longer"])
def test_a_file_of_another_size_is_refused_unless_it_is_trusted(content, server, tmp_path):
    server.files["/a.bin"] = content
    info = DownloadInfo(server.url("/a.bin"), size=len(BODY))
    refusal = f"(?s)has {len(content)} bytes, and the recipe declares 600000.*--skip-checksum"
    with pytest.raises(ChecksumMismatch, match=refusal):
        download(info, tmp_path)
    assert (kept(tmp_path), len(server.requests)) == ([], 1)
    events = []
    assert download(info, tmp_path, skip_checksum=True, report=events.append).path.read_bytes() == content
    assert f"has {len(content)} bytes instead of 600000" in str(events[-1])
    with pytest.raises(ChecksumMismatch, match=refusal):
        download(info, tmp_path, offline=True)
    server.files["/whole"] = BODY
    with_fallback = DownloadInfo(info.url, [server.url("/whole")], size=len(BODY))
    assert download(with_fallback, tmp_path).path.read_bytes() == BODY


def test_a_matching_pin_outweighs_a_wrong_size(server, tmp_path):
    info, events = DownloadInfo(server.url("/a.bin"), checksum=SHA256, size=500_000), []
    for _ in range(2):
        assert download(info, tmp_path, report=events.append).path.read_bytes() == BODY
    assert len(server.requests) == 1
    assert all(isinstance(event, Progress) for event in events)


def test_offline_and_manual_files_are_not_fetched(server, info, tmp_path):
    with pytest.raises(DownloadError, match="--offline"):
        download(info, tmp_path, offline=True)
    with pytest.raises(DownloadError, match="by hand"):
        download(DownloadInfo(info.url, manual=True), tmp_path)
    assert not server.requests


def test_an_unusable_folder_is_named(info, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(DownloadError, match="--download-dir"):
        download(info, tmp_path / "file")


def test_credentials_are_sent_but_never_shown_or_stored(server, tmp_path):
    url = server.url("/a.bin?token=secret").replace("//", "//user:secret@")
    server.script("/a.bin", cut(5000), status(403))
    events = []
    with pytest.raises(DownloadError) as caught:
        download(DownloadInfo(url, ["http://127.0.0.1:secret/x@127.0.0.1/"]), tmp_path, report=events.append)
    assert server.requests[0].headers["Authorization"].startswith("Basic")
    stored = [(path, path.read_bytes()) for path in tmp_path.glob("*/*")]
    assert server.url("/a.bin") in str(caught.value)
    assert "secret" not in repr([caught.value, caught.value.__cause__, events, stored])


def test_a_site_mirror_replaces_every_url(server, tmp_path, monkeypatch):
    with Server({"/a.bin": BODY, "/b.bin": BODY}) as origin:
        monkeypatch.setenv("SD_MIRROR", server.url("/"))
        info = DownloadInfo(origin.url("/a.bin"), [origin.url("/b.bin")], SHA256)
        path = server.mirror(origin.url("/b.bin"), BODY)
        server.script(path, redirect(origin.url("/a.bin").replace("127.0.0.1", "localhost")))
        with pytest.raises(DownloadError, match="not the host of SD_MIRROR"):
            download(info, tmp_path)
        assert download(info, tmp_path).path.read_bytes() == BODY
        assert not origin.requests
