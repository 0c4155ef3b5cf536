"""What a recipe declares: its version, its sources and its columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal
from urllib.parse import unquote, urlsplit

import pyarrow as pa

from sdcore.errors import RecipeError, UsageError
from sdcore.features import Feature, feature_from_json
from sdcore.features.rows import check_followed

_LANCE_COLUMNS = {
    "_rowid",
    "_rowaddr",
    "_rowoffset",
    "_row_created_at_version",
    "_row_last_updated_at_version",
}


class Version(str):
    """A recipe's version, `MAJOR.MINOR.PATCH`. Raise it whenever the rows change."""

    def __new__(cls, text: str) -> "Version":
        numbers = str(text).split(".")
        if len(numbers) != 3 or not all(number.isdecimal() for number in numbers):
            raise RecipeError(f"{text!r} is not a version", 'write it as Version("1.0.0")')
        return super().__new__(cls, text)


@dataclass(frozen=True)
class DownloadInfo:
    """One raw file of a dataset.

    `checksum` is `"algorithm:hex"`, or every known one; SHA-256 is enforced where it is among them.
    A `manual` file is never fetched: its `url`, if any, tells the user where to go. `alternatives` are other
    packagings of the same data, accepted from `--source`. A build goes ahead without an `optional` file.
    """

    url: str | None = None
    fallbacks: Sequence[str] = ()
    checksum: str | Sequence[str] | None = None
    filename: str | None = None
    size: int | None = None
    manual: bool = False
    optional: bool = False
    alternatives: Sequence["DownloadInfo"] = ()

    @property
    def name(self) -> str:
        return self.filename or unquote(urlsplit(self.url or "").path).rpartition("/")[2] or "download"

    @property
    def urls(self) -> list[str]:
        return [url for url in (self.url, *self.fallbacks) if url]

    @property
    def pin(self) -> str | None:
        """The one checksum that is enforced."""
        known = [self.checksum] if isinstance(self.checksum, str) else list(self.checksum or ())
        labelled = [(text if ":" in text else f"sha256:{text}").lower() for text in known]
        return min(labelled, key=lambda text: not text.startswith("sha256:"), default=None)


@dataclass(frozen=True)
class DatasetSource:
    """Where a dataset comes from. `access_note` tells a user how to get manual files."""

    homepage: str = ""
    citation: str = ""
    assets: Mapping[str, DownloadInfo] = field(default_factory=dict)
    license: str | None = None
    title: str = ""
    access_note: str = ""

    def __post_init__(self) -> None:
        # stable-datasets' builders may give an asset as a bare URL.
        assets = {key: DownloadInfo(a) if isinstance(a, str) else a for key, a in self.assets.items()}
        object.__setattr__(self, "assets", assets)

    @property
    def access(self) -> Literal["open", "manual"]:
        needed = [asset for asset in self.assets.values() if not asset.optional]
        return "manual" if any(asset.manual or not asset.url for asset in needed) else "open"


class Features(dict[str, Feature]):
    """The columns of a dataset, in order."""

    def validate(self) -> None:
        if not self:
            raise RecipeError("_info() declares no columns")
        for name, feature in self.items():
            if not isinstance(feature, Feature):
                raise RecipeError(
                    f"column {name!r} is {feature!r}, not a feature",
                    'use one such as Value("int64") or Image()',
                )
            if (
                not isinstance(name, str)
                or not name
                or {".", "`", "\0"} & set(name)
                or name in _LANCE_COLUMNS
            ):
                raise RecipeError(
                    f"{name!r} cannot name a column",
                    "use a name without dots or backticks that is not one of Lance's own, such as _rowid",
                )
        check_followed(self)

    def frames_column(self) -> str:
        names = [name for name, feature in self.items() if feature.video_storage == "frames"]
        if len(names) != 1:
            raise UsageError(
                f"a frames variant needs exactly one video column, and this dataset has {len(names)}",
                "store its videos as bytes or paths, and decode them while reading",
            )
        return names[0]

    def arrow_schema(self) -> pa.Schema:
        return pa.schema(
            pa.field(name, feature.arrow_type(), nullable=feature.holds_nulls)
            for name, feature in self.items()
        )

    def to_json(self) -> list[dict[str, Any]]:
        return [{"name": name, **feature.to_json()} for name, feature in self.items()]

    @classmethod
    def from_json(cls, columns: list[dict[str, Any]]) -> "Features":
        return cls(
            (column["name"], feature_from_json({k: v for k, v in column.items() if k != "name"}))
            for column in columns
        )


@dataclass
class DatasetInfo:
    features: Features
    description: str = ""
    supervised_keys: tuple[str, str] | None = None
    homepage: str = ""
    citation: str = ""
    license: str | None = None
    config_name: str | None = None

    def __post_init__(self) -> None:
        self.features = Features(self.features)
