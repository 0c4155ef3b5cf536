"""Which proxy leads to a host. The variables mean what they mean to curl."""

import ipaddress
import os
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import quote, unquote, urlsplit
from urllib.request import getproxies

from sdcore.errors import UsageError

WEB_PORTS = {"http": 80, "https": 443}
SOCKS_PORTS = {"socks5": 1080, "socks5h": 1080}


@dataclass(frozen=True)
class Proxy:
    """`value` may hold a password, so messages give the `variable` instead."""

    variable: str
    value: str = field(repr=False)

    @property
    def mention(self) -> str:
        """The end of a sentence about a failure."""
        return f", through the proxy in {self.variable}"

    def url(self, ports: dict[str, int], user: str) -> str:
        """In full. `ports` has the default port of each scheme that `user`, such as "downloads", can take."""
        hint = f"write it as SCHEME://HOST:PORT with one of {', '.join(ports)}, or add the server to NO_PROXY"
        try:
            parts = urlsplit(self.value if "://" in self.value else f"http://{self.value}")
            login, _, place = parts.netloc.rpartition("@")
            # A "/" in a password would make the user's name the host.
            valid = parts.hostname and parts.port != 0 and self.value.count("@") == parts.netloc.count("@")
            valid = valid and place.isascii() and place.isprintable() and " " not in place
        except ValueError:
            valid = False
        if not valid:
            raise UsageError(f"{self.variable} is not a proxy's URL", f"{hint}; %-escape a password's marks")
        if parts.scheme not in ports:
            raise UsageError(f"{self.variable} names a kind of proxy that {user} cannot use", hint)
        login = ":".join(quote(unquote(each), safe="", errors="replace") for each in login.split(":", 1))
        place = place if parts.port else f"{place.rstrip(':')}:{ports[parts.scheme]}"
        return f"{parts.scheme}://{login}{'@' * bool(login)}{place}"


def proxy_for(scheme: str) -> Proxy | None:
    """The proxy for every host that is not exempt."""
    for name in (f"{scheme}_proxy", f"{scheme.upper()}_PROXY", "all_proxy", "ALL_PROXY"):
        if value := os.environ.get(name, "").strip():
            return Proxy(name, value)
    # As on macOS, where they are not variables.
    value = getproxies().get(scheme, "").strip()
    return Proxy("the system's proxy setting", value) if value else None


def exemptions() -> list[str]:
    return (os.environ.get("no_proxy") or os.environ.get("NO_PROXY", "")).lower().replace(",", " ").split()


def is_exempt(scheme: str, host: str, port: int | None) -> bool:
    host, port = host.lower().rstrip("."), port or WEB_PORTS.get(scheme)
    return any(entry == "*" or _covers(entry, scheme, host, port) for entry in exemptions())


def _covers(entry: str, scheme: str, host: str, port: int | None) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host) in ipaddress.ip_network(entry, strict=False)
    try:
        # Beyond curl, an entry may have a scheme or a port.
        parts = urlsplit(entry if "://" in entry else f"//{entry}")
        fits = parts.scheme in ("", "all", scheme) and parts.port in (None, port) and parts.path in ("", "/")
    except ValueError:
        return False
    name = (parts.hostname or "").strip(".")
    is_address = host.replace(".", "").isdecimal()
    return fits and (host == name or (host.endswith(f".{name}") and not is_address))
