"""A table with a row for each box, gathered into a row for each picture."""

import json
import math
import pickle
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from sdcore.recipes.own.columns import Regional, is_filled
from sdcore.recipes.own.labels import written_label
from sdcore.recipes.own.tables import Row
from sdcore.recipes.own.tabular.table import Table, text_of

# Headings without punctuation or a word such as bbox, with the way of writing a box that they show.
# Beside w and h, width and height are the picture's.
_HEADINGS = {
    "xmin ymin xmax ymax": "xyxy",
    "x1 y1 x2 y2": "xyxy",
    "left top right bottom": "xyxy",
    "xmin ymin w h": "xywh",
    "xmin ymin width height": "xywh",
    "left top w h": "xywh",
    "left top width height": "xywh",
    "xcenter ycenter w h": "cxcywh",
    "xcenter ycenter width height": "cxcywh",
    "cx cy w h": "cxcywh",
    "x y w h": None,
    "x y width height": None,
    "bbox": None,
}
_ALWAYS_OF_OBJECTS = ("area", "iscrowd", "difficult", "category_id", "truncated", "occluded", "segmentation")
_UNHEADED = [f"column_{n}" for n in range(1, 7)]
_LINES_NAMED = 30


def box_headings(table: Table) -> tuple[list[str], str | None]:
    """The headings that give a box, if any, and how it is written if they say so."""
    if next(iter(table.kinds.values()), None) != "image":
        return [], None
    # Of width and bbox_width, the longer is the box's.
    bare = {re.sub(r"^(b?box|roi)(?=.)|[ _-]", "", h): h for h in sorted(table.headings, key=len)}
    for names, written in _HEADINGS.items():
        headings = [bare.get(name, "") for name in names.split()]
        # With a third point they are landmarks.
        if all(headings) and "x3" not in bare and _holds_boxes(table, headings):
            return headings, written
    # Keras RetinaNet's tables have no header: a path, two corners and a class.
    if table.headings == _UNHEADED:
        boxes = [box for row in table.head if (box := _box(row, _UNHEADED[1:5])) is not None]
        if boxes and 2 * sum(_is_sound(box) and min(box[2:]) > 1 for box in boxes) > len(boxes):
            return _UNHEADED[1:5], None
    return [], None


def class_heading(table: Table) -> str | None:
    """Of the boxes, where no column is the label."""
    if table.headings == _UNHEADED:
        return _UNHEADED[-1]
    return "name" if "name" in {*table.headings} - {*table.kinds} else None


def _holds_boxes(table: Table, headings: list[str]) -> bool:
    """Left and right may be eyes, and `bbox` may be anything."""
    boxes = [box for row in table.head if (box := _box(row, headings)) is not None]
    return not boxes or any(map(_is_sound, boxes))


class BoxRows:
    """A column that differs between the boxes of some picture describes objects. The rest describe it."""

    def __init__(self, tables: list[Table], class_heading: str | None) -> None:
        self._headings = {table: headings for table in tables if (headings := box_headings(table)[0])}
        self._class_heading = class_heading
        self._of_objects = dict.fromkeys(_ALWAYS_OF_OBJECTS)
        # Packed, because the boxes of one picture may lie anywhere in a long table.
        self._pictures: dict[Table, dict[Any, list[bytes]]] = {}
        self.has_one_each = True
        for table, headings in self._headings.items():
            pictures = self._pictures[table] = defaultdict(list)
            for where, row in table.rows():
                name = text_of(row.get(next(iter(table.kinds)))) or where
                pictures[name, row.get(table.split_heading or "")].append(pickle.dumps((where, row)))
            for packed in (packed for packed in pictures.values() if packed[1:]):
                self.has_one_each = False
                rows = [pickle.loads(each)[1] for each in packed]
                for heading in dict.fromkeys(h for row in rows for h in row if h not in headings):
                    if len({repr(row.get(heading)) for row in rows}) > 1:
                        self._of_objects[heading] = None
        self._of_objects.pop(class_heading or "", None)

    def rows(self, table: Table) -> Iterator[tuple[str, Row]]:
        if table not in self._pictures:
            yield from table.rows()
            return
        headings = self._headings[table]
        gone = {*headings, *self._of_objects, None if self.has_one_each else self._class_heading}
        for packed in self._pictures[table].values():
            lines = [(where, row, _box(row, headings)) for where, row in map(pickle.loads, packed)]
            boxed = [line for line in lines if line[2] is not None]
            objects = {"bbox": [box for _, _, box in boxed]}
            if self._class_heading:
                objects["category"] = [row.get(self._class_heading) for _, row, _ in boxed]
            for heading in filter(table.headings.__contains__, self._of_objects):
                name = f"object_{heading}" if heading in objects else heading
                objects[name] = [row.get(heading) for _, row, _ in boxed]
            faulty = [where for where, row, box in boxed if not _is_sound(box) or self._lacks_class(row)]
            cells = {heading: cell for heading, cell in lines[0][1].items() if heading not in gone}
            yield _joined(faulty or [where for where, _, _ in lines]), cells | {"objects": objects}

    def _lacks_class(self, row: Row) -> bool:
        return self._class_heading is not None and written_label(row.get(self._class_heading)) is None


def stated_size(cells: Row, boxes: np.ndarray) -> Row:
    """What the row says of its picture's size, to be checked. A lone box's own size is not that."""
    for prefix in ("image_", "img_", ""):
        size = [written_label(cells.get(prefix + side)) for side in ("width", "height")]
        if all(isinstance(side, int) for side in size):
            is_the_box = not prefix and len(boxes) and (abs(boxes[0, 2:] - boxes[0, :2] - size) <= 1).all()
            return {} if is_the_box else {"size": size[::-1]}
    return {}


def _box(row: Row, headings: list[str]) -> Any:
    """None where the cells are empty, as for a picture without objects. A fault is passed on as it is."""
    cells: list[Any] = [row.get(heading) for heading in headings]
    if not any(map(is_filled, cells)):
        return None
    with suppress(TypeError, ValueError, OverflowError, RecursionError):
        if len(cells) == 4:
            return [float(cell.replace(",", ".") if isinstance(cell, Regional) else cell) for cell in cells]
        listed = json.loads(cells[0]) if isinstance(cells[0], str) else cells[0]
        return [float(number) for number in listed] or None
    return cells


def _is_sound(box: list[Any]) -> bool:
    return len(box) == 4 and all(isinstance(number, float) and math.isfinite(number) for number in box)


def _joined(places: list[str]) -> str:
    """`a.csv line 2` and `a.csv line 7` give `a.csv lines 2,7`."""
    if len(places) == 1:
        return places[0]
    numbers = ",".join(place.rpartition(" ")[2] for place in places[:_LINES_NAMED])
    return f"{places[0].rpartition(' ')[0]}s {numbers}{',...' * (len(places) > _LINES_NAMED)}"
