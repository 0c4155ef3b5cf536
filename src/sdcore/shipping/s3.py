"""The objects under `s3://bucket/prefix`, through obstore. No error that leaves here holds a credential."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from obstore.exceptions import BaseError, PermissionDeniedError, UnauthenticatedError
from obstore.store import S3Store

from sdcore.errors import SdError, UsageError
from sdcore.shipping.s3_settings import client_settings

# A file of more than this goes up in parts of this size.
PART_BYTES = 8 << 20
_MOST_PARTS = 9_000
_CHUNK_BYTES = 1 << 20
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
        settings = client_settings()
        with self._explaining("open", ""):
            self._store = S3Store(self._bucket, prefix="/".join(steps) or None, **settings)

    def folders(self, key: str) -> list[str]:
        with self._explaining("list", ""):
            return sorted(self._store.list_with_delimiter(key)["common_prefixes"])

    def sizes(self, key: str) -> dict[str, int]:
        """Of every object under `key`, by the rest of its key."""
        start = len(key) + 1 if key else 0
        with self._explaining("list", key):
            pages = self._store.list(key or None, chunk_size=1000)
            return {entry["path"][start:]: entry["size"] for page in pages for entry in page}

    def chunks(self, key: str) -> Iterator[bytes]:
        with self._explaining("read", key, may_be_missing=True):
            yield from self._store.get(key).stream(_CHUNK_BYTES)

    def put(self, key: str, chunks: Iterable[bytes], size: int) -> None:
        """The object appears whole or not at all. It does not appear if `chunks` raises, even at its end."""
        if size <= PART_BYTES:
            content = b"".join(chunks)
            with self._explaining("write", key):
                self._store.put(key, content, use_multipart=False)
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
                part_bytes = max(PART_BYTES, size // _MOST_PARTS)
                self._store.put(key, remembering_failure(), chunk_size=part_bytes, max_concurrency=2)
        except SdError as error:
            raise (failures[0] if failures else error) from None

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
        if code == "NoSuchBucket":
            return f"the bucket {self._bucket} does not exist", "create it, or check AWS_ENDPOINT_URL"
        if "redirect" in text.lower() or code == "AuthorizationHeaderMalformed":
            return "the bucket is in another region", "set AWS_REGION to the bucket's region"
        if "/latest/api/token" in text:
            return "no credentials were found", "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
        refused = isinstance(error, PermissionDeniedError | UnauthenticatedError) or status in ("401", "403")
        if refused or code in ("ExpiredToken", "InvalidToken"):
            return (
                f"the server refused the credentials ({reply})",
                "check AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_SESSION_TOKEN, and what they may do",
            )
        again = "check the server and AWS_ENDPOINT_URL, and run the command again; finished files are kept"
        if code or status:
            return f"the server answered {reply}", again
        if "HTTP error" in text or "body" in text:
            return "the connection to the server failed", again
        return f"the S3 client raised {type(error).__name__}", "check the AWS_ variables and the address"
