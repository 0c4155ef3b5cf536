"""Recognises the caches that the stable-datasets library keeps in a root. Nothing here changes them."""

import json
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

METADATA = "_metadata.json"
UNKNOWN_LAYOUT = "unknown"
_FOLDER = re.compile(r"(?P<name>[^_]+)_(?P<config>.+)_(?P<split>[^_]+)_[0-9a-f]{16}")
_LAYOUT_OF_FORMAT = {"arrow": "arrow-shards", "lance": "lance-rows"}


@dataclass(frozen=True)
class ForeignCache:
    """One split. Where its metadata is broken, `layout` is "unknown" and `num_rows` is 0."""

    name: str
    config: str | None
    split: str
    layout: str
    num_rows: int
    path: Path


def is_foreign_cache(path: Path) -> bool:
    # Unlike Path's, this test is false for a folder that another user has closed to us.
    return os.path.isfile(path / METADATA)  # noqa: PTH113


def foreign_caches(processed: Path) -> list[ForeignCache]:
    """In the order of their folders' names. A killed build leaves a hidden folder, which is no cache."""
    folders = sorted(processed.glob("[!.]*"))
    return [foreign_cache(folder) for folder in folders if is_foreign_cache(folder)]


def foreign_cache(path: Path) -> ForeignCache:
    """Only the folder's name tells the dataset and the split; a renamed folder is taken for `train`."""
    try:
        metadata = read_metadata(path)
    except (OSError, ValueError):
        metadata = {}
    layout = metadata.get("layout") or _LAYOUT_OF_FORMAT.get(str(metadata.get("format")), UNKNOWN_LAYOUT)
    rows = metadata.get("num_rows")
    named = _FOLDER.fullmatch(path.name)
    name, config, split = named.groups() if named else (path.name, "default", "train")
    config = None if config == "default" else config
    return ForeignCache(name, config, split, str(layout), rows if isinstance(rows, int) else 0, path)


def read_metadata(path: Path) -> dict[str, Any]:
    metadata = json.loads((path / METADATA).read_bytes())
    if not isinstance(metadata, dict):
        raise ValueError("it is not a JSON object")
    return metadata
