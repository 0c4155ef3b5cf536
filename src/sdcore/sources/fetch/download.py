"""The folder of downloads: where an asset lies, when it is reused and when it is fetched."""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path

from sdcore.errors import ChecksumMismatch, DownloadError
from sdcore.events import Notice, Report, silent
from sdcore.schema import DownloadInfo
from sdcore.sources.fetch.bodies import check_size
from sdcore.sources.fetch.checksums import algorithms_for, check_pin, digests, meets_pin
from sdcore.sources.fetch.partials import remove_abandoned
from sdcore.store.locks import locked

# The SHA-256 seen at download, which guards a file that has no pin.
_RECORD = ".sha256"


@dataclass(frozen=True)
class Downloaded:
    """`digests` holds the SHA-256 and the digest in the pin's algorithm."""

    path: Path
    digests: dict[str, str]


def download_path(info: DownloadInfo, folder: Path) -> Path:
    """The URL is part of the path, because many datasets share file names."""
    name = re.sub(r"[^\w.+() -]", "_", info.name, flags=re.ASCII)[-120:].lstrip(". ") or "download"
    url_digest = hashlib.sha256("".join(info.urls[:1]).encode()).hexdigest()
    return folder / f"{url_digest[:10]}-{name.replace(' ', '_')}" / name


def find_download(info: DownloadInfo, folder: Path) -> Path | None:
    """A finished download, unchecked."""
    path = download_path(info, folder)
    return path if path.is_file() else None


def download(
    info: DownloadInfo,
    folder: Path,
    *,
    skip_checksum: bool = False,
    offline: bool = False,
    report: Report = silent,
) -> Downloaded:
    got = _obtain(download_path(info, folder), info, skip_checksum, offline, report)
    if info.size not in (None, size := got.path.stat().st_size) and not meets_pin(info, got.digests):
        report(Notice(f"{info.name} has {size} bytes instead of {info.size}, which --skip-checksum allows"))
    return got


def _obtain(path: Path, info: DownloadInfo, skip_checksum: bool, offline: bool, report: Report) -> Downloaded:
    can_fetch = bool(info.urls) and not info.manual and not offline
    try:
        before = _identity(path)
        if before and (kept := _reusable(path, info, skip_checksum, can_fetch, report)):
            return kept
        if not can_fetch:
            cause = "--offline forbids fetching it" if offline else "it must be fetched by hand"
            hint = "pass the file to --source" + (", or run without --offline" if offline else "")
            raise DownloadError(f"{info.name} has not been downloaded, and {cause}", hint)
        path.parent.mkdir(parents=True, exist_ok=True)
        with locked(path.with_name(".lock"), report, f"the download of {info.name}"):
            arrived = _identity(path) not in (None, before)
            if arrived and (kept := _reusable(path, info, skip_checksum, can_fetch, report)):
                return kept
            return _fetch(path, info, skip_checksum, report)
    except OSError as error:
        raise DownloadError(
            f"cannot store {info.name} in {path.parent}: {error.strerror or error}",
            "check its free space and permissions, or choose another --download-dir",
        ) from error


def _identity(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    return status.st_ino, status.st_mtime_ns


def _reusable(
    path: Path, info: DownloadInfo, skip_checksum: bool, can_fetch: bool, report: Report
) -> Downloaded | None:
    seen = digests(path, algorithms_for(info), report)
    record = path.with_name(_RECORD)
    recorded = record.read_text("ascii", "replace").strip() if record.exists() else ""
    try:
        if not skip_checksum:
            check_pin(str(path), info, seen)
            check_size(str(path), info, path.stat().st_size)
        if recorded not in ("", seen["sha256"]) and not meets_pin(info, seen):
            raise ChecksumMismatch(
                f"{path} has changed since it was downloaded\n"
                f"  expected sha256:{recorded}\n"
                f"  found    sha256:{seen['sha256']}",
                "run without --offline to download it again, or pass a good copy to --source",
            )
    except ChecksumMismatch:
        if not can_fetch:
            raise
        report(Notice(f"the kept copy of {info.name} fails its checksum or size; downloading it again"))
        return None
    return Downloaded(path, seen)


def _fetch(path: Path, info: DownloadInfo, skip_checksum: bool, report: Report) -> Downloaded:
    from sdcore.sources.fetch.http import Fetcher

    partial = Fetcher(info, path.parent, enforce_pin=not skip_checksum, report=report).fetch()
    seen = partial.hashes.result()
    try:
        # Another user may own the old record, and then only the folder is ours to write.
        path.with_name(_RECORD).unlink(missing_ok=True)
        path.with_name(_RECORD).write_text(seen["sha256"] + "\n")
        partial.publish(path)
    except BaseException:
        partial.release()
        raise
    remove_abandoned(path.parent)
    return Downloaded(path, seen)
