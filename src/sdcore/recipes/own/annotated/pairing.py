"""Finds the picture that an annotation file belongs to by its name, and the split that a picture lies in."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from sdcore.recipes.own.listing import Listing, as_text
from sdcore.recipes.own.names import (
    PICTURE_WORDS,
    ROLE_WORDS,
    split_folders,
    split_named,
    without_roles,
    words,
)
from sdcore.recipes.own.scan import Scan


class File(NamedTuple):
    """`name` is the scan's. The rest is text, and says where the file would lie if all were unpacked."""

    name: str
    folder: str
    filename: str

    @property
    def stem(self) -> str:
        return self.filename.rpartition(".")[0] or self.filename

    @property
    def suffix(self) -> str:
        return self.filename[len(self.stem) :].lower()

    @property
    def path(self) -> str:
        return f"{self.folder}/{self.filename}" if self.folder else self.filename

    @property
    def shown(self) -> str:
        return as_text(self.name)


def files(listing: Listing, *endings: str) -> Iterator[File]:
    for name, folder in zip(listing.names, listing.unpacked.folders, strict=True):
        if not endings or name.lower().endswith(endings):
            yield File(name, as_text(folder), as_text(name.rpartition("/")[2]))


@lru_cache(1024)
def twin(folder: str) -> tuple[str, ...]:
    """What `train/images`, `labels/train` and `train_masks` have in common."""
    return tuple(word for step in folder.split("/") for word in without_roles(step))


def bare_stem(stem: str) -> str:
    """What `1`, `1_mask`, `img_1` and `1_gtFine_labelIds` have in common."""
    parts = re.split(r"[-_. ]", stem)
    kept = [part for part in parts if part.lower() not in ROLE_WORDS]
    return "_".join(kept).removesuffix("_L")


class Splits:
    """The split that each folder of a source lies in."""

    def __init__(self, scan: Scan) -> None:
        self._wrapped = bool(scan.wrapper)
        folders = {*scan.folders, *scan.media["image"].unpacked.packed.values()}
        self._of_name = split_folders(as_text(step) for folder in folders for step in folder.split("/"))

    def of(self, folder: str) -> str | None:
        steps = folder.split("/")
        # An archive's top folder counts last: `test_data` may hold `train` and `val`.
        steps = steps[self._wrapped :] + steps[: self._wrapped]
        return next(filter(None, map(self._of_name.get, steps)), None)


class Pairing:
    """A file belongs to the picture of its name in its own folder, else in the folder that mirrors it."""

    def __init__(self, pictures: Iterable[File]) -> None:
        self._mirrored: dict[tuple[tuple[str, ...], str], list[File]] = defaultdict(list)
        self._anywhere: dict[str, list[File]] = defaultdict(list)
        for picture in pictures:
            stem = bare_stem(picture.stem)
            self._mirrored[twin(picture.folder), stem].append(picture)
            self._anywhere[stem].append(picture)
        self._twins = {place for place, _ in self._mirrored}

    def mirrored(self, file: File) -> list[File]:
        """More than one where nothing tells which is meant."""
        place = twin(file.folder)
        if found := self._mirrored.get((place, bare_stem(file.stem))):
            return _best(file, found)
        # As in `1.jpg.txt`.
        whole = self._mirrored.get((place, bare_stem(file.stem.rpartition(".")[0])), [])
        return [picture for picture in whole if picture.filename == file.stem]

    def pictures_of(self, file: File) -> list[File]:
        """Where no folder of pictures mirrors the file's, its picture may lie anywhere in the same split."""
        if twin(file.folder) in self._twins:
            return self.mirrored(file)
        split = split_named(file.folder)
        alike = self._anywhere.get(bare_stem(file.stem), [])
        return _best(file, [p for p in alike if split is None or split_named(p.folder) in (None, split)])


def _best(file: File, pictures: list[File]) -> list[File]:
    def fit(picture: File) -> tuple[bool, ...]:
        return picture.stem == file.stem, picture.folder == file.folder, holds_pictures(picture.folder)

    if len(pictures) < 2:
        return pictures
    best = max(map(fit, pictures))
    return [picture for picture in pictures if fit(picture) == best]


def holds_pictures(folder: str) -> bool:
    return not PICTURE_WORDS.isdisjoint(words(folder))
