"""What the standard AWS variables say, as far as obstore does not read it from them itself."""

import os
import re
from datetime import timedelta
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from sdcore.errors import SdError, UsageError
from sdcore.network.certificates import trusted_pem
from sdcore.network.proxies import WEB_PORTS, Proxy, exemptions, is_exempt, proxy_for

_KEYS = {
    "access_key_id": "AWS_ACCESS_KEY_ID",
    "secret_access_key": "AWS_SECRET_ACCESS_KEY",
    "session_token": "AWS_SESSION_TOKEN",
}
_ROLES = (
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
    "AWS_CONTAINER_CREDENTIALS_FULL_URI",
)
_ATTEMPTS = 8
_SILENCE = timedelta(minutes=2)
_SLOWEST_BYTES_PER_SECOND = 4096
# A retry is not signed anew, and S3 takes a signature for 15 minutes.
_RETRY_UPLOADS_FOR = timedelta(minutes=14)
# Where an instance or a container gets its role. No proxy can answer for these.
_ROLE_NETWORKS = ("169.254.0.0/16", "fd00:ec2::/32")
_EVERY_HOST = ("*", "0.0.0.0/0", "::/0")


class Settings:
    def __init__(self) -> None:
        endpoint = _endpoint()
        config = {setting: value for setting, name in _KEYS.items() if (value := _variable(name))}
        self._profile = None if config or _needs_no_keys() else _profile_provider()
        if not self._profile and not {"access_key_id", "secret_access_key"} <= config.keys():
            _check_keys_are_not_needed(endpoint)
        attempts = _variable("AWS_MAX_ATTEMPTS") or str(_ATTEMPTS)
        if not attempts.isdecimal() or not 1 <= int(attempts) <= 1000:
            raise UsageError("AWS_MAX_ATTEMPTS is not a number from 1 to 1000", "correct it, or unset it")
        region = _variable("AWS_REGION") or _variable("AWS_DEFAULT_REGION")
        config |= {"endpoint": endpoint, "region": region}
        self._config = {setting: value for setting, value in config.items() if value}
        self._retries = int(attempts) - 1
        self.proxy, options = _route(endpoint or f"https://s3.{region or 'us-east-1'}.amazonaws.com")
        if authorities := trusted_pem():
            options["root_certificate"] = authorities
        # A large file may take any time, as long as bytes keep coming.
        self._options = options | {"allow_http": endpoint.startswith("http://"), "timeout": timedelta(days=1)}

    def arguments(self, body_bytes: int) -> dict[str, Any]:
        """Of an `S3Store` for requests that send this many bytes.

        obstore counts the time that it spends sending as silence of the server. A long deadline costs little,
        since the system ends a connection that takes no more bytes much sooner.
        """
        sending = timedelta(seconds=body_bytes / _SLOWEST_BYTES_PER_SECOND)
        retrying = {"retry_timeout": _RETRY_UPLOADS_FOR} if body_bytes else {}
        return {
            "config": self._config,
            "credential_provider": self._profile,
            "client_options": self._options | {"read_timeout": _SILENCE + sending},
            "retry_config": {"max_retries": self._retries, **retrying},
        }


def _route(endpoint: str) -> tuple[Proxy | None, dict[str, Any]]:
    """The proxy that leads to the endpoint, and options that make obstore read the variables as curl does."""
    url = urlsplit(endpoint)
    if own := _variable("AWS_PROXY_URL"):
        return Proxy("AWS_PROXY_URL", own), {}
    if not (proxy := proxy_for(url.scheme)):
        return None, {}
    host = url.hostname or ""
    direct = is_exempt(url.scheme, host, url.port)
    # A container's own agent gives out keys on loopback, and its token must not reach a proxy.
    agent = re.findall(
        r"^http://\[?(localhost|127[\d.]+|::1)", _variable("AWS_CONTAINER_CREDENTIALS_FULL_URI")
    )
    exempt = [*exemptions(), *_ROLE_NETWORKS, *agent, *[host] * direct]
    try:
        # Also for a direct endpoint, since the server that issues a role's keys may be behind the proxy.
        proxy_url = proxy.url(WEB_PORTS, "the S3 client")
    except UsageError:
        if not direct:
            raise
        # Only a proxy of its own keeps the client from the variables. No request goes to this one.
        proxy_url, exempt = "http://127.0.0.1:0", ["*"]
    excludes = ",".join(_EVERY_HOST if "*" in exempt else exempt)
    return None if direct else proxy, {"proxy_url": proxy_url, "proxy_excludes": excludes}


def _variable(name: str) -> str:
    """Without the carriage return that a file of variables saved on Windows leaves on each."""
    value = os.environ.get(name, "").strip()
    if not (value.isascii() and value.isprintable()):
        raise UsageError(f"{name} holds a character that is not printable ASCII", "set it again")
    return value


def _endpoint() -> str:
    for name in ("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT"):
        if endpoint := _variable(name):
            try:
                url = urlsplit(endpoint)
                valid = url.scheme in ("http", "https") and url.hostname and url.port != 0
            except ValueError:
                valid = False
            if not valid or any(mark in endpoint for mark in "@? "):
                raise UsageError(
                    f"{name} is not a plain http or https URL", "write it like https://s3.example.org:9000"
                )
            return endpoint.rstrip("/")
    return ""


def _needs_no_keys() -> bool:
    return _variable("AWS_SKIP_SIGNATURE").lower() in ("true", "1") or any(map(_variable, _ROLES))


def _has_profiles() -> bool:
    file = Path(os.environ.get("AWS_SHARED_CREDENTIALS_FILE") or "~/.aws/credentials").expanduser()
    return bool(_variable("AWS_PROFILE")) or file.exists()


def _profile_provider() -> Any:
    """What renews the keys of an AWS profile, single sign-on included. None without a profile or boto3."""
    if not _has_profiles() or not find_spec("boto3") or _variable("AWS_EC2_METADATA_DISABLED") == "false":
        return None
    import boto3
    import botocore.session
    from botocore.exceptions import BotoCoreError, ClientError
    from obstore.auth.boto3 import Boto3CredentialProvider

    try:
        session = botocore.session.get_session()
        # A profile without keys must not fall back on the EC2 metadata address.
        session.get_component("credential_provider").remove("iam-role")
        provider = Boto3CredentialProvider(boto3.Session(botocore_session=session))
        provider()
    except (BotoCoreError, ClientError, ValueError) as error:
        name = _variable("AWS_PROFILE") or "default"
        # Not its text, which can quote a line of the file.
        raise SdError(
            f"there are no S3 credentials in the AWS profile {name} ({type(error).__name__})",
            "check it with `aws configure list`; for single sign-on, run `aws sso login`",
        ) from None
    return provider


def _check_keys_are_not_needed(endpoint: str) -> None:
    """With no keys, obstore asks the EC2 metadata address for a role. Allow that only where it is meant."""
    if _needs_no_keys():
        return
    disabled = _variable("AWS_EC2_METADATA_DISABLED").lower()
    meant_otherwise = endpoint or _has_profiles() or any(map(_variable, _KEYS.values()))
    if disabled == "true" or (meant_otherwise and disabled != "false"):
        raise SdError(
            "there are no S3 credentials: AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY are not both set",
            "set them, or name a profile in AWS_PROFILE, which needs the extra aws\n"
            "for a public bucket, set AWS_SKIP_SIGNATURE=true",
        )
