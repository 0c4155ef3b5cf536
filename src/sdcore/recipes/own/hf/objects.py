"""A column of boxes and their classes. Nothing records how its four numbers are meant: they must show it."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from typing import Any, cast

import numpy as np
import pyarrow as pa

from sdcore import features
from sdcore.errors import BadInput, SourceError
from sdcore.events import Caution, first_few
from sdcore.features import Feature
from sdcore.recipes.own.hf.columns import Classes, Column, Dicts, Lists, Scalars, free_name
from sdcore.recipes.own.hf.media import Media

FORMS = {"xywh": "x, y, width, height", "xyxy": "x1, y1, x2, y2", "cxcywh": "centre and size"}
_BOXES = ("bbox", "bboxes", "boxes", "box")
_LABELS = ("category", "categories", "label", "labels", "category_id", "class", "classes", "class_id")
_USUAL = ("category_id", "iscrowd", "difficult")
_TAKEN = ("boxes", "labels", "masks", "size", "relative", "clipped")
_MASKS = "segmentation"
# Real annotations have a few boxes that overhang or are upside down.
_MOST_MISFITS = {"xywh": 0.2, "xyxy": 0.02}


class Objects(Column):
    """Over a dict of lists, or a list of dicts."""

    def __init__(self, plain: Column, items: dict[str, Column], picture: Media, form: str | None) -> None:
        super().__init__(plain.name)
        self._plain, self._items, self._picture, self._asked = plain, items, picture, form
        self._boxes = next(key for key in _BOXES if key in items)
        self._labels = next(key for key in _LABELS if key in items)
        self._has_masks = _MASKS in items and not isinstance(items[_MASKS], Scalars)
        self._others = [k for k in items if k not in (self._boxes, self._labels, _MASKS * self._has_masks)]
        self._sampled = 0
        self._counts: Counter[str] = Counter()

    @classmethod
    def over(cls, plain: Column, picture: Media, form: str | None) -> "Objects | None":
        """None for a column of another kind."""
        holders: dict[str, Lists] = {}
        if isinstance(plain, Lists) and isinstance(plain.items, Dicts):
            items = plain.items.fields
        elif isinstance(plain, Dicts) and all(isinstance(field, Lists) for field in plain.fields.values()):
            holders = cast(dict[str, Lists], plain.fields)
            items = {key: field.items for key, field in holders.items()}
        else:
            return None
        boxes, labels = (next((key for key in keys if key in items), "") for keys in (_BOXES, _LABELS))
        box, label = items.get(boxes), items.get(labels)
        if not (isinstance(box, Lists) and isinstance(box.items, Scalars) and box.items.is_number):
            return None
        if isinstance(label, Scalars) and ("int" in label.dtype or label.dtype == "string"):
            items[labels] = Classes(label.name, None)
            if holders:
                holders[labels].items = items[labels]
        return cls(plain, items, picture, form) if isinstance(items.get(labels), Classes) else None

    def sample(self, array: pa.Array) -> None:
        sizes = self._picture.sizes[self._sampled :]
        self._sampled += len(array)
        for row, size in zip(self._rows(array), sizes, strict=False):
            if size and row and (boxes := _numbers(row[self._boxes])) is not None:
                self._counts["placed"] += len(boxes)
                for form in _MOST_MISFITS:
                    beyond = _corners(boxes, form)[:, 2:] > np.multiply(size[::-1], 1.02) + 1
                    self._counts[f"{form} overhangs"] += int(beyond.any(1).sum())

    def see(self, array: pa.Array) -> None:
        super().see(array)
        self._plain.see(array)
        rows = [row for row in self._rows(array) if row]
        counts = self._counts
        boxes = [box for row in rows for box in row[self._boxes]]
        if (numbers := _numbers(boxes)) is None:
            numbers = np.array([box for box in boxes if _numbers([box]) is not None], float).reshape(-1, 4)
        counts["boxes"] += len(numbers)
        counts["in pixels"] += int((numbers > 1.5).any(1).sum())
        counts["upside down"] += int((numbers[:, 2:] < numbers[:, :2]).any(1).sum())
        areas = [area for row in rows for area in row.get("area", ())]
        if len(areas) == len(numbers) and all(isinstance(area, int | float | np.number) for area in areas):
            for form in _MOST_MISFITS:
                corners = _corners(numbers, form)
                own = (corners[:, 2:] - corners[:, :2]).prod(1)
                counts[f"{form} areas"] += int(np.isclose(own, np.array(areas, float), 0.02).sum())

    @property
    def _is_relative(self) -> bool:
        return bool(self._counts["boxes"]) and not self._counts["in pixels"]

    @cached_property
    def _fitting(self) -> list[str]:
        counts = self._counts
        total = max(counts["boxes"], 1)
        if self._is_relative:
            return []
        fitting = [
            form
            for form, most in _MOST_MISFITS.items()
            if counts[f"{form} overhangs"] <= most * counts["placed"]
            and (form != "xyxy" or counts["upside down"] <= most * total)
        ]
        by_area = [form for form in _MOST_MISFITS if counts[f"{form} areas"] > 0.9 * total]
        return by_area if len(by_area) == 1 else fitting

    @cached_property
    def form(self) -> str:
        if self._asked or len(self._fitting) == 1:
            return self._asked or self._fitting[0]
        # Where both fit, `bbox` is as `datasets` documents it. Among many boxes that is no coincidence.
        if self._fitting and self._boxes == "bbox" and self._counts["boxes"] < 100:
            return "xywh"
        raise SourceError(
            f"nothing tells how the boxes of the column {self.name!r} are written",
            f"say which with {', '.join(f'--boxes {form} ({meaning})' for form, meaning in FORMS.items())}",
        )

    @cached_property
    def _keys(self) -> dict[str, str]:
        """The further arrays that `Objects` can hold, each with its name there."""
        keys = {}
        for key in self._others:
            item = self._items[key]
            if isinstance(item, Scalars | Classes) and not item.nulls:
                is_usual = key in _USUAL and getattr(item, "dtype", "int").startswith(("int", "uint", "bool"))
                keys[key] = (
                    key if is_usual else free_name(key, {*_TAKEN, *_USUAL, *self._items.keys() - {key}})
                )
        return keys

    @property
    def rest(self) -> list[str]:
        """The further fields that `Objects` cannot hold, such as lists and those with nulls."""
        return [key for key in self._others if key not in self._keys]

    def feature(self) -> Feature:
        dtypes = {new: getattr(self._items[key], "dtype", "int64") for key, new in self._keys.items()}
        extra = {key: dtype for key, dtype in dtypes.items() if key not in _USUAL}
        objects: Feature = features.Objects(self._items[self._labels].feature().class_names, extra)
        return objects

    def values(self, array: pa.Array) -> list[Any]:
        return [row and self._value(row) for row in self._rows(array)]

    def _value(self, row: dict[str, Any]) -> Any:
        if (boxes := _numbers(row[self._boxes])) is None:
            return BadInput(f"field {self.name!r}: a box is not four numbers")
        value = {"boxes": _corners(boxes, self.form), "labels": row[self._labels]}
        value |= {new: row[key] for key, new in self._keys.items()}
        if self._has_masks:
            value["masks"] = [_mask(mask) for mask in row[_MASKS]]
        return value | ({"relative": True} if self._is_relative else {})

    def _rows(self, array: pa.Array) -> list[dict[str, Any] | None]:
        """Each as a dict of lists."""
        keys = list(self._items)
        return [
            None
            if row is None
            else dict(zip(keys, row.values(), strict=True))
            if isinstance(row, dict)
            else {key: [[*item.values()][at] for item in row] for at, key in enumerate(keys)}
            for row in self._plain.whole_values(array)
        ]

    def notes(self) -> Iterator[str | Caution]:
        names = self._items[self._labels].feature().class_names
        yield f"{self.name}: boxes: {self._counts['boxes']:,}; classes: {len(names):,} ({first_few(names)})"
        line = f"{self.name}: boxes are read as {FORMS[self.form]}{', from 0 to 1' * self._is_relative}"
        if not self._asked and len(self._fitting) > 1 and self._counts["boxes"]:
            yield Caution(f"{line}; they would also fit --boxes xyxy")
        else:
            yield line
        for key, new in self._keys.items():
            if key != new:
                yield f"{self.name}.{key} is called {new}"


class ObjectField(Column):
    """A field that `Objects` cannot hold, as a column of its own."""

    def __init__(self, objects: Objects, key: str) -> None:
        super().__init__(objects.name)
        self._objects, self._key = objects, key

    def feature(self) -> Feature:
        lists: Feature = features.Sequence(self._objects._items[self._key].feature())
        return lists

    def whole_values(self, array: pa.Array) -> list[Any]:
        return [row[self._key] if row else [] for row in self._objects._rows(array)]

    def notes(self) -> Iterator[Caution]:
        yield Caution(f"{self.name}.{self._key} is a column of its own, which steps leave as it is")


def _numbers(boxes: Any) -> np.ndarray | None:
    if any(len(box) != 4 for box in boxes):
        return None
    return np.array(boxes, float).reshape(-1, 4)


def _corners(boxes: np.ndarray, form: str) -> np.ndarray:
    first, second = boxes[:, :2], boxes[:, 2:]
    if form == "cxcywh":
        return np.hstack([first - second / 2, first + second / 2])
    return np.hstack([first, first + second]) if form == "xywh" else boxes


def _mask(given: Any) -> Any:
    """COCO's polygons or run lengths. A flat list of numbers is one polygon."""
    if isinstance(given, dict):
        return given
    return [given] if len(given) and np.isscalar(given[0]) else list(given)
