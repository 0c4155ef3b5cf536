"""The profile in ~/.aws that the AWS tools would use.

It is read without botocore, which is optional: a server that the profile names must never be passed over.
"""

import configparser
import os
import re
import shlex
from pathlib import Path

from sdcore.errors import UsageError
from sdcore.store.files.clouds.client import is_on, plain_url, variable


class Profile:
    def __init__(self) -> None:
        # None where the default one is meant, which need not exist.
        self.chosen = variable("AWS_PROFILE", "AWS_DEFAULT_PROFILE") or None
        self.name = self.chosen or "default"
        config = _sections("AWS_CONFIG_FILE", "~/.aws/config")
        self._config = {_words(title): settings for title, settings in config.items()}
        self.credentials = _sections("AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials").get(self.name, {})
        default = {} if self.name != "default" else self._config.get(("default",), {})
        self.settings = self._config.get(("profile", self.name), default) | self.credentials

    def get(self, setting: str) -> str:
        return self.settings.get(setting, "")

    def endpoint(self) -> str:
        ignored = self.get("ignore_configured_endpoint_urls").lower() == "true"
        if ignored or is_on("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS"):
            return ""
        if (services := self.get("services")) and ("services", services) not in self._config:
            raise UsageError(
                f"the AWS profile {self.name} names the services {services}, which are not defined",
                f"add a section [services {services}] to ~/.aws/config",
            )
        of_s3 = self._config.get(("services", services), {}).get("s3", "")
        found = re.search(r"(?m)^endpoint_url *= *(.+)", of_s3)
        url = found[1] if found else self.get("endpoint_url")
        return url and plain_url(url, f"the endpoint_url of the AWS profile {self.name}")

    def authorities(self) -> str:
        if variable("AWS_CA_BUNDLE") or not (file := self.get("ca_bundle")):
            return ""
        try:
            return Path(file).expanduser().read_text(errors="replace")
        except OSError as error:
            raise UsageError(
                f"cannot read {file}: {error.strerror}", f"correct ca_bundle in the AWS profile {self.name}"
            ) from None


def _sections(name: str, default: str) -> dict[str, dict[str, str]]:
    file = os.path.expanduser(os.path.expandvars(os.environ.get(name, "").strip() or default))  # noqa: PTH111
    parser = configparser.RawConfigParser()
    try:
        parser.read(file)
    except (configparser.Error, UnicodeError) as error:
        # Not its text, which can quote a line of the file.
        raise UsageError(
            f"{file} cannot be parsed ({type(error).__name__})", "check it with `aws configure list`"
        ) from None
    return {title: dict(parser[title]) for title in parser.sections()}


def _words(title: str) -> tuple[str, ...]:
    try:
        return tuple(shlex.split(title))
    except ValueError:
        return (title,)
