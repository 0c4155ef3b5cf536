"""What the clients of all stores share: deadlines, retries, proxies and certificates."""

import os
import re
from collections.abc import Callable
from datetime import timedelta
from typing import Any
from urllib.parse import urlsplit

from obstore.store import ObjectStore

from sdcore.errors import SdError, UsageError
from sdcore.network.certificates import trusted_pem
from sdcore.network.proxies import WEB_PORTS, Proxy, exemptions, is_exempt, proxy_for

ATTEMPTS = 8
_SILENCE = timedelta(minutes=2)
_SLOWEST_BYTES_PER_SECOND = 4096
# A retry is not signed anew, and S3 takes a signature for 15 minutes.
_RETRY_UPLOADS_FOR = timedelta(minutes=14)
# Where an instance or a container gets its role. No proxy can answer for these.
_ROLE_NETWORKS = ("169.254.0.0/16", "fd00:ec2::/32", "metadata.google.internal")
_EVERY_HOST = ("*", "0.0.0.0/0", "::/0")


class Client:
    """A subclass reads its cloud's variables. `config` has them under obstore's names."""

    store: Callable[..., ObjectStore]
    # For messages: the store's name, how its variables begin, and the ones to check.
    name: str
    prefix: str
    endpoint_variable: str
    key_variables: str

    # What renews the keys, where obstore cannot.
    provider: Callable[[], Any] | None = None
    # Why `provider` failed at its last call. obstore passes on only that it did.
    failure: SdError | None = None

    def __init__(
        self, url: str, config: dict[str, str], attempts: int = ATTEMPTS, authorities: str = ""
    ) -> None:
        self._config = {setting: value for setting, value in config.items() if value}
        self._retries = attempts - 1
        self.proxy, options = self._route(url)
        if authorities := f"{trusted_pem()}\n{authorities}".strip():
            options["root_certificate"] = authorities
        # A large file may take any time, as long as bytes keep coming.
        self._options = options | {"allow_http": url.startswith("http://"), "timeout": timedelta(days=1)}

    def open(self, bucket: str, prefix: str | None, body_bytes: int) -> ObjectStore:
        """For requests that send this many bytes.

        obstore counts the time that it spends sending as silence of the server. A long deadline costs little,
        since the system ends a connection that takes no more bytes much sooner.
        """
        sending = timedelta(seconds=body_bytes / _SLOWEST_BYTES_PER_SECOND)
        retrying = {"retry_timeout": _RETRY_UPLOADS_FOR} if body_bytes else {}
        return self.store(
            bucket,
            prefix=prefix,
            config=self._config,
            credential_provider=self.provider,
            client_options=self._options | {"read_timeout": _SILENCE + sending},
            retry_config={"max_retries": self._retries, **retrying},
        )

    def _route(self, endpoint: str) -> tuple[Proxy | None, dict[str, Any]]:
        """The proxy to the endpoint, and options that make obstore read the variables as curl does."""
        url = urlsplit(endpoint)
        if own := variable(name := f"{self.prefix}PROXY_URL"):
            return Proxy(name, own), {}
        if not (proxy := proxy_for(url.scheme)):
            return None, {}
        host = url.hostname or ""
        direct = is_exempt(url.scheme, host, url.port)
        # A container's own agent gives out keys on loopback, and its token must not reach a proxy.
        agent = re.findall(
            r"^http://\[?(localhost|127[\d.]+|::1)", variable("AWS_CONTAINER_CREDENTIALS_FULL_URI")
        )
        exempt = [*exemptions(), *_ROLE_NETWORKS, *agent, *[host] * direct]
        try:
            # Also for a direct endpoint, since the server that issues a role's keys may be behind the proxy.
            proxy_url = proxy.url(WEB_PORTS, f"the {self.name} client")
        except UsageError:
            if not direct:
                raise
            # Only a proxy of its own keeps the client from the variables. No request goes to this one.
            proxy_url, exempt = "http://127.0.0.1:0", ["*"]
        excludes = ",".join(_EVERY_HOST if "*" in exempt else exempt)
        return None if direct else proxy, {"proxy_url": proxy_url, "proxy_excludes": excludes}


def variable(*names: str) -> str:
    """The first that is set, without the carriage return that a file saved on Windows leaves on each."""
    for name in names:
        value = os.environ.get(name, "").strip()
        if not (value.isascii() and value.isprintable()):
            raise UsageError(f"{name} holds a character that is not printable ASCII", "set it again")
        if value:
            return value
    return ""


def is_on(name: str) -> bool:
    return variable(name).lower() in ("true", "1")


def endpoint_in(*names: str) -> str:
    return next((plain_url(url, name) for name in names if (url := variable(name))), "")


def plain_url(text: str, origin: str) -> str:
    try:
        url = urlsplit(text)
        valid = url.scheme in ("http", "https") and url.hostname and url.port != 0
    except ValueError:
        valid = False
    if not valid or any(mark in text for mark in "@? "):
        raise UsageError(
            f"{origin} is not a plain http or https URL", "write it like https://store.example.org:9000"
        )
    return text.rstrip("/")
