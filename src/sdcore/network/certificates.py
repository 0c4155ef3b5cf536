"""Which certificate authorities are trusted, and what to tell a user when none vouches for a server."""

import os
import re
import ssl
from contextlib import suppress
from pathlib import Path

import certifi

# These two take the place of the system's authorities. The bundles add to them.
_FILE, _FOLDERS = "SSL_CERT_FILE", "SSL_CERT_DIR"
_BUNDLES = ("CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "AWS_CA_BUNDLE")
# A Python from conda looks only in its own prefix, and so misses what an administrator has added.
_SYSTEM_FILES = (
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
)
_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----[A-Za-z0-9+/=\s]+-----END CERTIFICATE-----")


def trusted_pem() -> str:
    """The authorities that are in files; a client finds those in folders itself."""
    files = [os.environ.get(name) for name in (_FILE, *_BUNDLES)]
    if _trusts_system():
        files += [certifi.where(), *_SYSTEM_FILES]
    return "\n".join(dict.fromkeys(each for file in set(files) if file for each in _certificates_in(file)))


def tls_context() -> ssl.SSLContext:
    # Not `create_default_context`, which from Python 3.13 refuses many a company's authority that curl takes.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    if _trusts_system():
        context.load_default_certs()
    if folders := os.environ.get(_FOLDERS):
        context.load_verify_locations(capath=folders)
    if pem := trusted_pem():
        context.load_verify_locations(cadata=pem)
    return context


def trust_advice() -> str:
    """A variable that leads nowhere matters only once a server is refused, so this is where it is named."""
    given = {name: value for name in (_FILE, _FOLDERS, *_BUNDLES) if (value := os.environ.get(name))}
    for name, value in given.items():
        if name == _FOLDERS and not any(Path(each).is_dir() for each in value.split(os.pathsep)):
            return f"{name} is {value}, which is not a folder"
        if name != _FOLDERS and not _certificates_in(value):
            return f"{name} is {value}, which is not a readable file of PEM certificates"
    if given:
        return f"check that its authority is in {' or '.join(given)}"
    return f"if its authority is your site's own, set {_FILE} to that PEM file"


def _trusts_system() -> bool:
    return not os.environ.get(_FILE) and not os.environ.get(_FOLDERS)


def _certificates_in(file: str) -> list[str]:
    with suppress(OSError):
        found = [each.decode() for each in _CERTIFICATE.findall(Path(file).read_bytes())]
        if found and file != certifi.where():
            # A malformed one raises an SSLError, which is an OSError.
            ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata="\n".join(found))
        return found
    return []
