"""`--read-as coco`: JSON files that list pictures, with their objects or captions."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import islice
from typing import Any

from sdcore.errors import SourceError
from sdcore.events import Caution, first_few
from sdcore.features import Feature
from sdcore.features.annotations import Objects
from sdcore.features.scalar import Value
from sdcore.features.sequence import Sequence
from sdcore.recipes.own.annotated.base import Annotated, Fault
from sdcore.recipes.own.annotated.coco_file import CocoFile, Id, is_coco
from sdcore.recipes.own.annotated.pairing import File, files, holds_pictures
from sdcore.recipes.own.names import split_named
from sdcore.recipes.own.scan import Scan

# The official download has these beside `instances`, for the same pictures.
_OTHER_TASKS = ("person_keypoints_", "stuff_", "panoptic_", "image_info_")
_USUAL_NAME = re.compile(r"^instances_(train|val|test|default)|\.coco\.json$", re.I)
_LOOKED_AT = 200

# For each picture, the files that list it, with its id there.
Listings = dict[File, list[tuple[CocoFile, Id]]]


def coco_files(scan: Scan, most: int | None = None) -> list[File]:
    candidates = list(files(scan.others, ".json"))
    if scan.chosen:
        return [file for file in candidates if file.name == scan.chosen]
    # A file for each picture is another layout, and there may be a million.
    stems = {picture.stem for picture in files(scan.media["image"])} if candidates else ()
    named = {file.name: file for file in islice((f for f in candidates if f.stem not in stems), most)}
    # With such a name, a damaged file must fail rather than be passed over.
    return [
        named[entry.name]
        for entry in scan.open(named)
        if _USUAL_NAME.search(named[entry.name].filename) or is_coco(entry.member.open())
    ]


class Coco(Annotated):
    OUTRANKS = ("table", "arrays", "webdataset")

    @classmethod
    def claims(cls, scan: Scan) -> str | None:
        return next((file.shown for file in coco_files(scan, _LOOKED_AT)), None)

    def _read(self) -> dict[str, Feature]:
        documents = self._documents()
        names, labels = self._classes(documents)
        self._with_masks = any(each.with_masks for each in documents)
        self._numbered = all(isinstance(n, int) for each in documents for n in each.categories)
        has_captions = any(each.captions for each in documents)
        has_objects = any(each.packed for each in documents) or bool(names and not has_captions)
        whole = all(isinstance(n, int) and abs(n) < 1 << 63 for each in documents for n in each.images)
        described = {each for each in documents if each.packed}
        for split, listings in self._listings(documents).items():
            if has_objects and described.isdisjoint(d for each in listings.values() for d, _ in each):
                self.notes.append(Caution(f"no picture of {split or 'train'} has objects"))
            for picture, entries in listings.items():
                with_objects = [entry for entry in entries if entry[0] in described]
                document, number = (with_objects or entries)[0]
                where = document.where(document.images[number].line, "image", number)
                cells: dict[str, Any] = {"image_id": number if whole else str(number)}
                try:
                    _check_entries(entries, with_objects, picture, where)
                    if has_objects:
                        cells["objects"] = document.objects(number, labels[document])
                    if has_captions:
                        cells["captions"] = [text for d, n in entries for text in d.captions.get(n, ())]
                except Fault as fault:
                    self.reject(split, fault, picture)
                else:
                    self.add(split, picture, where, cells)
        self._note(documents)
        features: dict[str, Feature] = {}
        if has_objects:
            features["objects"] = Objects(names or ["object"])
        if has_captions:
            features["captions"] = Sequence(Value("string"))
        return features | {"image_id": Value("int64" if whole else "string")}

    def _documents(self) -> list[CocoFile]:
        found = coco_files(self.scan)
        main = [file for file in found if not file.filename.startswith(_OTHER_TASKS)] or found
        if others := [file.shown for file in found if file not in main]:
            self.notes.append(Caution(f"not read, unless you give one as the path: {first_few(others)}"))
        named = {file.name: file for file in main}
        self.used.update(named)
        return [CocoFile(named[entry.name], entry.member) for entry in self.scan.open(named)]

    def _classes(self, documents: list[CocoFile]) -> tuple[list[str], dict[CocoFile, dict[Id, int]]]:
        """The names in the order of their ids, and for each file the label of each id."""
        pairs = sorted(
            {pair for each in documents for pair in each.categories.items()},
            key=lambda pair: (isinstance(pair[0], str), pair),
        )
        most_ids = max((len(each.categories) for each in documents), default=0)
        if len(pairs) == most_ids:
            places = {number: at for at, (number, _) in enumerate(pairs)}
            labels = {each: {number: places[number] for number in each.categories} for each in documents}
            return [name for _, name in pairs], labels
        self.notes.append("the files differ in their categories, so these are joined by name")
        at = {name: at for at, name in enumerate(dict.fromkeys(name for _, name in pairs))}
        return list(at), {each: {n: at[name] for n, name in each.categories.items()} for each in documents}

    def _listings(self, documents: list[CocoFile]) -> dict[str | None, Listings]:
        by_filename = defaultdict(list)
        for picture in self.pictures:
            by_filename[picture.filename].append(picture)
        splits: dict[str | None, Listings] = defaultdict(lambda: defaultdict(list))
        owned = [(self.splits.of(d.file.folder) or split_named(d.file.stem), d) for d in documents]
        located = [(own, each, self._locate(each, own, by_filename)) for own, each in owned]
        at_home = {
            picture
            for own, _, found in located
            for pictures in found.values()
            for picture in pictures
            if own and self.splits.of(picture.folder) == own
        }
        for own, document, found in located:
            for number, listed in document.images.items():
                # With `val` missing, its `1.jpg` is not the one that train lists.
                pictures = [
                    p for p in found[number] if p not in at_home or own in (None, self.splits.of(p.folder))
                ]
                if len(pictures) == 1:
                    split = own or self.splits.of(pictures[0].folder)
                    splits[split][pictures[0]].append((document, number))
                    continue
                problem = f"may be {first_few([p.shown for p in pictures])}" if pictures else "is missing"
                where = document.where(listed.line, "image", number)
                self.reject(own, Fault(where, f"the picture {listed.path!r} {problem}"))
            for number, line in document.first_lines.items():
                if number not in document.images:
                    where = document.where(line, "image_id", number)
                    self.reject(own, Fault(where, "no entry of images has the id that this annotation names"))
        # Such a file is often the whole that the splits were cut from, and would leak into train.
        if "train" in splits and (unplaced := splits.pop(None, None)):
            names = sorted({document.file.shown for each in unplaced.values() for document, _ in each})
            self.notes.append(Caution(f"left out what is in no split, of {first_few(names)}"))
        return splits

    def _locate(
        self, document: CocoFile, split: str | None, by_filename: dict[str, list[File]]
    ) -> dict[Id, list[File]]:
        """The pictures that each entry may mean.

        Its folder is seldom given in full. Entries that give the same folder share the one that fits best,
        so that a missing picture is not replaced by a namesake from elsewhere.
        """
        groups: dict[str, dict[Id, list[File]]] = defaultdict(dict)
        for number, listed in document.images.items():
            given, _, filename = listed.path.rpartition("/")
            groups[given][number] = by_filename.get(filename, [])
        found: dict[Id, list[File]] = {}
        for given, group in groups.items():
            folders = {picture.folder for pictures in group.values() for picture in pictures}
            fits = {folder: self._fit(folder, given, document.file, split) for folder in folders}
            best = max(fits.values(), default=())
            found |= {n: [p for p in pictures if fits[p.folder] == best] for n, pictures in group.items()}
        return found

    def _fit(self, folder: str, given: str, file: File, split: str | None) -> tuple[int, ...]:
        steps, own = folder.split("/"), self.splits.of(folder)
        return (
            posixpath.normpath(posixpath.join(file.folder, given)) == (folder or "."),
            _shared(reversed(steps), reversed(given.split("/"))) if given else 0,
            (own == split) - (own not in (None, split)) if split else 0,
            _shared(steps, file.folder.split("/")),
            # As `instances_default.json` has `images/default`.
            bool(folder) and steps[-1] in file.stem,
            holds_pictures(folder),
        )

    def _note(self, documents: list[CocoFile]) -> None:
        self.notes.append(f"annotations: {first_few([each.file.shown for each in documents])}")
        if self._with_masks and (bare := sum(each.without_masks for each in documents)):
            self.notes.append(Caution(f"objects without a segmentation get an empty mask: {bare:,}"))
        if scaled := [each.file.shown for each in documents if each.has_fractions and not each.has_pixels]:
            raise SourceError(
                f"no number in the boxes of {scaled[0]} is over 1, and COCO's boxes are in pixels",
                "multiply them by the sizes of their pictures",
            )
        if unread := sorted({key for each in documents for key in each.unread}):
            line = f"not read of each annotation: {first_few(unread)}"
            self.notes.append(Caution(line) if "keypoints" in unread else line)

    def _settings(self) -> Any:
        return self._with_masks, self._numbered

    def _completed(self, row: dict[str, Any]) -> dict[str, Any]:
        for key, kept in (("masks", self._with_masks), ("category_id", self._numbered)):
            if "objects" in row and not kept:
                del row["objects"][key]
        return row


def _check_entries(
    entries: list[tuple[CocoFile, Id]], with_objects: list[tuple[CocoFile, Id]], picture: File, where: str
) -> None:
    for document, number in entries:
        if number in document.faults:
            raise document.faults[number]
    if len(with_objects) > 1:
        (first, _), (second, number) = with_objects[:2]
        if first is second:
            raise Fault(where, f"{picture.shown} is listed again as image {number}")
        raise SourceError(
            f"{first.file.shown} and {second.file.shown} both have objects for {picture.shown}",
            "give the one that you mean as the path, or move the other away",
        )


def _shared(first: Iterable[str], second: Iterable[str]) -> int:
    """How many steps two paths have in common before they part."""
    count = 0
    for one, other in zip(first, second, strict=False):
        if one != other:
            break
        count += 1
    return count
