"""The objects under `s3://bucket/prefix`, through obstore. No error that leaves here holds a credential."""

import re
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

from obstore.exceptions import BaseError, PermissionDeniedError, UnauthenticatedError
from obstore.store import S3Store

from sdcore.errors import SdError, UsageError
from sdcore.network.certificates import trust_advice
from sdcore.store.files.s3_settings import Settings
from sdcore.store.files.stopping import stoppably

T = TypeVar("T")
# A file of more than this goes up in parts of this size.
PART_BYTES = 8 << 20
_MOST_PARTS = 9_000
_CHUNK_BYTES = 1 << 20
# The time that any request is given is enough to send this much.
_SMALL_BYTES = 256 << 10
_BUCKET = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{1,254}")


class Objects:
    """Keys are relative to the prefix."""

    def __init__(self, url: str) -> None:
        self._bucket, _, prefix = url.removeprefix("s3://").partition("/")
        # Neither message repeats the URL, which may hold a secret.
        if ":" in self._bucket or "@" in self._bucket or "?" in prefix:
            raise UsageError(
                "an s3:// address takes no credentials, host or options",
                "write s3://bucket/prefix, and put keys and AWS_ENDPOINT_URL in the environment",
            )
        steps = [step for step in prefix.split("/") if step]
        if not _BUCKET.fullmatch(self._bucket) or not prefix.isprintable() or {".", ".."} & set(steps):
            raise UsageError("that is not a valid s3:// address", "write s3://bucket/prefix, with no . or ..")
        self.url = "/".join([f"s3://{self._bucket}", *steps])
        self._prefix = "/".join(steps) or None
        self._settings = Settings()
        self._store = self._open(0)
        self._slow_stores: dict[int, S3Store] = {}
        self._opening = threading.Lock()

    def folders(self, key: str) -> list[str]:
        with self._explaining("list", ""):
            return sorted(stoppably(lambda: self._store.list_with_delimiter(key))["common_prefixes"])

    def size(self, key: str) -> int | None:
        with suppress(FileNotFoundError), self._explaining("read", key, may_be_missing=True):
            return stoppably(lambda: self._store.head(key))["size"]
        return None

    def sizes(self, key: str) -> dict[str, int]:
        """Of every object under `key`, by the rest of its key."""
        start = len(key) + 1 if key else 0
        with self._explaining("list", key):
            pages = _stoppable(self._store.list(key or None, chunk_size=1000))
            return {entry["path"][start:]: entry["size"] for page in pages for entry in page}

    def chunks(self, key: str) -> Iterator[bytes]:
        def begin() -> Iterable[bytes]:
            answer = self._store.get(key)
            small, stream = answer.meta["size"] <= _CHUNK_BYTES, answer.stream(_CHUNK_BYTES)
            # Each wait takes a thread, which costs about as much as a small file does.
            return list(stream) if small else _stoppable(stream)

        with self._explaining("read", key, may_be_missing=True):
            yield from stoppably(begin)

    def put(self, key: str, chunks: Iterable[bytes], size: int) -> None:
        """The object appears whole or not at all. It does not appear if `chunks` raises, even at its end."""
        part_bytes = max(PART_BYTES, size // _MOST_PARTS)
        store = self._store_for_sending(min(size, part_bytes))
        if size <= PART_BYTES:
            content = b"".join(chunks)
            with self._explaining("write", key):
                stoppably(lambda: store.put(key, content, use_multipart=False))
            return
        failures: list[Exception] = []

        def remembering_failure() -> Iterator[bytes]:
            try:
                yield from chunks
            except Exception as error:
                failures.append(error)
                raise

        try:
            with self._explaining("write", key):
                stoppably(
                    lambda: store.put(key, remembering_failure(), chunk_size=part_bytes, max_concurrency=2)
                )
        except SdError as error:
            raise (failures[0] if failures else error) from None

    def _open(self, body_bytes: int) -> S3Store:
        with self._explaining("open", ""):
            return S3Store(self._bucket, prefix=self._prefix, **self._settings.arguments(body_bytes))

    def _store_for_sending(self, body_bytes: int) -> S3Store:
        """A store has one deadline for all its requests, so there is one for each power of two."""
        if body_bytes <= _SMALL_BYTES:
            return self._store
        rounded = 1 << (body_bytes - 1).bit_length()
        with self._opening:
            if rounded not in self._slow_stores:
                self._slow_stores[rounded] = self._open(rounded)
            return self._slow_stores[rounded]

    @contextmanager
    def _explaining(self, verb: str, key: str, *, may_be_missing: bool = False) -> Iterator[None]:
        try:
            yield
        except (BaseError, OSError, ValueError) as error:
            # Not chained: a server's reply can quote the access key and the session token.
            if may_be_missing and isinstance(error, FileNotFoundError) and "NoSuchBucket" not in str(error):
                raise FileNotFoundError(f"{self.url}/{key}") from None
            cause, hint = self._diagnose(error)
            raise SdError(f"cannot {verb} {self.url}{f'/{key}' if key else ''}: {cause}", hint) from None

    def _diagnose(self, error: Exception) -> tuple[str, str]:
        text = str(error)
        code = found[1] if (found := re.search(r"<Code>([A-Za-z]{1,60})</Code>", text)) else ""
        status = found[1] if (found := re.search(r"status code: (\d{3})", text)) else ""
        reply = code or f"HTTP {status}"
        through = self._settings.proxy.mention if self._settings.proxy else ""
        if code == "NoSuchBucket":
            return f"the bucket {self._bucket} does not exist", "create it, or check AWS_ENDPOINT_URL"
        if "redirect" in text.lower() or code == "AuthorizationHeaderMalformed":
            return "the bucket is in another region", "set AWS_REGION to the bucket's region"
        if "/latest/api/token" in text:
            return "no credentials were found", "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
        refused = isinstance(error, PermissionDeniedError | UnauthenticatedError) or status in ("401", "403")
        if refused or code in ("ExpiredToken", "InvalidToken"):
            return (
                f"the server refused the credentials ({reply}){'' if code else through}",
                "check AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_SESSION_TOKEN, and what they may do",
            )
        again = "check the server and AWS_ENDPOINT_URL, and run the command again; finished files are kept"
        if code or status:
            return f"the server answered {reply}{through}", again
        if "CaUsedAsEndEntity" in text:
            return (
                f"the server's certificate is an authority's, which the S3 client never takes{through}",
                "give the server a certificate with CA:FALSE, and name its authority in AWS_CA_BUNDLE",
            )
        if "No CA certificates" in text:
            return "no certificate is trusted, and the S3 client does not start without one", trust_advice()
        if reason := re.search(r"InvalidCertificate\(\s*(\w+)", text):
            return (
                f"the server's certificate is not trusted ({reason[1]}){through}",
                trust_advice(),
            )
        if "HTTP error" in text or "body" in text:
            return f"the connection to the server failed{through}", again
        return f"the S3 client raised {type(error).__name__}", "check the AWS_ variables and the address"


def _stoppable(stream: Iterable[T]) -> Iterator[T]:
    items = iter(stream)
    while (item := stoppably(lambda: next(items, None))) is not None:
        yield item
