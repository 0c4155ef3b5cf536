"""What the standard AWS variables say, as far as obstore does not read it from them itself."""

import os
from datetime import timedelta
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from sdcore.errors import SdError, UsageError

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


def client_settings() -> dict[str, Any]:
    """Keyword arguments of `S3Store`."""
    endpoint = _endpoint()
    config = {setting: value for setting, name in _KEYS.items() if (value := _variable(name))}
    if not {"access_key_id", "secret_access_key"} <= config.keys():
        _check_keys_are_not_needed(endpoint)
    attempts = _variable("AWS_MAX_ATTEMPTS") or str(_ATTEMPTS)
    if not attempts.isdecimal() or not 1 <= int(attempts) <= 1000:
        raise UsageError("AWS_MAX_ATTEMPTS is not a number from 1 to 1000", "correct it, or unset it")
    region = _variable("AWS_REGION") or _variable("AWS_DEFAULT_REGION")
    config |= {"endpoint": endpoint, "region": region}
    return {
        "config": {setting: value for setting, value in config.items() if value},
        # A large file may take any time, as long as bytes keep coming.
        "client_options": {
            "allow_http": endpoint.startswith("http://"),
            "timeout": timedelta(days=1),
            "read_timeout": timedelta(minutes=2),
        },
        "retry_config": {"max_retries": int(attempts) - 1},
    }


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


def _check_keys_are_not_needed(endpoint: str) -> None:
    """With no keys, obstore asks the EC2 metadata address for a role. Allow that only where it is meant."""
    if _variable("AWS_SKIP_SIGNATURE").lower() in ("true", "1") or any(map(_variable, _ROLES)):
        return
    disabled = _variable("AWS_EC2_METADATA_DISABLED").lower()
    has_profiles = Path("~/.aws/credentials").expanduser().exists()
    meant_otherwise = endpoint or has_profiles or any(map(_variable, ["AWS_PROFILE", *_KEYS.values()]))
    if disabled == "true" or (meant_otherwise and disabled != "false"):
        raise SdError(
            "there are no S3 credentials: AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY are not both set",
            'set them; for a profile, run: eval "$(aws configure export-credentials --format env)"\n'
            "for a public bucket, set AWS_SKIP_SIGNATURE=true",
        )
