"""Sends each request of a download, redirects included, directly or through the proxy for its host."""

import ssl
from functools import cached_property, partial
from typing import Any

import httpx
from socksio import SOCKSError

from sdcore.network.certificates import tls_context
from sdcore.network.proxies import SOCKS_PORTS, WEB_PORTS, Proxy, is_exempt, proxy_for


class Router(httpx.BaseTransport):
    """httpx's own reading of the variables knows no address ranges, and fails on some that curl takes."""

    def __init__(self) -> None:
        # That of the latest request.
        self.proxy: Proxy | None = None
        self._transports: dict[tuple[str | None, bool], httpx.HTTPTransport] = {}

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        url = request.url
        direct = url.scheme not in WEB_PORTS or is_exempt(url.scheme, url.host, url.port)
        self.proxy = None if direct else proxy_for(url.scheme)
        route = (
            self.proxy.url(WEB_PORTS | SOCKS_PORTS, "downloads") if self.proxy else None,
            url.scheme == "https",
        )
        if route not in self._transports:
            self._transports[route] = self._open(*route)
        request.extensions["trace"] = partial(_limit_socks_greeting, request.extensions["timeout"]["read"])
        try:
            return self._transports[route].handle_request(request)
        except SOCKSError:
            raise httpx.ProxyError("the answer was not SOCKS 5") from None

    def close(self) -> None:
        for transport in self._transports.values():
            transport.close()

    @cached_property
    def _trust(self) -> ssl.SSLContext:
        return tls_context()

    def _open(self, proxy_url: str | None, secure: bool) -> httpx.HTTPTransport:
        proxy = None
        if proxy_url:
            proxy = httpx.Proxy(proxy_url, ssl_context=self._trust if proxy_url.startswith("https") else None)
        # Loading the authorities takes a while, and plain HTTP needs none.
        trust = self._trust if secure else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        return httpx.HTTPTransport(verify=trust, proxy=proxy)


def _limit_socks_greeting(seconds: float, event: str, details: dict[str, Any]) -> None:
    """httpcore would wait for ever for a SOCKS proxy that says nothing."""
    if event == "socks.setup_socks5_connection.started":
        details["stream"].read = partial(details["stream"].read, timeout=seconds)
