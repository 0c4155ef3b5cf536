"""S3, with the settings and credentials that the AWS tools would use, in their order."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from typing import Any

from obstore.store import S3Store

from sdcore.errors import SdError, UsageError
from sdcore.extras import require
from sdcore.store.files.clouds.aws_profile import Profile
from sdcore.store.files.clouds.client import ATTEMPTS, Client, endpoint_in, is_on, variable

_KEYS = {
    "access_key_id": "AWS_ACCESS_KEY_ID",
    "secret_access_key": "AWS_SECRET_ACCESS_KEY",
    "token": "AWS_SESSION_TOKEN",
}
# With one of these in a profile, its keys are issued by a service or a program.
_ISSUERS = {"sso_session", "sso_start_url", "credential_process", "login_session"}
# botocore renews keys ten minutes before they end, if it is asked for them. obstore asks this often.
_ASK_EVERY = timedelta(minutes=1)
# obstore asks again once less than this is left of the time that it was given.
_OBSTORE_MARGIN = timedelta(minutes=5)


class Aws(Client):
    store = S3Store
    name, prefix, endpoint_variable = "S3", "AWS_", "AWS_ENDPOINT_URL"
    key_variables = "AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_SESSION_TOKEN"

    def __init__(self) -> None:
        self._profile = profile = Profile()
        endpoint = (
            endpoint_in("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT") or profile.endpoint()
        )
        self._region = variable("AWS_REGION", "AWS_DEFAULT_REGION") or profile.get("region") or "us-east-1"
        attempts = variable("AWS_MAX_ATTEMPTS") or profile.get("max_attempts") or str(ATTEMPTS)
        if not attempts.isdecimal() or not 1 <= int(attempts) <= 1000:
            raise UsageError(
                "AWS_MAX_ATTEMPTS, or the profile's max_attempts, is not a number from 1 to 1000",
                "correct it, or unset it",
            )
        config = {
            "endpoint": endpoint,
            "region": self._region,
            "metadata_endpoint": endpoint_in("AWS_EC2_METADATA_SERVICE_ENDPOINT"),
        }
        config |= {} if is_on("AWS_SKIP_SIGNATURE") else self._find_keys(endpoint)
        url = endpoint or f"https://s3.{self._region}.amazonaws.com"
        super().__init__(url, config, int(attempts), profile.authorities())

    def _find_keys(self, endpoint: str) -> dict[str, str]:
        """The keys in the variables. With neither those nor a `provider`, obstore gets a role's by itself."""
        profile, keys = self._profile, {setting: variable(name) for setting, name in _KEYS.items()}
        if keys["access_key_id"] and keys["secret_access_key"]:
            return keys
        if keys["access_key_id"]:
            raise _no_keys()
        if (
            variable("AWS_WEB_IDENTITY_TOKEN_FILE")
            and variable("AWS_ROLE_ARN")
            and not profile.get("role_arn")
        ):
            return {}
        issued = _ISSUERS & profile.settings.keys()
        if profile.get("role_arn") or issued:
            self._use_profile(self._renewing())
        elif profile.get("aws_access_key_id") and profile.get("aws_secret_access_key"):
            # The two files are not mixed: a token belongs to the keys beside it.
            settings = profile.credentials if "aws_access_key_id" in profile.credentials else profile.settings
            fixed = {setting: settings.get(name.lower()) or None for setting, name in _KEYS.items()}
            self._use_profile(lambda: fixed | {"expires_at": None})
        elif profile.chosen and not profile.settings:
            raise self._not_in_profile("it is absent or empty")
        elif variable("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"):
            pass
        elif variable("AWS_CONTAINER_CREDENTIALS_FULL_URI"):
            # Without that file obstore would pass over the container's role, and take the instance's.
            if not variable("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"):
                self.provider = self._renewing()
        else:
            # What is left is the EC2 metadata address, which is asked only where it is meant.
            disabled = variable("AWS_EC2_METADATA_DISABLED").lower()
            meant_otherwise = endpoint or profile.chosen or profile.credentials or any(keys.values())
            if disabled == "true" or (meant_otherwise and disabled != "false"):
                raise self._not_in_profile("it has no keys") if profile.chosen else _no_keys()
        return {}

    def _use_profile(self, provider: Callable[[], Any]) -> None:
        self.provider, self.key_variables = provider, f"the keys of the AWS profile {self._profile.name}"

    def _renewing(self) -> Callable[[], Any]:
        """Not obstore's own provider for boto3, which keeps keys for 30 minutes whenever they end."""
        if self._profile.get("mfa_serial") and not os.isatty(0):
            raise SdError(
                f"the AWS profile {self._profile.name} asks for an MFA code, and there is no terminal",
                'give the job its keys: eval "$(aws configure export-credentials --format env)"',
            )
        session = require("botocore.session", "aws").Session(profile=self._profile.chosen)
        with self._issuing():
            session.set_config_variable("region", self._region)
            # A profile that gives no keys must not fall back on the EC2 metadata address.
            session.get_component("credential_provider").remove("iam-role")
            if (credentials := session.get_credentials()) is None:
                raise LookupError

        def current() -> dict[str, Any]:
            with self._issuing():
                keys = credentials.get_frozen_credentials()
            ends_within = getattr(credentials, "refresh_needed", lambda seconds: False)
            good_for = timedelta() if ends_within(2 * _ASK_EVERY.seconds) else _ASK_EVERY + _OBSTORE_MARGIN
            return {
                "access_key_id": keys.access_key,
                "secret_access_key": keys.secret_key,
                "token": keys.token,
                "expires_at": datetime.now(UTC) + good_for,
            }

        current()
        return current

    @contextmanager
    def _issuing(self) -> Iterator[None]:
        try:
            yield
        # A credential_process can fail in any way. Its text, or a server's, can quote a secret.
        except Exception as error:
            code = re.search(r"An error occurred \((\w{1,60})\)", str(error))
            self.failure = self._not_in_profile(code[1] if code else type(error).__name__)
            raise self.failure from None
        self.failure = None

    def _not_in_profile(self, cause: str) -> SdError:
        return SdError(
            f"there are no S3 credentials in the AWS profile {self._profile.name} ({cause})",
            "check it with `aws configure list`; for single sign-on, run `aws sso login`",
        )


def _no_keys() -> SdError:
    return SdError(
        "there are no S3 credentials: AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY are not both set",
        "set them, or name a profile in AWS_PROFILE\nfor a public bucket, set AWS_SKIP_SIGNATURE=true",
    )
