"""The recipe behind `sd convert PATH`, which imports one split's cache from the stable-datasets library."""

import contextlib
import hashlib
import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import pyarrow as pa

from sdcore import features
from sdcore.errors import BadInput, SourceError
from sdcore.features.video.values import EncodedFrames
from sdcore.recipes.base import BaseDatasetBuilder, Example, Examples, Skipped, Split
from sdcore.recipes.foreign.columns import (
    Extent,
    feature_of,
    foreign_kind,
    plain_feature,
    scalar_columns,
    value_of,
)
from sdcore.recipes.foreign.tables import REBUILD_HINT, StoredFrames, arrow_schema, reading, record_batches
from sdcore.schema import DatasetInfo, Features, Version
from sdcore.store.foreign import ForeignCache, foreign_cache, foreign_caches, is_foreign_cache, read_metadata

FRAMES = "lance-video-frames"
_LAYOUTS = ("arrow-shards", "lance-rows", FRAMES)


class ForeignRecipe(BaseDatasetBuilder):
    VERSION = Version("1.0.0")

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.path = Path(path).expanduser().resolve()
        if not is_foreign_cache(self.path):
            raise SourceError(
                f"{self.path} is not a cache of stable-datasets: it has no _metadata.json",
                "give the folder of one split; `sd inspect ROOT --json` lists their paths",
            )
        self.cache = foreign_cache(self.path)

    @cached_property
    def _metadata(self) -> dict[str, Any]:
        with reading(self.path):
            metadata = read_metadata(self.path)
        version = metadata.get("cache_format_version")
        if version != 1 or self.cache.layout not in _LAYOUTS:
            raise SourceError(
                f"{self.path} is {self.cache.layout} in format {version}, which sd does not import",
                "prepare the dataset from its raw files instead",
            )
        return metadata

    @cached_property
    def _features(self) -> Features:
        metadata = self._metadata
        extents = self._extents()
        with reading(self.path):
            if self.cache.layout != FRAMES:
                return Features({f.name: feature_of(f, extents[f.name]) for f in arrow_schema(self.cache)})
            video = features.Video(storage="frames", codec=metadata["encoding"], quality=metadata["quality"])
            columns = Features({metadata["video_column"]: video})
            for name, column in _video_columns(metadata).items():
                # This layout does not record which columns are classes.
                is_class = name == "label" and pa.types.is_integer(column.type)
                extent = extents[name]
                columns[name] = (
                    extent.class_label() if is_class else plain_feature(name, column.type, extent.has_nulls)
                )
            return columns

    def _extents(self) -> dict[str, Extent]:
        """Over the dataset's other intact splits too, so that all get the same classes."""
        extents: dict[str, Extent] = defaultdict(Extent)
        _measure(self.cache, extents)
        for other in foreign_caches(self.path.parent):
            if (other.name, other.config) == (self.cache.name, self.cache.config) and other != self.cache:
                with contextlib.suppress(SourceError, BadInput):
                    _measure(other, extents)
        return extents

    def _splits(self) -> Mapping[str, Split]:
        return {self.cache.split: Split()}

    def _info(self) -> DatasetInfo:
        return DatasetInfo(self._features, description=f"Imported from stable-datasets: {self.path.name}")

    def _fingerprint(self, split: str) -> str:
        digest = hashlib.sha256(json.dumps(self._features.to_json()).encode())
        with reading(self.path):
            for file in sorted(self.path.rglob("*")):
                if file.is_file():
                    status = file.stat()
                    digest.update(ascii((file.name, status.st_size, status.st_mtime_ns)).encode())
        return digest.hexdigest()

    def _findings(self) -> Iterator[str]:
        cache, columns = self.cache, self._features
        unit = "frames" if cache.layout == FRAMES else "rows"
        yield f"found a stable-datasets cache: {cache.name}, split {cache.split}, {cache.num_rows:,} {unit}"
        with reading(self.path):
            arrays = [field.name for field in arrow_schema(cache) if foreign_kind(field).startswith("Array")]
        for name, feature in columns.items():
            if feature.kind == "ClassLabel":
                yield f"{name}: that library stores no class names, so the classes are named by number"
            elif feature.kind == "Series":
                yield f"{name}: turned to channels x time; values keep their scale; no sample rate is stored"
            elif name in arrays:
                yield f"{name}: that library stores no shape or type for arrays, so rows hold their bytes"

    def _generate_examples(self, data_path: Path, split: str) -> Examples:
        with reading(self.path):
            yield from self._videos() if self.cache.layout == FRAMES else self._rows()

    def _rows(self) -> Examples:
        count = 0
        for batch in record_batches(self.cache, list(self._features)):
            columns = [(name, batch[name], feature) for name, feature in self._features.items()]
            for index in range(batch.num_rows):
                try:
                    row: Example = {name: value_of(c[index], f, self.path) for name, c, f in columns}
                except BadInput as error:
                    row = error
                yield f"row {count}", row
                count += 1
        self._check_count(count)

    def _videos(self) -> Examples:
        metadata = self._metadata
        self._check_count(sum(video["T"] for video in metadata["videos"]))
        column, *scalars = self._features
        for video in metadata["videos"]:
            frames = StoredFrames(self.path, video["id"], video["start_row"], video["T"])
            name = Path(video.get("path") or "").name
            clip = EncodedFrames(frames, metadata["encoding"], metadata["quality"], filename=name)
            row = {scalar: (video.get("metadata") or {}).get(scalar) for scalar in scalars}
            yield name or f"video {video['id']}", {column: clip, **row}
        kept = {video["id"] for video in metadata["videos"]}
        for number in range(len(kept) + metadata.get("n_skipped", 0)):
            if number not in kept:
                yield f"video {number}", Skipped("stable-datasets left it out")

    def _check_count(self, count: int) -> None:
        if count != self.cache.num_rows:
            raise SourceError(
                f"{self.path} holds {count:,} rows, but its metadata says {self.cache.num_rows:,}",
                REBUILD_HINT,
            )


def _measure(cache: ForeignCache, extents: dict[str, Extent]) -> None:
    with reading(cache.path):
        if cache.layout == FRAMES:
            for name, column in _video_columns(read_metadata(cache.path)).items():
                extents[name].see(column)
        elif names := scalar_columns(arrow_schema(cache)):
            for batch in record_batches(cache, names):
                for name in names:
                    extents[name].see(batch[name])


def _video_columns(metadata: Mapping[str, Any]) -> dict[str, pa.Array]:
    rows = [video.get("metadata") or {} for video in metadata["videos"]]
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: pa.array([row.get(name) for row in rows]) for name in names}
