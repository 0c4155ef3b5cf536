"""Downloads and S3 requests under proxy and certificate variables, beside the real curl."""

import os
import socket
import subprocess
import traceback
from contextlib import ExitStack
from types import SimpleNamespace

import httpx
import pytest

import sdcore
from sdcore.network.proxies import is_exempt
from sdcore.sources.fetch.download import download
from support.environment import need_program
from support.http import Server, redirect
from support.proxies import Authority, Relay

LISTING = b"<ListBucketResult></ListBucketResult>"
LOGIN = ("me", "HID/DEN@")
ESCAPED = "me:HID%2FDEN%40"
CLIENTS = pytest.mark.parametrize("client", ["download", "s3"])


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("authority"))


@pytest.fixture
def site(authority, monkeypatch, tmp_path):
    """One server, which is also an empty bucket, and the ways to it."""
    for name in list(os.environ):
        if name.upper().endswith(("_PROXY", "_CA_BUNDLE")) or name.startswith(
            ("AWS_", "SSL_CERT", "SD_MIRROR")
        ):
            monkeypatch.delenv(name)
    keys = {"AWS_ACCESS_KEY_ID": "dummy", "AWS_SECRET_ACCESS_KEY": "dummy", "AWS_REGION": "us-east-1"}
    for name, value in (keys | {"AWS_MAX_ATTEMPTS": "1", "SD_RETRY_DELAY": "0"}).items():
        monkeypatch.setenv(name, value)

    def arrange(variables, scheme="http", host="127.0.0.1"):
        port = server.server_port
        if scheme == "https":
            port = stack.enter_context(Relay(port, tls=authority.context)).port
        kinds = {
            "web": {"kind": "http"},
            "locked": {"kind": "http", "login": LOGIN},
            "secure": {"kind": "http", "tls": authority.context},
            "socks": {"kind": "socks5"},
            "lockedsocks": {"kind": "socks5", "login": LOGIN},
        }
        text = " ".join(variables.values())
        relays = {
            k: stack.enter_context(Relay(port, **how)) for k, how in kinds.items() if f"{{{k}}}" in text
        }
        places = {name: relay.place for name, relay in relays.items()}
        places |= {
            "dead": f"127.0.0.1:{dead.getsockname()[1]}",
            "ca": authority.file,
            "cas": authority.folder,
        }
        for name, value in variables.items():
            monkeypatch.setenv(name, value.format(**places, port=port))
        monkeypatch.setenv("AWS_ENDPOINT_URL", base := f"{scheme}://{host}:{port}")
        return SimpleNamespace(route=lambda client: route(client, base, relays), server=server)

    def route(client, base, relays):
        """The proxies that one request of this client goes through."""
        before = {name: relay.served for name, relay in relays.items()}
        if client == "curl":
            command = [need_program("curl"), "-q", "-fsSL", f"{base}/bucket"]
            assert subprocess.run(command, capture_output=True, check=True).stdout == LISTING
        elif client == "s3":
            assert sdcore.inspect("s3://bucket").caches == []
        else:
            assert download(sdcore.DownloadInfo(f"{base}/bucket"), tmp_path).path.read_bytes() == LISTING
        return [name for name, relay in relays.items() if relay.served > before[name]]

    with ExitStack() as stack, Server({"/bucket": LISTING}) as server, socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))
        yield arrange


def failure(way, client):
    with pytest.raises(sdcore.SdError) as caught:
        way.route(client)
    assert not any(part in "".join(traceback.format_exception(caught.value)) for part in ("HID", "DEN"))
    return str(caught.value)


def exempting(entries, name="NO_PROXY"):
    return {"http_proxy": "{web}", name: entries}


@pytest.mark.parametrize(
    ("variables", "host", "expected"),
    [
        ({"http_proxy": "http://{web}/"}, "127.0.0.1", ["web"]),
        ({"http_proxy": "{web}", "HTTP_PROXY": "{dead}", "ALL_PROXY": "{dead}"}, "localhost", ["web"]),
        ({"http_proxy": "", "ALL_PROXY": "HTTP://{web}"}, "localhost", ["web"]),
        ({"http_proxy": f"{ESCAPED}@{{locked}}"}, "localhost", ["locked"]),
        ({"HTTPS_PROXY": "socks4://{dead}", "NO_PROXY": "fd00::/8,[::1],a:b:c"}, "localhost", []),
        ({"ALL_PROXY": "socks4://{dead}", "NO_PROXY": "127.0.0.1"}, "127.0.0.1", []),
        ({"http_proxy": "http://[", "NO_PROXY": "*"}, "127.0.0.1", []),
        ({"CURL_CA_BUNDLE": "/absent", "SSL_CERT_DIR": "{cas}"}, "127.0.0.1", []),
        (exempting("*"), "127.0.0.1", []),
        (exempting("::1/128, fe80::/10 , 127.0.0.0/8"), "127.0.0.1", []),
        (exempting("::/0,10.0.0.0/8,0.0.1,localhost"), "127.0.0.1", ["web"]),
        (exempting("a.test .LOCALHOST."), "localhost", []),
        (exempting("host,127.0.0.1"), "localhost", ["web"]),
        (exempting("localhost") | {"no_proxy": "a.test"}, "localhost", ["web"]),
    ],
)
def test_a_request_goes_the_way_that_curls_does(site, variables, host, expected):
    way = site(variables, host=host)
    assert [way.route(client) for client in ("curl", "download", "s3")] == [expected] * 3


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({"SSL_CERT_FILE": "{ca}"}, []),
        ({"SSL_CERT_DIR": "{cas}"}, []),
        ({"SSL_CERT_DIR": "/absent:{cas}"}, []),
        ({"CURL_CA_BUNDLE": "{ca}", "SSL_CERT_FILE": "/absent", "REQUESTS_CA_BUNDLE": "/absent"}, []),
        ({"CURL_CA_BUNDLE": "{ca}", "HTTPS_PROXY": "{web}", "http_proxy": "{dead}"}, ["web"]),
        ({"SSL_CERT_FILE": "{ca}", "https_proxy": f"http://{ESCAPED}@{{locked}}"}, ["locked"]),
    ],
)
def test_a_server_is_trusted_where_curl_trusts_it(site, variables, expected):
    way = site(variables, "https", "localhost")
    assert [way.route(client) for client in ("curl", "download", "s3")] == [expected] * 3


@CLIENTS
@pytest.mark.parametrize("scheme", ["http", "https"])
def test_a_proxy_may_speak_tls_itself(site, client, scheme):
    assert site({"SSL_CERT_FILE": "{ca}", "ALL_PROXY": "https://{secure}"}, scheme).route(client) == [
        "secure"
    ]


@CLIENTS
@pytest.mark.parametrize("source", ["REQUESTS_CA_BUNDLE", "AWS_CA_BUNDLE", "the system"])
def test_other_programs_bundles_and_the_systems_are_trusted(site, client, source, authority, monkeypatch):
    if source == "the system":
        monkeypatch.setattr("sdcore.network.certificates._SYSTEM_FILES", [authority.file])
    assert site({} if source == "the system" else {source: "{ca}"}, "https").route(client) == []


@pytest.mark.parametrize(
    ("proxy", "scheme"),
    [
        ("socks5://{socks}", "http"),
        ("socks5h://{socks}", "https"),
        (f"socks5h://{ESCAPED}@{{lockedsocks}}", "http"),
    ],
)
def test_socks_carries_downloads_and_is_named_for_s3(site, proxy, scheme):
    way = site({"ALL_PROXY": proxy, "SSL_CERT_FILE": "{ca}"}, scheme)
    assert way.route("download") == way.route("curl") != []
    assert "ALL_PROXY names a kind of proxy that the S3 client cannot use" in failure(way, "s3")


@CLIENTS
@pytest.mark.parametrize("scheme", ["http", "https"])
@pytest.mark.parametrize(
    "proxy",
    [
        "socks4://me:HIDDEN@{dead}",
        "http://me:HIDDEN@{dead}",
        "http://me:HIDDEN@{locked}",
        "socks5://me:HIDDEN@{lockedsocks}",
        "http://me:HID/DEN@{dead}",
        "http://127.0.0.1:0/HIDDEN@{dead}",
        "me:HID://DEN@{dead}",
        "http://me:HIDDEN@[",
    ],
)
def test_a_proxy_that_fails_is_named_without_its_password(site, client, scheme, proxy):
    assert "all_proxy" in failure(site({"all_proxy": proxy, "SSL_CERT_FILE": "{ca}"}, scheme), client)


@pytest.mark.parametrize("answer", [b"", b"nonsense"], ids=["silent", "garbled"])
def test_a_socks_proxy_that_does_not_greet_is_named(site, answer, monkeypatch):
    monkeypatch.setattr("sdcore.sources.fetch.http._TIMEOUT", httpx.Timeout(0.1))
    monkeypatch.setattr("support.proxies._greet_socks", lambda client, login: client.sendall(answer) or b"")
    assert "ALL_PROXY" in failure(site({"ALL_PROXY": "socks5://{socks}"}), "download")


@CLIENTS
@pytest.mark.parametrize(
    ("variables", "advice"),
    [
        ({}, "set SSL_CERT_FILE"),
        ({"SSL_CERT_FILE": "/absent"}, "SSL_CERT_FILE is /absent"),
        ({"SSL_CERT_DIR": "/absent"}, "SSL_CERT_DIR is /absent"),
        ({"CURL_CA_BUNDLE": __file__}, "CURL_CA_BUNDLE is .* not a readable file of PEM"),
        ({"AWS_CA_BUNDLE": "{cas}/../server.key"}, "AWS_CA_BUNDLE is"),
    ],
)
def test_an_untrusted_server_is_refused_with_the_variable_to_change(site, client, variables, advice):
    way = site(variables, "https")
    with pytest.raises(subprocess.CalledProcessError):
        way.route("curl")
    with pytest.raises(sdcore.SdError, match=f"(?s)certificate is (not )?trusted.*{advice}"):
        way.route(client)
    assert not way.server.requests


def test_a_containers_keys_are_not_fetched_through_the_proxy(site, tmp_path):
    (tmp_path / "token").write_text("dummy")
    keys = b'{"AccessKeyId":"ROLE","SecretAccessKey":"b","Token":"c","Expiration":"2999-01-01T00:00:00Z"}'
    with Server({"/keys": keys}) as agent:
        role = {
            "AWS_CONTAINER_CREDENTIALS_FULL_URI": agent.url("/keys"),
            "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE": str(tmp_path / "token"),
            "AWS_METADATA_ENDPOINT": agent.url(),
        }
        way = site(role | {"HTTPS_PROXY": "{web}", "SSL_CERT_FILE": "{ca}"}, "https", "localhost")
        del os.environ["AWS_ACCESS_KEY_ID"], os.environ["AWS_SECRET_ACCESS_KEY"]
        assert way.route("s3") == ["web"]
    assert "Credential=ROLE/" in way.server.requests[0].headers["authorization"]


def test_each_hop_of_a_redirect_takes_its_own_way(site):
    way = site(exempting("127.0.0.1"))
    way.server.script("/bucket", redirect(f"http://localhost:{way.server.server_port}/bucket"))
    assert way.route("download") == ["web"]


@pytest.mark.parametrize(
    ("entry", "host", "exempt"),
    [
        ("fd00::/8", "fd12::1", True),
        ("fd00::/8", "fe80::1", False),
        ("[::1]", "::1", True),
        ("a.test", "b.a.test.", True),
        ("a.test", "ba.test", False),
        ("a.test:443", "a.test", True),
        ("a.test:80", "a.test", False),
        ("https://a.test", "a.test", True),
        ("http://a.test", "a.test", False),
    ],
)
def test_exemptions_of_hosts_that_a_test_cannot_reach(entry, host, exempt, monkeypatch):
    monkeypatch.setenv("no_proxy", entry)
    assert is_exempt("https", host, None) == exempt
