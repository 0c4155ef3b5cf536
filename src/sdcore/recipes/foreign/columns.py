"""Our feature for each column of a stable-datasets cache, which stores less about it than we do."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sdcore import features
from sdcore.errors import BadInput, SourceError
from sdcore.features import Feature
from sdcore.features.scalar import ClassLabel, Value
from sdcore.features.video.values import VideoFile
from sdcore.recipes.foreign.tables import inside

_MAX_CLASSES = 1_000_000
_OWN_STORAGE = ("Image", "Video", "Array3D", "Array4D")


@dataclass
class Extent:
    """What a column of scalars holds, over all splits of its dataset."""

    has_nulls: bool = False
    lowest: int = 0
    highest: int = 0

    def see(self, column: pa.Array) -> None:
        self.has_nulls |= column.null_count > 0
        if pa.types.is_integer(column.type) and column.null_count < len(column):
            bounds = pc.min_max(column).as_py()
            self.lowest, self.highest = min(self.lowest, bounds["min"]), max(self.highest, bounds["max"])

    def class_label(self) -> Feature:
        if self.lowest < -1 or self.highest >= _MAX_CLASSES:
            return Value("int64", nullable=self.has_nulls)
        return ClassLabel(num_classes=self.highest + 1, unlabelled=self.has_nulls or self.lowest < 0)


def foreign_kind(field: pa.Field) -> str:
    return str((field.metadata or {}).get(b"stable_datasets.feature", b"Value"), "utf-8")


def scalar_columns(schema: pa.Schema) -> Sequence[str]:
    return [f.name for f in schema if foreign_kind(f) not in _OWN_STORAGE and not pa.types.is_nested(f.type)]


def feature_of(field: pa.Field, extent: Extent) -> Feature:
    kind = foreign_kind(field)
    feature: Feature
    if kind == "Image":
        feature = features.Image()
    elif kind == "Video":
        storage = field.metadata.get(b"stable_datasets.video.storage", b"path").decode()
        feature = features.Video(storage=storage)
    elif kind == "ClassLabel":
        feature = extent.class_label()
    elif field.name == "series" and field.type == pa.list_(pa.list_(pa.float32())):
        feature = features.Series()
    else:
        feature = plain_feature(field.name, field.type, extent.has_nulls)
    return feature


def plain_feature(name: str, arrow_type: pa.DataType, nullable: bool) -> Feature:
    types = pa.types
    if types.is_list(arrow_type) or types.is_large_list(arrow_type) or types.is_fixed_size_list(arrow_type):
        items: Feature = features.Sequence(plain_feature(name, arrow_type.value_type, nullable=False))
        return items
    if types.is_integer(arrow_type) or types.is_floating(arrow_type) or types.is_boolean(arrow_type):
        return Value(pa.array([], arrow_type).to_numpy(zero_copy_only=False).dtype.name, nullable)
    if str(arrow_type).removeprefix("large_") in ("string", "binary"):
        return Value(str(arrow_type), nullable)
    if types.is_null(arrow_type):
        return Value("string", nullable=True)
    raise SourceError(
        f"the column {name!r} has the type {arrow_type}, which sd does not import",
        "write a recipe for this dataset; `sd new NAME` starts one",
    )


def value_of(cell: pa.Scalar, feature: Feature, folder: Path) -> Any:
    if cell.is_valid and feature.kind == "Series":
        return _channels_by_time(cell.values)
    if cell.is_valid and feature.kind == "Video":
        video = cell.as_py()
        if video["bytes"] is None:
            return inside(folder / "_assets" / "video", video["path"] or "")
        return VideoFile(video["bytes"], video["extension"] or "")
    return cell.as_py()


def _channels_by_time(steps: pa.Array) -> np.ndarray:
    widths = pc.unique(pc.list_value_length(steps)).to_pylist()
    if len(widths) != 1 or not widths[0]:
        raise BadInput("the series is empty, or its steps differ in their number of channels")
    samples: np.ndarray = steps.flatten().to_numpy(zero_copy_only=False)
    return samples.reshape(len(steps), widths[0]).T
