"""The `objects` of a table's rows, as Hugging Face's image folders have them: boxes and their classes."""

import ast
import json
import reprlib
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np

from sdcore.arguments import choice
from sdcore.errors import BadInput, SourceError
from sdcore.events import Caution, first_few
from sdcore.features.annotations.objects import Objects
from sdcore.features.scalar import Value
from sdcore.recipes.own.columns import ColumnSurvey, column_name, is_filled
from sdcore.recipes.own.labels import Labels, spelling_cautions, written_label
from sdcore.recipes.own.tables import Row

NO_BOXES = "none"
_BOX_KEYS = ("bbox", "bboxes", "boxes", "box")
_CLASS_KEYS = ("category", "categories", "label", "labels", "class", "classes", "name", "category_id")
_MASK_KEYS = ("segmentation", "masks")
_USUAL = ("category_id", "iscrowd", "difficult")
# So many boxes that all fit x1 y1 x2 y2 are more than chance.
_TELLING = 20
_BOXES_HINT = "say how they are written, with --boxes xywh, xyxy or cxcywh"


def lists_of(cell: Any) -> Row | None:
    """A list for each key, from that or from a dict for each object. None where the cell has no boxes."""
    if isinstance(cell, str):
        try:
            cell = json.loads(cell)
        except (ValueError, RecursionError):
            return None
    if isinstance(cell, list) and all(isinstance(each, dict) for each in cell):
        keys = dict.fromkeys(key for each in cell for key in each) or ["bbox"]
        cell = {key: [each.get(key) for each in cell] for key in keys}
    if not isinstance(cell, dict):
        return None
    lists = {column_name(key): values for key, values in cell.items()}
    return lists if any(key in lists for key in _BOX_KEYS) else None


def headings_of_lists(rows: list[Row]) -> list[str]:
    """Where a row has a list of boxes in one column, that column and those with an entry for each box."""
    for key in _BOX_KEYS:
        filled = [(row, boxes) for row in rows if (boxes := _list_in(row.get(key)))]
        if filled and all(isinstance(b, list) and len(b) == 4 for _, boxes in filled for b in boxes):
            # Where all rows have as many boxes, any list may have that length by chance.
            is_telling = len({len(boxes) for _, boxes in filled}) > 1
            known = (key, *_CLASS_KEYS, *_MASK_KEYS, *_USUAL, "area")
            return [
                heading
                for heading in filled[0][0]
                if (is_telling or heading in known)
                and 2 * sum(len(_list_in(row.get(heading))) == len(boxes) for row, boxes in filled)
                > len(filled)
            ]
    return []


def gathered(row: Row, headings: list[str], class_heading: str | None) -> Row:
    """The row with those columns as one cell, `objects`."""
    lists = {heading: row.get(heading) for heading in headings}
    # What is no list is passed on, to be named as a fault.
    lists = {
        h: _list_in(cell) or (cell if is_filled(cell) and cell != "[]" else []) for h, cell in lists.items()
    }
    if class_heading:
        classes = lists.pop(class_heading)
        lists = {"object_category" if h == "category" else h: cell for h, cell in lists.items()}
        lists["category"] = classes
    return {heading: cell for heading, cell in row.items() if heading not in headings} | {"objects": lists}


def _list_in(cell: Any) -> list[Any]:
    """pandas writes a list into a CSV as Python does."""
    if isinstance(cell, str) and cell.startswith("["):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            cell = ast.literal_eval(cell) if "'" in cell else json.loads(cell)
    return cell if isinstance(cell, list) else []


class ObjectColumn:
    """`see` every cell, then ask for the rest. `written` is the value of `--boxes`."""

    def __init__(self, written: str | None) -> None:
        self._given = written and choice("--boxes", written, ("xywh", "xyxy", "cxcywh", NO_BOXES))
        self._labels = Labels()
        self._extras = ColumnSurvey()
        self._box_key = ""
        self._boxes = 0
        self._all_corners = True
        self._largest = 0.0
        self._has_masks = False

    def see(self, cell: Any, where: str) -> None:
        boxes, labels, masks, others = self._parts(cell)
        self._labels.counts.update(labels)
        self._has_masks |= masks is not None
        for values in zip(*others.values(), strict=True):
            self._extras.see(dict(zip(others, values, strict=True)), where)
        self._boxes += len(boxes)
        self._all_corners &= bool((boxes[:, 2:] > boxes[:, :2]).all())
        self._largest = float(boxes.max(initial=self._largest))

    def _parts(self, cell: Any) -> tuple[np.ndarray, list[Any], Any, Row]:
        if (lists := lists_of(cell)) is None:
            raise BadInput(f"objects is {reprlib.repr(cell)}, which has no bbox")
        box_key = next(key for key in _BOX_KEYS if key in lists)
        given = lists.pop(box_key)
        try:
            boxes = np.array(given, np.float64).reshape(len(given), 4)
        except (TypeError, ValueError, OverflowError) as error:
            raise BadInput(f"{box_key} is {reprlib.repr(given)}, not four numbers for each object") from error
        if not (finite := np.isfinite(boxes).all(1)).all():
            raise BadInput(f"{boxes[~finite][0].tolist()} is not a box")
        self._box_key = box_key if len(boxes) else self._box_key
        for key, values in lists.items():
            if values is not None and (not isinstance(values, list) or len(values) != len(boxes)):
                raise BadInput(f"it has {len(boxes)} boxes, and {key} is {reprlib.repr(values)}")
        lists = {key: values for key, values in lists.items() if values is not None}
        names = next((lists.pop(key) for key in _CLASS_KEYS if key in lists), ["object"] * len(boxes))
        labels = list(map(written_label, names))
        if None in labels or any(isinstance(label, int) and label < 0 for label in labels):
            raise BadInput(f"one of the objects has no class: {reprlib.repr(names)}")
        return boxes, labels, next((lists.pop(key) for key in _MASK_KEYS if key in lists), None), lists

    @cached_property
    def _written(self) -> str:
        """Hugging Face's `bbox` is COCO's, and torchvision's `boxes` are corners. The numbers must agree."""
        if self._given or not self._boxes:
            return self._given or "xywh"
        if self._is_relative:
            raise SourceError("the boxes of objects run from 0 to 1, so they are not in pixels", _BOXES_HINT)
        if self._box_key == "boxes" and self._all_corners:
            return "xyxy"
        if self._box_key == "boxes" or (self._all_corners and self._boxes >= _TELLING):
            raise SourceError(
                f"the {self._box_key} of objects may be corners, or a corner with a size", _BOXES_HINT
            )
        return "xywh"

    @property
    def _is_relative(self) -> bool:
        return 0 < self._largest <= 1

    @cached_property
    def _extra_columns(self) -> dict[str, Any]:
        """By their names in the cache: the name in the table, and the type."""
        typed = self._extras.columns(self._boxes)
        reserved = ("boxes", "labels", "masks", "size", "relative", "clipped")
        return {f"object_{key}" if key in reserved else key: (key, column) for key, column in typed.items()}

    def feature(self) -> Objects:
        classes = self._labels.feature()
        if classes and not classes.class_names:
            raise SourceError("a class of objects has a number of a million or more", "write it as a name")
        extra = {
            name: column.feature.dtype if _is_plain(column.feature) else "string"
            for name, (_, column) in self._extra_columns.items()
            if name not in _USUAL
        }
        return Objects(classes.class_names if classes else ["object"], extra)

    def value(self, cell: Any) -> Row:
        boxes, labels, masks, others = self._parts(cell)
        if self._written == "cxcywh":
            boxes[:, :2] -= boxes[:, 2:] / 2
        if self._written != "xyxy":
            boxes[:, 2:] += boxes[:, :2]
        value: Row = {"boxes": boxes, "labels": [self._labels.stored(each, "a class") for each in labels]}
        for name, (key, column) in self._extra_columns.items():
            cells = others.get(key, [None] * len(boxes))
            is_plain = _is_plain(column.feature) or name in _USUAL
            value[name] = [column.convert(c) if is_plain else json.dumps(c, default=str) for c in cells]
        if self._has_masks:
            value["masks"] = masks or [None] * len(boxes)
        return value | ({"relative": True} if self._is_relative else {})

    def findings(self) -> Iterator[str | Caution]:
        names = self.feature().names
        yield f"{len(names):,} class{'es' * (len(names) > 1)} in objects: {first_few(names)}"
        yield from spelling_cautions(names)
        line = f"{self._boxes:,} box{'es' * (self._boxes != 1)}, read as {self._written}"
        line += " from 0 to 1" * self._is_relative
        in_doubt = self._boxes and self._all_corners and not self._given and self._written == "xywh"
        yield Caution(f"{line}; if they are corners, pass --boxes xyxy") if in_doubt else line
        if kept := list(self._extra_columns):
            yield f"objects also holds {first_few(kept, 30)}"
            if list(names) == ["object"]:
                yield Caution("the objects have no classes; name a column of them with --label")
        if texts := [name for name, (_, c) in self._extra_columns.items() if not _is_plain(c.feature)]:
            yield Caution(f"objects keeps these as JSON text, which no step moves: {first_few(texts)}")


def _is_plain(feature: Any) -> bool:
    return isinstance(feature, Value) and not feature.nullable
