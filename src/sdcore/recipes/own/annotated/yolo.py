"""`--read-as yolo`: a text file for each picture, with a line for each box or polygon."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from typing import Any

import yaml

from sdcore.errors import SourceError
from sdcore.events import Caution, first_few
from sdcore.features import Feature
from sdcore.features.annotations import Objects
from sdcore.recipes.own.annotated.base import Annotated, Fault, check_box, lines_of, no_picture, text_of
from sdcore.recipes.own.annotated.lists import class_lines, is_name_list, split_lists
from sdcore.recipes.own.annotated.pairing import File, Pairing, files
from sdcore.recipes.own.listing import as_text
from sdcore.recipes.own.names import is_just_split, split_named
from sdcore.recipes.own.scan import Scan

_ROW = re.compile(
    rb"(?:\xef\xbb\xbf)?\s*[-+.\d]+(?:[ \t]+(?:[-+.,\de]+|nan|inf)){4,}[ \t]*(?:[\r\n]|$)", re.I
)
_NAMES_KEY = re.compile(rb"""(?:^|[{,\r\n\xbf])\s*["']?(?:names|nc)["']?\s*:""")
_LOOKED_AT = 200
_MOST_UNNAMED_CLASSES = 100_000

Places = list[tuple[str | None, File]]


class Yolo(Annotated):
    OUTRANKS = ("table", "arrays", "webdataset")
    # Ultralytics and Darknet decode with OpenCV, which turns a picture upright.
    DRAWN_ON = "upright"

    @classmethod
    def claims(cls, scan: Scan) -> str | None:
        if not scan.media["image"] or not scan.named(".txt"):
            return None
        pairing = Pairing(files(scan.media["image"]))
        paired = [file for file in files(scan.others, ".txt") if pairing.pictures_of(file)]
        for entry in scan.open(scan.named(".yaml", ".yml") if paired else ()):
            if _NAMES_KEY.search(entry.member.read()):
                return entry.name
        spread = islice(paired, 0, None, len(paired) // _LOOKED_AT + 1)
        rows = (
            e for e in scan.open(file.name for file in spread) if _ROW.match(e.member.open().read(1 << 16))
        )
        return next((entry.name for entry in rows), None)

    def _read(self) -> dict[str, Feature]:
        self._file, self._given = self._settings_file()
        self._gaps: set[int] = set()
        self._names = self._class_names()
        self._seen: Counter[str] = Counter()
        self._polygon_lengths: set[int] = set()
        self._highest = 0
        pairing = Pairing(self.pictures)
        texts = self.contents(file for file in files(self.scan.others, ".txt") if not is_name_list(file))
        self._has_keypoints = "kpt_shape" in self._given or any(map(_starts_with_pose, texts.values()))
        labels: dict[File, list[File]] = defaultdict(list)
        doubtful: dict[File, Fault] = {}
        for file, data in texts.items():
            found = pairing.pictures_of(file)
            for picture in found:
                labels[picture].append(file)
                if len(found) > 1:
                    doubtful[picture] = no_picture(file, found)
            if not found and _ROW.match(data):
                self.reject(self.splits.of(file.folder), no_picture(file, found), file)
        places = self._places(texts, labels)
        for split, picture in places:
            own = labels.get(picture, [])
            self.used.update(file.name for file in own)
            try:
                if picture in doubtful:
                    raise doubtful[picture]
                if len(own) > 1:
                    raise Fault(picture.shown, f"both {own[0].shown} and {own[1].shown} may be its labels")
                where = own[0].shown if own else ""
                self.add(
                    split, picture, where, {"objects": self._objects(texts[own[0]] if own else b"", where)}
                )
            except Fault as fault:
                self.reject(split, fault, picture)
        self._note(places, labels)
        return {"objects": Objects(self._names or [str(number) for number in range(self._highest + 1)])}

    def _note(self, places: Places, labelled: Collection[File]) -> None:
        if bare := sum(picture not in labelled for _, picture in places):
            self.notes.append(f"pictures with no label file have no objects: {bare:,}")
        having = {split for split, picture in places if picture in labelled}
        for split in sorted({split or "train" for split, _ in places if split not in having}):
            self.notes.append(Caution(f"no picture of {split} has a label file"))
        if not self._names:
            self.notes.append(
                "no data.yaml or classes.txt names the classes, so their numbers are their names"
            )
        if self._seen["polygon"]:
            self.notes.append(f"lines of more than four coordinates are polygons: {self._seen['polygon']:,}")
        if self._seen["polygon"] and self._seen["box"]:
            self.notes.append(Caution(f"boxes among the polygons get an empty mask: {self._seen['box']:,}"))
        if len(self._polygon_lengths) == 1 and 2 * self._seen["like a pose"] > self._seen["polygon"]:
            shape = f"kpt_shape: [{min(self._polygon_lengths) // 2 - 2}, 2]"
            self.notes.append(Caution(f"the polygons may be poses; if so, write {shape} in data.yaml"))
        if self._has_keypoints:
            self.notes.append(Caution("keypoints are not read, only their boxes"))

    def _settings_file(self) -> tuple[File, dict[str, Any]]:
        found = self.contents(files(self.scan.others, ".yaml", ".yml"))
        candidates = (
            [file for file in found if file.name == self.scan.chosen]
            or [file for file in found if file.stem.lower() in ("data", "dataset")]
            or [file for file, data in found.items() if _NAMES_KEY.search(data)]
        )
        if not candidates:
            return File("", "", ""), {}
        if len(candidates) > 1:
            raise SourceError(
                f"{self.path} holds several YOLO settings: {first_few([file.shown for file in candidates])}",
                "give the one that you mean as the path",
            )
        (file,) = candidates
        self.used.add(file.name)
        try:
            # This loader leaves all values as text, so the classes `no` and `007` keep their names.
            given = yaml.load(text_of(found[file], file.shown), yaml.BaseLoader)
        except yaml.YAMLError as error:
            problem = " ".join(str(error).replace('in "<unicode string>", ', "at ").split())
            raise SourceError(f"{file.shown} is not YAML: {problem}", "mend it") from error
        return file, given if isinstance(given, dict) else {}

    def _class_names(self) -> list[str] | None:
        names, count, shown = self._given.get("names"), self._given.get("nc"), self._file.shown
        if not names:
            is_count = isinstance(count, str) and re.fullmatch(r"[1-9][0-9]{0,4}", count)
            return class_lines(self) or ([str(n) for n in range(int(str(count)))] if is_count else None)
        if isinstance(names, list):
            names = {str(number): name for number, name in enumerate(names)}
        if not isinstance(names, dict) or not all(
            re.fullmatch(r"0|[1-9][0-9]{0,4}", key) and isinstance(name, str) for key, name in names.items()
        ):
            raise SourceError(f"names in {shown} is neither a list nor a name for each number", "mend it")
        if count and count != str(len(names)):
            raise SourceError(f"{shown} says nc: {count}, and has {len(names)} names", "mend it")
        numbers = [str(number) for number in range(max(map(int, names)) + 1)]
        self._gaps = {int(number) for number in numbers if number not in names}
        if self._gaps:
            self.notes.append(f"numbers that {shown} leaves out stay as unused classes: {len(self._gaps):,}")
        return [names.get(number, number) for number in numbers]

    def _places(self, texts: dict[File, bytes], labelled: Collection[File]) -> Places:
        """Each picture after its split: by the settings, else by lists of pictures, else by the folders."""
        paths = _Paths(self.pictures, texts)
        if entries := {key: value for key, value in self._given.items() if value and is_just_split(key)}:
            places = list(dict.fromkeys(self._from_settings(entries, paths, texts)))
            if not places:
                raise SourceError(
                    f"none of the splits of {self._file.shown} leads to a picture in {self.path}",
                    "give its paths from its own folder, as in `train: images/train`",
                )
            return places
        owned = {picture.stem for picture in labelled}
        if lists := split_lists(file for file in texts if file.stem not in owned):
            listed = (self._listed(split, file, texts[file], paths) for file, split in lists.items())
            return list(dict.fromkeys(place for each in listed for place in each))
        folders = {picture.folder for picture in labelled}
        return [(self.splits.of(each.folder), each) for each in self.pictures if each.folder in folders]

    def _from_settings(
        self, entries: dict[str, Any], paths: "_Paths", texts: dict[File, bytes]
    ) -> Iterator[tuple[str | None, File]]:
        for key, value in entries.items():
            split = split_named(key)
            for given in map(str, value if isinstance(value, list) else [value]):
                path = paths.find(posixpath.join(str(self._given.get("path", "")), given), self._file.folder)
                if path in paths.lists:
                    yield from self._listed(split, paths.lists[path], texts[paths.lists[path]], paths)
                elif path is not None:
                    below = f"{path}/" if path else ""
                    yield from ((split, each) for each in self.pictures if each.path.startswith(below))
                elif given not in ("null", "~"):
                    self.notes.append(
                        Caution(f"{self._file.shown} has {key}: {given}, which holds no pictures")
                    )

    def _listed(
        self, split: str | None, file: File, data: bytes, paths: "_Paths"
    ) -> Iterator[tuple[str | None, File]]:
        self.used.add(file.name)
        for where, line in lines_of(data, file.shown):
            if picture := paths.pictures.get(paths.find(as_text(line), file.folder) or ""):
                yield split, picture
            else:
                self.reject(split, Fault(where, f"there is no picture {line!r}"))

    def _objects(self, data: bytes, shown: str) -> dict[str, Any]:
        objects: dict[str, Any] = {"boxes": [], "labels": [], "masks": [], "relative": True}
        for where, line in lines_of(data, shown):
            try:
                label, *numbers = map(float, line.split())
            except ValueError:
                raise Fault(where, f"{line[:80]!r} is not a class number and coordinates") from None
            count = len(self._names) if self._names else _MOST_UNNAMED_CLASSES
            if not (label.is_integer() and 0 <= label < count):
                raise Fault(where, f"the class {line.split()[0]} is unknown: they go from 0 to {count - 1}")
            if label in self._gaps:
                raise Fault(
                    where, f"the class {line.split()[0]} is unknown: {self._file.shown} has no such number"
                )
            if len(numbers) == 4 or (len(numbers) > 4 and self._has_keypoints):
                x, y, width, height = numbers = numbers[:4]
                box, polygons = [x - width / 2, y - height / 2, x + width / 2, y + height / 2], []
            elif len(numbers) >= 6 and len(numbers) % 2 == 0:
                xs, ys = numbers[::2], numbers[1::2]
                box, polygons = [min(xs), min(ys), max(xs), max(ys)], [numbers]
                self._polygon_lengths.add(len(numbers))
                if len(self._polygon_lengths) == 1:
                    self._seen["like a pose"] += _is_box_around_points(numbers)
            else:
                raise Fault(where, f"it has {len(numbers)} coordinates; a box has 4, and a polygon pairs")
            if not all(abs(number) <= 2 for number in numbers):
                raise Fault(where, f"{line[:80]!r} has coordinates that are not numbers from 0 to 1")
            check_box(box, (1, 1), where, repr(line[:80]))
            self._seen["polygon" if polygons else "box"] += 1
            self._highest = max(self._highest, int(label))
            objects["boxes"].append(box)
            objects["labels"].append(int(label))
            objects["masks"].append(polygons)
        return objects

    def _settings(self) -> Any:
        return bool(self._seen["polygon"])

    def _completed(self, row: dict[str, Any]) -> dict[str, Any]:
        if not self._seen["polygon"]:
            del row["objects"]["masks"]
        return row


def _starts_with_pose(data: bytes) -> bool:
    """After its box, each keypoint has a third number. A 2 there means visible, and is no polygon's."""
    flags = (numbers := data.partition(b"\n")[0].split())[7::3]
    try:
        return len(numbers) % 3 == 2 and 2 in (said := set(map(float, flags))) and said <= {0, 1, 2}
    except ValueError:
        return False


def _is_box_around_points(numbers: list[float]) -> bool:
    """True of a pose, whose absent points are 0 0, but also of a small polygon in the picture's middle."""
    x, y, width, height = numbers[:4]
    points = (point for point in zip(numbers[4::2], numbers[5::2], strict=True) if any(point))
    # Keypoints may lie a little outside their box.
    return all(abs(px - x) <= 0.6 * width and abs(py - y) <= 0.6 * height for px, py in points)


class _Paths:
    """Finds in the source what a path means that was written for another machine, or from another folder."""

    def __init__(self, pictures: list[File], texts: Iterable[File]) -> None:
        self.pictures = {picture.path: picture for picture in pictures}
        self.lists = {file.path: file for file in texts}
        self._folders = {""}
        for folder in {picture.folder for picture in pictures}:
            while folder not in self._folders:
                self._folders.add(folder)
                folder = posixpath.dirname(folder)

    def find(self, given: str, start: str) -> str | None:
        """The longest end of `given` that exists below `start`, or below a folder above it."""
        steps = [step for step in given.replace("\\", "/").split("/") if step not in ("", ".", "..")]
        # `valid/images` never means `images`.
        last = max((at for at, step in enumerate(steps) if is_just_split(step)), default=len(steps) - 1)
        last = last if last >= len(steps) - 3 else len(steps) - 1
        above = start.split("/") if start else []
        for first in range(max(last, 0) + 1):
            for level in range(len(above), -1, -1):
                path = "/".join(above[:level] + steps[first:])
                if path in self._folders or path in self.pictures or path in self.lists:
                    return path
        return None
