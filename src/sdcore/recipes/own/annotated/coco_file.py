"""One of COCO's JSON files, read and checked."""

import io
import marshal
import re
from collections import defaultdict
from typing import IO, Any, NamedTuple

from sdcore.errors import SourceError
from sdcore.recipes.own.annotated.base import Fault, check_box
from sdcore.recipes.own.annotated.json_items import json_items
from sdcore.recipes.own.annotated.pairing import File
from sdcore.recipes.own.listing import as_text
from sdcore.sources.archives.member import Member

_READ = {"id", "image_id", "category_id", "bbox", "segmentation", "iscrowd", "caption"}
_HEAD = 4 << 20
_LIST = re.compile(rb'"(images|annotations)"\s*:\s*\[\s*\{')
_ENTRY = re.compile(rb'"(file_name|image_id|coco_url)"\s*:')

Id = int | str


def is_coco(file: IO[bytes]) -> bool:
    head = file.read(_HEAD)
    return bool(_LIST.search(head) and _ENTRY.search(head))


class Listed(NamedTuple):
    """An entry of `images`."""

    line: int
    path: str
    size: tuple[int, int] | None


class CocoFile:
    def __init__(self, file: File, member: Member) -> None:
        self.file = file
        self.images: dict[Id, Listed] = {}
        self.categories: dict[Id, str] = {}
        # For each image's id: the line, id, category, box, crowd flag and mask of each object, packed.
        self.packed: dict[Id, list[bytes]] = defaultdict(list)
        self.captions: dict[Id, list[str]] = defaultdict(list)
        # The first fault of each image's id.
        self.faults: dict[Id, Fault] = {}
        self.first_lines: dict[Id, int] = {}
        self.keys: set[str] = set()
        self.with_masks = self.without_masks = 0
        self.has_fractions = self.has_pixels = False
        readers = {"images": self._image, "categories": self._category, "annotations": self._annotation}
        for key, line, item in json_items(io.TextIOWrapper(member.open(), "utf-8-sig"), file.shown):
            if key in readers:
                if not isinstance(item, dict):
                    raise self._error(line, f"an entry of {key} is not an object")
                readers[key](item, line)

    @property
    def unread(self) -> set[str]:
        return self.keys - _READ

    def where(self, line: int, what: str, number: object) -> str:
        """Most such files are one long line, so the id is what finds an entry."""
        return f"{self.file.shown} line {line}" + ("" if number is None else f", {what} {number}")

    def _error(self, line: int, problem: str) -> SourceError:
        return SourceError(f"{self.file.shown} line {line}: {problem}", "mend it, or export it again")

    def _image(self, image: dict[str, Any], line: int) -> None:
        # LVIS has only addresses, which end in the folder and the name.
        number, path = _id(image.get("id")), image.get("file_name") or image.get("coco_url")
        if number is None or not isinstance(path, str):
            raise self._error(line, "an image needs an id and a file_name")
        size = (_id(image.get("height")), _id(image.get("width")))
        known = isinstance(size[0], int) and isinstance(size[1], int) and all(size)
        listed = Listed(line, as_text(path).replace("\\", "/"), size if known else None)  # type: ignore[arg-type]
        if (other := self.images.setdefault(number, listed)).path != listed.path:
            fault = Fault(self.where(line, "image", number), f"{other.path!r} and {path!r} have the same id")
            self.faults.setdefault(number, fault)

    def _category(self, category: dict[str, Any], line: int) -> None:
        number, name = _id(category.get("id")), category.get("name")
        if number is None or not isinstance(name, str | int):
            raise self._error(line, "a category needs an id and a name")
        if self.categories.setdefault(number, str(name)) != str(name):
            raise self._error(line, f"the categories {self.categories[number]!r} and {name!r} have one id")

    def _annotation(self, given: dict[str, Any], line: int) -> None:
        if "segments_info" in given:
            raise SourceError(
                f"{self.file.shown} holds panoptic annotations, which are not read",
                "give a file of instances as the path, or save the classes as masks for --read-as masks",
            )
        self.keys.update(given)
        if (image := _id(given.get("image_id"))) is None:
            raise self._error(line, "an annotation needs an image_id")
        self.first_lines.setdefault(image, line)
        if "caption" in given:
            if not isinstance(given["caption"], str):
                where = self.where(line, "annotation", given.get("id"))
                self.faults.setdefault(image, Fault(where, "its caption is not text"))
            self.captions[image].append(given["caption"])
            if "bbox" not in given:
                return
        mask = given.get("segmentation") or []
        self.with_masks += bool(mask)
        self.without_masks += not mask
        fields = (given.get("id"), _id(given.get("category_id")), given.get("bbox"), given.get("iscrowd"))
        self.packed[image].append(marshal.dumps((line, *fields, mask)))

    def objects(self, image: Id, labels: dict[Id, int]) -> dict[str, Any]:
        """Asked once for each image, since it frees what it has read. `labels` are by category id."""
        size = self.images[image].size
        objects: dict[str, Any] = {key: [] for key in ("boxes", "labels", "category_id", "iscrowd", "masks")}
        for line, number, category, bbox, crowd, mask in map(marshal.loads, self.packed.pop(image, ())):
            where = self.where(line, "annotation", number)
            if category not in labels:
                raise Fault(where, f"its category_id {category!r} is not among the categories")
            if mask and isinstance(mask, list) and isinstance(mask[0], int | float):
                mask = [mask]
            try:
                x, y, width, height = map(float, bbox or _box_around(mask))
            except (TypeError, ValueError, OverflowError):
                raise Fault(where, f"its bbox {bbox!r} is not four numbers") from None
            box = [x, y, x + width, y + height]
            check_box(box, size, where, bbox)
            if not self.has_pixels:
                self.has_pixels = max(x, y, width, height) > 1
                self.has_fractions |= 0 < width < 1
            if crowd not in (None, 0, 1, "0", "1"):
                raise Fault(where, f"its iscrowd {crowd!r} is neither 0 nor 1")
            values = (box, labels[category], category, int(crowd or 0), mask)
            for column, value in zip(objects.values(), values, strict=True):
                column.append(value)
        return objects | {"size": size}


def _id(given: Any) -> Id | None:
    """Exporters write one id as 7, 7.0 and "7"."""
    if isinstance(given, float) and given.is_integer():
        return int(given)
    if isinstance(given, str) and given.isdecimal() and len(given) < 19 and str(int(given)) == given:
        return int(given)
    return given if isinstance(given, int | str) else None


def _box_around(polygons: Any) -> list[float]:
    if not isinstance(polygons, list):
        raise TypeError
    xs, ys = ([value for polygon in polygons for value in polygon[axis::2]] for axis in (0, 1))
    return [min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)]
