"""Reading raw files.

Archives: every member of one tar.gz (Fashion-MNIST's pixels in files of 20 kB) is read by `members` and by
Python's `tarfile`. Downloads: 400 MB come from `python -m http.server` on the loopback interface, through
`download` and through `urllib` followed by the same SHA-256 and sync. Contenders take turns.
"""

import gzip
import hashlib
import io
import os
import shutil
import subprocess
import sys
import tarfile
import urllib.request
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import FASHION_MNIST, Row, median_seconds
from sdcore.schema import DownloadInfo
from sdcore.sources.archives import members
from sdcore.sources.fetch.download import download


def run(scratch: Path) -> Iterator[Row]:
    yield _archive(scratch / "pixels.tar.gz")
    yield _download(scratch)


def _archive(path: Path) -> Row:
    pixels = gzip.decompress((FASHION_MNIST / "train-images-idx3-ubyte.gz").read_bytes())
    with tarfile.open(path, "w:gz", compresslevel=6) as archive:
        for start in range(0, len(pixels), 20_000):
            entry, content = tarfile.TarInfo(f"pixels/{start}"), pixels[start : start + 20_000]
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))

    def with_members() -> None:
        assert sum(len(member.read()) for member in members(path)) == len(pixels)

    def with_tarfile() -> None:
        with tarfile.open(path) as archive:
            assert sum(len(archive.extractfile(entry).read()) for entry in archive) == len(pixels)

    ours, peer = median_seconds(with_members, with_tarfile)
    return Row("read a tar.gz, against tarfile", peer / ours, None, f"{ours:.2f} s against {peer:.2f} s")


def _download(scratch: Path) -> Row:
    content = os.urandom(4_000_000) * 100
    (scratch / "served.bin").write_bytes(content)
    pin = hashlib.sha256(content).hexdigest()
    del content

    def with_download() -> None:
        download(DownloadInfo(url, checksum=pin), scratch / "ours")
        shutil.rmtree(scratch / "ours")

    def with_urllib() -> None:
        urllib.request.urlretrieve(url, scratch / "peer.bin")
        with (scratch / "peer.bin").open("rb") as file:
            assert hashlib.file_digest(file, "sha256").hexdigest() == pin
            os.fsync(file.fileno())
        (scratch / "peer.bin").unlink()

    command = [sys.executable, "-u", "-m", "http.server", "0", "--bind", "127.0.0.1", "--directory", scratch]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            url = f"http://127.0.0.1:{server.stdout.readline().partition('port ')[2].split()[0]}/served.bin"
            ours, peer = median_seconds(with_download, with_urllib, rounds=3)
        finally:
            server.terminate()
    return Row("download and check, against urllib", peer / ours, None, f"{ours:.2f} s against {peer:.2f} s")
