"""An export's `sd-export.json`: what its files cannot say themselves, such as class names and exact types."""

import json
import posixpath
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import msgspec

from sdcore.errors import FormatTooNew, SdError, SourceError
from sdcore.recipes.own.exported.table import Table
from sdcore.schema import Features
from sdcore.store.address import check_name
from sdcore.store.manifest import About, Count

NAME = "sd-export.json"
VERSION = 1
CARD, CROISSANT, METADATA = "README.md", "croissant.json", "metadata.jsonl"


@dataclass(frozen=True)
class Shard:
    """A Parquet file, a tar, or the metadata of a split's folder."""

    path: str
    rows: Count
    size: Count
    sha256: str


@dataclass(frozen=True, kw_only=True)
class Description:
    version: int = VERSION
    to: Literal["parquet", "webdataset", "folder"]
    name: str
    about: About
    schema: list[dict[str, Any]]
    splits: dict[str, list[Shard]]
    # The SHA-256 of each file that people edit, by its path.
    texts: dict[str, str] = field(default_factory=dict)

    @cached_property
    def table(self) -> Table:
        label = self.about.supervised_keys[1] if self.about.supervised_keys else None
        return Table(Features.from_json(self.schema), label)

    def to_bytes(self) -> bytes:
        return msgspec.json.format(msgspec.json.encode(self), indent=1) + b"\n"

    def own_files(self, folder: Path) -> set[str]:
        """All that the export is made of, as paths from its top."""
        names = {NAME, CARD, CROISSANT}
        for shard in (shard for shards in self.splits.values() for shard in shards):
            names.add(shard.path)
            if self.to == "folder" and (folder / shard.path).is_file():
                for _, record in records(folder / shard.path):
                    paths = (record.get(key) for key in self.table.path_keys.values())
                    names.update(beside(shard.path, path) for path in paths if isinstance(path, str))
        return names


def is_inside(path: str) -> bool:
    return path.isprintable() and {"", ".."}.isdisjoint(path.split("/"))


def beside(metadata: str, path: str) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(metadata), path))


def records(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """The objects of a metadata file, each with its line number."""
    with path.open("rb") as lines:
        for number, line in enumerate(lines, 1):
            try:
                if text := line.decode("utf-8-sig").strip():
                    yield number, msgspec.convert(json.loads(text), dict)
            except (ValueError, RecursionError) as error:
                raise SourceError(
                    f"{path} line {number} is not a JSON object in UTF-8: {error}", "mend that line"
                ) from error


def read_description(folder: Path) -> Description:
    path = folder / NAME
    try:
        fields = json.loads(path.read_bytes())
        if fields["version"] > VERSION:
            raise FormatTooNew(f"{path} was written by a later release of sd", "upgrade sd")
        description = msgspec.convert(fields, Description)
        description.table.features.validate()
        for split, shards in description.splits.items():
            check_name(split, "split")
            if outside := [shard.path for shard in shards if not is_inside(shard.path)]:
                raise ValueError(f"{outside[0]!r} is outside the export")
    except FormatTooNew:
        raise
    except (OSError, ValueError, KeyError, TypeError, SdError) as error:
        cause = error.message if isinstance(error, SdError) else error
        raise SourceError(
            f"cannot use {path}: {cause}", "export again, or read the files without it by another --read-as"
        ) from error
    return description
