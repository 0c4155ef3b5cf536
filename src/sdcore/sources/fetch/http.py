"""Gets one file over HTTP: mirrors, retries and resume."""

import hashlib
import itertools
import os
import re
import time
from collections.abc import Iterator
from pathlib import Path

import httpx

from sdcore import __version__
from sdcore.errors import ChecksumMismatch, DownloadError, UsageError
from sdcore.events import Notice, Progress, Report
from sdcore.network.certificates import trust_advice
from sdcore.schema import DownloadInfo
from sdcore.sources.fetch.bodies import check_size, ends_properly, is_web_page
from sdcore.sources.fetch.checksums import algorithms_for, check_pin, meets_pin
from sdcore.sources.fetch.partials import FirstResponse, PartialFile
from sdcore.sources.fetch.routing import Router
from sdcore.sources.fetch.urls import shown_url, site_mirror, urls_to_try

# The pause before each further round of the URLs. A round that gets further starts the list again.
_PAUSES_S = (0.5, 1.0, 2.0)
_LONGEST_PAUSE_S = 30
_TIMEOUT = httpx.Timeout(60, connect=4)
_PROGRESS_STEP_BYTES = 1 << 18
_OVERSIZE_MARGIN_BYTES = 64 << 20


class _Failed(Exception):
    """One request did not give the file. A `final` failure rules its URL out."""

    def __init__(self, reason: str, *, final: bool = False, wait_s: float = 0) -> None:
        super().__init__(reason)
        self.final, self.wait_s = final, wait_s


class Fetcher:
    def __init__(self, info: DownloadInfo, folder: Path, *, enforce_pin: bool, report: Report) -> None:
        self._info, self._folder, self._report = info, folder, report
        self._enforced = enforce_pin
        self._pinned = enforce_pin and info.pin is not None
        self._algorithms = algorithms_for(info)
        self._partial: PartialFile | None = None
        self._mismatch: ChecksumMismatch | None = None
        self._unconfirmed: set[str] = set()
        self._furthest = 0
        self._router = Router()

    def fetch(self) -> PartialFile:
        """The whole file, checked and ready to publish. After a failure, what arrived stays for a resume."""
        self._partial = PartialFile.take_over(self._folder, self._algorithms, self._report)
        # A content encoding would make byte ranges and checksums refer to other bytes.
        headers = {"Accept-Encoding": "identity", "User-Agent": f"sd/{__version__}"}
        hooks = {"request": [_stay_on_mirror]}
        try:
            with httpx.Client(
                transport=self._router,
                follow_redirects=True,
                timeout=_TIMEOUT,
                headers=headers,
                event_hooks=hooks,
            ) as client:
                return self._in_rounds(client)
        except BaseException:
            if self._partial:
                self._partial.release()
            raise

    def _in_rounds(self, client: httpx.Client) -> PartialFile:
        urls, scale, pauses = urls_to_try(self._info), _pause_scale(), iter(_PAUSES_S)
        failures: dict[str, _Failed] = {}
        while True:
            reached = self._furthest
            for url in urls:
                try:
                    return self._attempt(client, url)
                except _Failed as failure:
                    if self._router.proxy:
                        failure.args = (f"{failure}{self._router.proxy.mention}",)
                    failures[url] = failure
                    self._report(Notice(f"{shown_url(url)}: {failure}"))
            if self._furthest > reached:
                pauses = iter(_PAUSES_S)
            urls = [url for url in urls if not failures[url].final]
            if not urls or (pause := next(pauses, None)) is None:
                break
            time.sleep(scale * max(pause, min(failures[url].wait_s for url in urls)))
        raise self._mismatch or DownloadError(
            f"could not download {self._info.name}"
            + "".join(f"\n  {shown_url(url)}: {failure}" for url, failure in failures.items()),
            "run the command again later, or get the file another way and pass it to --source",
        )

    def _attempt(self, client: httpx.Client, url: str) -> PartialFile:
        url_digest = hashlib.sha256(url.encode()).hexdigest()
        headers = self._resume_headers(url_digest)
        try:
            with client.stream("GET", url, headers=headers) as response:
                partial = self._receive(response, url_digest, asked_for_rest=bool(headers))
        except (httpx.InvalidURL, httpx.UnsupportedProtocol, httpx.LocalProtocolError, UnicodeError):
            # Their texts quote parts of the URL, which may be secret.
            raise _Failed("it is not a valid http or https URL", final=True) from None
        except UsageError as error:
            # Another URL may need no proxy, or another one.
            self._router.proxy = None
            raise _Failed(f"{error.message}; {error.hint}", final=True) from None
        except httpx.HTTPError as error:
            if refusal := re.search(r"certificate verify failed: (.*?)\.?( \(_ssl|$)", str(error)):
                reason = f"its certificate is not trusted ({refusal[1]}; {trust_advice()})"
                raise _Failed(reason, final=True) from None
            final = isinstance(error, httpx.TooManyRedirects | httpx.DecodingError)
            raise _Failed(str(error) or type(error).__name__, final=final) from None
        try:
            self._check(partial, response, url)
        except _Failed:
            self._discard()
            raise
        return partial

    def _resume_headers(self, url_digest: str) -> dict[str, str]:
        if not self._partial or not self._partial.size:
            return {}
        first = self._partial.first
        headers = {"Range": f"bytes={self._partial.size}-"}
        if first.validator and first.url == url_digest:
            return headers | {"If-Range": first.validator}
        # With no validator, only the pin would notice two files joined into one.
        return headers if self._pinned else {}

    def _receive(self, response: httpx.Response, url_digest: str, asked_for_rest: bool) -> PartialFile:
        partial = self._partial
        if partial and asked_for_rest and response.status_code in (206, 416):
            if response.status_code == 416 and partial.size == partial.first.total:
                return partial
            total = _total_if_continues(response, partial, url_digest)
            if total is None:
                self._discard()
                raise _Failed("it did not continue the partial file")
            pieces = response.iter_raw()
        else:
            _check_status(response)
            partial, pieces = self._begin(response, url_digest)
            total = partial.first.total
        self._copy(pieces, partial, total)
        return partial

    def _begin(self, response: httpx.Response, url_digest: str) -> tuple[PartialFile, Iterator[bytes]]:
        name, headers = self._info.name, response.headers
        # Servers label a .tar.gz as gzip-encoded, and there the encoding is part of the file.
        encoded = headers.get("Content-Encoding", "identity") != "identity" and not name.lower().endswith(
            "gz"
        )
        pieces = response.iter_bytes() if encoded else response.iter_raw()
        head = b""
        while len(head) < 1024 and (piece := next(pieces, None)) is not None:
            head += piece
        # Decided before the partial file goes, so that an error page never costs what has arrived.
        if not head:
            raise _Failed("it sent an empty file", final=True)
        if is_web_page(name, headers.get("Content-Type", ""), head[:4096]):
            raise _Failed("it sent a web page (HTML) instead of the file", final=True)
        self._discard()
        length = headers.get("Content-Length", "")
        total = int(length) if length.isdecimal() and not encoded else None
        first = FirstResponse(url_digest, None if encoded else _validator(response), total)
        self._partial = PartialFile.start(self._folder, first, self._algorithms)
        return self._partial, itertools.chain([head], pieces)

    def _copy(self, pieces: Iterator[bytes], partial: PartialFile, total: int | None) -> None:
        task, expected, reported = f"download {self._info.name}", self._info.size, -_PROGRESS_STEP_BYTES
        for piece in pieces:
            partial.append(piece)
            self._furthest = max(self._furthest, partial.size)
            if self._enforced and expected and partial.size > expected + _OVERSIZE_MARGIN_BYTES:
                self._discard()
                reason = f"it sent far more than the declared {expected} bytes (--skip-checksum allows that)"
                raise _Failed(reason, final=True)
            if partial.size - reported >= _PROGRESS_STEP_BYTES:
                reported = partial.size
                self._report(Progress(task, partial.size, total or expected))
        if total is not None and partial.size < total:
            raise _Failed(f"it stopped after {partial.size} of {total} bytes")
        self._report(Progress(task, partial.size, partial.size))

    def _check(self, partial: PartialFile, response: httpx.Response, url: str) -> None:
        seen, expected = partial.hashes.result(), self._info.size
        if meets_pin(self._info, seen):
            return
        resumed = response.status_code != 200
        # Without a length or chunks, a dropped connection looks like the end of the file.
        delimited = resumed or any(key in response.headers for key in ("Content-Length", "Transfer-Encoding"))
        if not delimited and expected and partial.size < expected:
            raise _Failed(f"it stopped after {partial.size} of {expected} bytes")
        if self._pinned:
            try:
                check_pin(f"{self._info.name} from {shown_url(url)} (now deleted)", self._info, seen)
            except ChecksumMismatch as mismatch:
                self._mismatch = mismatch
            raise _Failed("its checksum is not the pinned one", final=delimited and not resumed)
        if self._enforced:
            try:
                check_size(f"{self._info.name} from {shown_url(url)} (now deleted)", self._info, partial.size)
            except ChecksumMismatch as mismatch:
                self._mismatch = mismatch
                reason = f"it sent {partial.size} bytes instead of {expected}"
                raise _Failed(reason, final=delimited and not resumed) from None
        if partial.size == expected or (delimited and expected is None):
            return
        whole = ends_properly(partial.path)
        if whole is False:
            raise _Failed("it sent an archive that is cut short or damaged", final=delimited)
        if whole is None and not delimited and seen["sha256"] not in self._unconfirmed:
            self._unconfirmed.add(seen["sha256"])
            raise _Failed("it gave no length, so a second download must confirm the first")

    def _discard(self) -> None:
        if self._partial:
            self._partial.discard()
            self._partial = None


def _check_status(response: httpx.Response) -> None:
    status, wait = response.status_code, response.headers.get("Retry-After", "")
    if status != 200:
        raise _Failed(
            f"HTTP {status} {httpx.codes.get_reason_phrase(status)}".strip(),
            final=status < 500 and status not in (408, 429),
            wait_s=min(int(wait), _LONGEST_PAUSE_S) if wait.isdecimal() else 0,
        )


def _validator(response: httpx.Response) -> str | None:
    etag: str = response.headers.get("ETag", "")
    validator = etag if etag and not etag.startswith("W/") else response.headers.get("Last-Modified", "")
    return validator if validator and validator.isascii() else None


def _total_if_continues(response: httpx.Response, partial: PartialFile, url_digest: str) -> int | None:
    """The file's size, if this response holds the next bytes of the same file."""
    match = re.fullmatch(r"bytes (\d+)-\d+/(\d+)", response.headers.get("Content-Range", ""))
    first = partial.first
    if not match or int(match[1]) != partial.size or first.total not in (None, int(match[2])):
        return None
    # Some servers ignore If-Range.
    if first.url == url_digest and first.validator and _validator(response) not in (None, first.validator):
        return None
    return int(match[2])


def _stay_on_mirror(request: httpx.Request) -> None:
    if (mirror := site_mirror()) and request.url.host != httpx.URL(mirror).host:
        raise _Failed(f"it redirects to {request.url.host}, which is not the host of SD_MIRROR", final=True)


def _pause_scale() -> float:
    text = os.environ.get("SD_RETRY_DELAY") or "1"
    if not re.fullmatch(r"\d{0,6}\.?\d{1,6}", text):
        raise UsageError(f"SD_RETRY_DELAY is {text!r}", "give a factor for the pauses, such as 0 or 2.5")
    return float(text)
