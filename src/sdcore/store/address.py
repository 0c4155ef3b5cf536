"""The one string that names a cache: `name[:config][@variant]`."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import PurePath

from sdcore.errors import UsageError

MAX_NAME_LENGTH = 60
_VALIDATION = ("validation", "valid", "val")
_WORD = re.compile(r"[^\W_][\w-]*")
_DOTTED_WORD = re.compile(r"[^\W_][\w.-]*")


def name_key(name: str) -> str:
    """The form in which names are compared, and in which they name folders."""
    return unicodedata.normalize("NFC", name).casefold().replace("-", "").replace("_", "")


def check_name(name: str, role: str) -> str:
    """Return `name` if it is safe as a folder's name and within an address."""
    name = unicodedata.normalize("NFC", name)
    # A dot in the first part of an address would make it look like a file.
    pattern, marks = (_WORD, "- and _") if role == "name" else (_DOTTED_WORD, "-, _ and .")
    if len(name) > MAX_NAME_LENGTH or not pattern.fullmatch(name) or len(name_key(name).encode()) > 255:
        raise UsageError(
            f"{name[:200]!r} is not a valid {role}",
            f"use at most {MAX_NAME_LENGTH} letters, digits, {marks}, starting with a letter or digit",
        )
    return name


def name_from_path(path: PurePath) -> str:
    """A valid name for the data at `path`: `My Photos.tar.gz` gives `my-photos`."""
    stem = unicodedata.normalize("NFC", path.name).lstrip(".").partition(".")[0]
    return re.sub(r"[^\w]+", "-", stem).lower().strip("-_")[:MAX_NAME_LENGTH] or "dataset"


def find_split(wanted: str, present: Iterable[str]) -> str | None:
    """The split that a name means. `val` and `valid` also mean `validation`, and the other way round."""
    by_key = {name_key(split): split for split in present}
    key = name_key(wanted)
    spellings = [key, *_VALIDATION] if key in _VALIDATION else [key]
    return next((by_key[spelling] for spelling in spellings if spelling in by_key), None)


def split_rank(split: str) -> tuple[bool, bool]:
    """Sorts train first and test last."""
    return split != "train", split == "test"


def is_path(argument: str) -> bool:
    """Whether an argument means a file or folder. A folder named `cifar10` never hides that recipe."""
    return "/" in argument or "." in re.split("[:@]", argument)[0]


@dataclass(frozen=True)
class Address:
    name: str
    config: str | None = None
    variant: str | None = None

    def __post_init__(self) -> None:
        for role in ("name", "config", "variant"):
            if (value := getattr(self, role)) is not None:
                object.__setattr__(self, role, check_name(value, role))

    @classmethod
    def parse(cls, text: str) -> "Address":
        dataset, at, variant = text.partition("@")
        name, colon, config = dataset.partition(":")
        return cls(name, config if colon else None, variant if at else None)

    def with_variant(self, variant: str | None) -> "Address":
        return Address(self.name, self.config, variant)

    def __str__(self) -> str:
        return (
            self.name
            + (f":{self.config}" if self.config else "")
            + (f"@{self.variant}" if self.variant else "")
        )
