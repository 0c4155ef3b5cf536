"""Where each store's client finds its server and its keys. AWS profiles go through the real botocore."""

import hashlib
import json
import os
import re
import sys
import time
import traceback
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path
from urllib.parse import parse_qs

import pytest

import sdcore
from sdcore.store.root import Root
from support.mock_store import MockStore
from support.shipping import data_files, live_folder, prepare_noise

START_URL = "https://sso.invalid/start"
STATIC = "aws_access_key_id = {0}\naws_secret_access_key = HIDDEN\n"
SSO_ROLE = "sso_account_id = 123456789012\nsso_role_name = reader\n"
SSO_PLACE = f"sso_start_url = {START_URL}\nsso_region = us-east-1\n"
ROLE = "role_arn = arn:aws:iam::123456789012:role/reader\n"


@pytest.fixture
def store(monkeypatch):
    """Every address that a client could ask, for objects or for keys, leads here."""
    for name in list(os.environ):
        if name.startswith(("AWS_", "GOOGLE_", "GCE_", "AZURE_", "IDENTITY_")) or name.lower().endswith(
            "_proxy"
        ):
            monkeypatch.delenv(name)
    with MockStore() as store:
        for name in [
            *(f"AWS_ENDPOINT_URL_{service}" for service in ("S3", "STS", "SSO", "SSO_OIDC")),
            *("AWS_EC2_METADATA_SERVICE_ENDPOINT", "AWS_METADATA_ENDPOINT", "GOOGLE_BASE_URL"),
            *("AZURE_STORAGE_ENDPOINT", "AZURE_MSI_ENDPOINT", "AZURE_AUTHORITY_HOST"),
        ]:
            monkeypatch.setenv(name, store.url)
        setting(monkeypatch, GCE_METADATA_ROOT=store.place, GCE_METADATA_IP=store.place)
        setting(monkeypatch, AWS_EC2_METADATA_DISABLED="true", AZURE_STORAGE_ACCOUNT="account")
        yield store


def setting(monkeypatch, **variables):
    for name, value in variables.items():
        monkeypatch.setenv(name, str(value))


def write(name, text):
    (file := Path.home() / ".aws" / name).parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)
    return file


def in_seconds(seconds):
    return datetime.now(UTC) + timedelta(seconds=seconds)


def signer(store, root=None):
    """The access key and the region of a request made now."""
    root = root or Root.at("s3://caches")
    root.files.folders(root.caches)
    return re.search(r"Credential=(\w+)/\d+/([\w-]+)/", store.seen[-1]["Authorization"]).groups()


def failure(action):
    with pytest.raises(sdcore.SdError) as caught:
        action()
    assert "HIDDEN" not in "".join(traceback.format_exception(caught.value))
    return str(caught.value)


def issuing(store, seconds=3600):
    """Single sign-on and STS, which number the keys that they give out."""
    numbers = count(1)

    def sign_on(body):
        keys = {"accessKeyId": f"SSO{next(numbers)}", "secretAccessKey": "HIDDEN", "sessionToken": "HIDDEN"}
        ends = int(in_seconds(seconds).timestamp() * 1000)
        return 200, json.dumps({"roleCredentials": keys | {"expiration": ends}})

    def assume(body):
        (action,) = parse_qs(body)["Action"]
        return 200, (
            f"<{action}Response><{action}Result><Credentials><AccessKeyId>{action}{next(numbers)}</AccessKeyId>"
            "<SecretAccessKey>HIDDEN</SecretAccessKey><SessionToken>HIDDEN</SessionToken><Expiration>"
            f"{in_seconds(seconds).isoformat()}</Expiration></Credentials></{action}Result></{action}Response>"
        )

    store.services |= {"/federation/credentials": sign_on, "/": assume}


def log_in(name, seconds=3600, **more):
    """As `aws sso login` does."""
    token = {"accessToken": "HIDDEN", "expiresAt": f"{in_seconds(seconds):%Y-%m-%dT%H:%M:%SZ}", **more}
    return write(f"sso/cache/{hashlib.sha1(name.encode()).hexdigest()}.json", json.dumps(token))


@pytest.fixture
def botocore(monkeypatch):
    """It finds the folder of logins once, when it is imported."""
    pytest.importorskip("botocore")
    for owner in ("tokens.SSOTokenProvider", "credentials.SSOProvider"):
        monkeypatch.setattr(f"botocore.{owner}._SSO_TOKEN_CACHE_DIR", str(Path.home() / ".aws/sso/cache"))


def test_variables_come_before_a_profile_and_that_before_a_container(store, monkeypatch):
    monkeypatch.setitem(sys.modules, "botocore.session", None)
    write("config", f"[default]\n{STATIC.format('CONFIG')}[profile 'my lab']\nregion = eu-west-3\n")
    assert signer(store) == ("CONFIG", "us-east-1")
    write("credentials", f"[default]\n{STATIC.format('FILE')}[my lab]\n{STATIC.format('LAB')}")
    assert signer(store) == ("FILE", "us-east-1")
    setting(monkeypatch, AWS_PROFILE="my lab", AWS_CONTAINER_CREDENTIALS_FULL_URI=f"{store.url}/keys")
    assert signer(store) == ("LAB", "eu-west-3")
    setting(monkeypatch, AWS_ACCESS_KEY_ID="VARIABLE", AWS_SECRET_ACCESS_KEY="HIDDEN")
    assert signer(store) == ("VARIABLE", "eu-west-3")
    setting(monkeypatch, AWS_REGION="sa-east-1")
    assert signer(store) == ("VARIABLE", "sa-east-1")


@pytest.mark.parametrize(
    "text", ["endpoint_url = {}", "services = own\n[services own]\ns3 =\n  endpoint_url = {}"]
)
def test_a_profile_names_the_server(store, monkeypatch, tmp_path, text):
    monkeypatch.delenv("AWS_ENDPOINT_URL_S3")
    (file := tmp_path / "config").write_text(f"[default]\n{STATIC.format('KEY')}{text.format(store.url)}")
    # A request that was meant for Amazon would end at this proxy.
    setting(monkeypatch, AWS_CONFIG_FILE=file, HTTPS_PROXY=store.url, AWS_MAX_ATTEMPTS=1)
    assert signer(store)[0] == "KEY"


@pytest.mark.parametrize(
    ("text", "key"),
    [
        (SSO_PLACE + SSO_ROLE, "SSO1"),
        (f"sso_session = lab\n{SSO_ROLE}[sso-session lab]\n{SSO_PLACE}", "SSO1"),
        (f"{ROLE}source_profile = base\n[profile base]\n{SSO_PLACE}{SSO_ROLE}", "AssumeRole2"),
        (f"{ROLE}web_identity_token_file = {__file__}", "AssumeRoleWithWebIdentity1"),
        (
            """credential_process = echo '{"Version": 1, "AccessKeyId": "RUN", "SecretAccessKey": "b"}'""",
            "RUN",
        ),
    ],
    ids=["sso", "sso session", "role", "web identity", "process"],
)
def test_a_profile_has_its_keys_issued(store, botocore, text, key):
    issuing(store), log_in(START_URL), log_in("lab")
    write("config", f"[default]\nregion = eu-west-3\n{text}")
    assert signer(store) == (key, "eu-west-3")


def test_a_container_gives_keys_with_no_token_file(store, botocore, monkeypatch):
    keys = {"AccessKeyId": "BOX", "SecretAccessKey": "b", "Token": "c", "Expiration": "2999-01-01T00:00:00Z"}
    store.services["/keys"] = lambda body: (200, json.dumps(keys))
    setting(monkeypatch, AWS_CONTAINER_CREDENTIALS_FULL_URI=f"{store.url}/keys")
    assert signer(store)[0] == "BOX"


def test_keys_and_a_login_are_renewed_until_the_login_ends(store, botocore):
    client = {"clientId": "a", "clientSecret": "b", "registrationExpiresAt": "2999-01-01T00:00:00Z"}
    login = log_in("lab", -1, refreshToken="c", **client)
    store.services["/token"] = lambda body: (200, json.dumps({"accessToken": "renewed", "expiresIn": 3600}))
    write("config", f"[default]\nsso_session = lab\n{SSO_ROLE}[sso-session lab]\n{SSO_PLACE}")
    issuing(store)
    root = Root.at("s3://caches")
    assert signer(store, root) == signer(store, root) and "renewed" in login.read_text()
    issuing(store, seconds=60)
    root = Root.at("s3://caches")
    assert signer(store, root) != signer(store, root)
    store.services["/federation/credentials"] = lambda body: (401, '{"__type": "UnauthorizedException"}')
    text = failure(lambda: signer(store, root))
    assert "cannot list s3://caches" in text and "aws sso login" in text


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (SSO_PLACE + SSO_ROLE, "aws sso login"),
        ("credential_process = sh -c 'echo HIDDEN >&2; exit 1'", "CredentialRetrievalError"),
        ("credential_process = echo HIDDEN", "profile default"),
        (f"{ROLE}source_profile = default\n{STATIC.format('KEY')}", "(AccessDenied)"),
        (f"{ROLE}mfa_serial = phone", "MFA"),
        ("HIDDEN", "cannot be parsed"),
        ("region = eu-west-3", "not both set"),
    ],
)
def test_a_profile_that_gives_no_keys_is_explained(store, botocore, text, cause):
    refusal = (
        "<ErrorResponse><Error><Code>AccessDenied</Code><Message>HIDDEN</Message></Error></ErrorResponse>"
    )
    store.services["/"] = lambda body: (403, refusal)
    write("config", f"[default]\n{text}")
    assert cause in failure(lambda: Root.at("s3://caches")) and not store.seen


@pytest.mark.parametrize(
    ("scheme", "variables", "authorization"),
    [
        ("gs", {"GOOGLE_BEARER_TOKEN": "dummy"}, "Bearer dummy"),
        ("az", {"AZURE_STORAGE_KEY": "ZHVtbXk="}, "SharedKey account:"),
    ],
)
def test_other_stores_do_what_s3_does(store, root, tmp_path, monkeypatch, scheme, variables, authorization):
    url, node = f"{scheme}://caches/é a", tmp_path / "node"
    assert "credentials" in failure(lambda: sdcore.inspect(url)) and not store.seen
    setting(monkeypatch, **variables)
    for rows in (2, 3):
        sdcore.push(address := prepare_noise(root, rows, 100, shard_size=100, force=True), url)
    assert [item.kind for item in sdcore.purge(stale=True, older_than="0s", cache_dir=url).items] == [
        "superseded build"
    ]
    assert [cache.status for cache in sdcore.verify(url).caches] == ["ok"]
    sdcore.pull(url, address, cache_dir=node)
    assert data_files(live_folder(node, address)) == data_files(live_folder(root, address))
    sdcore.purge(address, cache_dir=Path(url))
    assert store.objects == {}
    assert all(headers["Authorization"].startswith(authorization) for headers in store.seen)
    assert "the bucket absent does not exist" in failure(lambda: sdcore.inspect(f"{scheme}://absent"))


def test_a_machines_own_identity_is_used_when_it_is_asked_for(store, monkeypatch):
    token = {"access_token": "own", "expires_in": 3600, "expires_on": str(int(time.time()) + 3600)}
    for path in ("/", "/computeMetadata/v1/instance/service-accounts/default/token"):
        store.services[path] = lambda body: (200, json.dumps(token))
    setting(monkeypatch, GCE_METADATA_HOST=store.place, AZURE_CREDENTIAL_TYPE="managed_identity")
    for scheme in ("gs", "az"):
        assert sdcore.inspect(f"{scheme}://caches").caches == []
    assert {headers["Authorization"] for headers in store.seen} == {"Bearer own"}


def test_a_public_bucket_needs_no_keys(store, monkeypatch):
    setting(monkeypatch, **{f"{cloud}_SKIP_SIGNATURE": "true" for cloud in ("AWS", "GOOGLE", "AZURE")})
    for scheme in ("s3", "gs", "az"):
        assert sdcore.inspect(f"{scheme}://caches").caches == []
    assert {headers["Authorization"] for headers in store.seen} == {None}
    for scheme in ("s3", "gs", "az"):
        (bucket := Root.at(f"{scheme}://caches")).files.touch(bucket.path / scheme)
    assert len(store.objects) == 3
