"""Finds the file that a table's cell means: by its path, by the end of its path, or by an id."""

import os
import posixpath
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

from sdcore.errors import BadInput
from sdcore.events import first_few
from sdcore.features.media import KIND_OF_SUFFIX, KINDS
from sdcore.recipes.own.columns import column_name
from sdcore.recipes.own.file_columns import ARRAY, names_mask
from sdcore.recipes.own.listing import as_text, entries
from sdcore.recipes.own.metadata import unpacked
from sdcore.recipes.own.names import DEPTH_WORDS, ROLE_WORDS, split_folders, split_named, words
from sdcore.recipes.own.scan import Scan
from sdcore.sources.archives.names import is_hidden

_KIND_OF_SUFFIX = KIND_OF_SUFFIX | {".npy": ARRAY}
_RANKS = (*KINDS, ARRAY)
_MEDIA_FOLDERS = ROLE_WORDS | {"audio", "wav", "wavs", "clips", "recordings", "video", "videos", "data"}
_MISSING_HINT = "add the file, in the row's own letter case, or leave such rows out with --on-error skip"


class Found(NamedTuple):
    """`name` is from the top of the source, through any archives."""

    name: str
    kind: str

    @property
    def folder(self) -> str:
        return as_text(self.name).rpartition("/")[0]


def kind_named(cell: str) -> str | None:
    """The kind of file that a cell names by its suffix. An address on the web names none."""
    return None if "://" in cell else _KIND_OF_SUFFIX.get(posixpath.splitext(cell)[1].lower())


class Finder:
    """Of the files that a scan lists."""

    def __init__(self, scan: Scan) -> None:
        self._scan = scan
        self.top = scan.source

    def files(self) -> Iterator[Found]:
        seen: set[str] = set()
        # A damaged container is listed under two kinds.
        for kind in sorted(KINDS, key=lambda kind: kind != self._scan.kind):
            names = self._scan.media[kind].names
            yield from (Found(name, kind) for name in names if name not in seen)
            seen.update(names if kind != "image" else ())
        yield from (Found(name, ARRAY) for name in self._scan.named(".npy"))

    def may_hold_ids(self, everywhere: bool) -> None:
        """Said before the first look for a file by anything but its path."""

    @cached_property
    def _by_stem(self) -> dict[str, list[Found]]:
        files = defaultdict(list)
        for file in self.files():
            files[_stem(as_text(file.name).rpartition("/")[2])].append(file)
        return files

    @cached_property
    def _split_of_step(self) -> dict[str, str]:
        folders = {file.folder for file in self.files()}
        return split_folders(step.partition(".")[0] for folder in folders for step in folder.split("/"))

    @cached_property
    def _has_twins(self) -> bool:
        """Whether masks bear their pictures' names, so that a missing picture must not find its mask."""
        return any(len({_role(f.folder) for f in alike}) > 1 for alike in self._by_stem.values() if alike[1:])

    def has_stem(self, heading: str) -> bool:
        return any(column_name(stem) == heading for stem in self._by_stem)

    def split_of(self, file: Found) -> str | None:
        steps = file.folder.split("/")[bool(self._scan.wrapper) :]
        return next(filter(None, (self._split_of_step.get(step.partition(".")[0]) for step in steps)), None)

    def find(self, cell: str, folder: str, split: str | None, heading: str, kind: str | None = None) -> Found:
        """`folder` is the table's, and `split` the row's. They and `heading` choose among files of a name."""
        given = as_text(cell).replace("\\", "/")
        path = posixpath.normpath(posixpath.join(folder, given))
        if path.startswith("/"):
            tops = (f"{top.as_posix().rstrip('/')}/" for top in (self.top.absolute(), self.top.resolve()))
            path = next((path.removeprefix(top) for top in tops if path.startswith(top)), path)
        if exact := self._at(path):
            return exact
        if path.startswith(("/", "../")) and kind_named(path) and os.path.isfile(self.top / path):  # noqa: PTH113
            raise BadInput(
                f"the row names {cell!r}, which is outside the source", "give the table itself as the path"
            )
        found = self._by_name(posixpath.normpath(given), path, split, heading, kind)
        if len(found) > 1:
            raise BadInput(
                f"the row names {cell!r}, which may be {first_few([as_text(file.name) for file in found])}",
                "write the whole path, with its folder and suffix",
            )
        if not found:
            raise BadInput(f"the row names {cell!r}, which is missing or not among the media", _MISSING_HINT)
        return found[0]

    def _at(self, path: str) -> Found | None:
        alike = self._by_stem.get(_stem(path.rpartition("/")[2]), ())
        return next((file for file in alike if as_text(file.name) == path), None)

    def _by_name(
        self, given: str, path: str, split: str | None, heading: str, kind: str | None
    ) -> list[Found]:
        filename, is_id = given.rpartition("/")[2], not kind_named(given)
        alike = self._by_stem.get(_stem(f"{filename}.id" if is_id else filename), [])
        paths = {
            file: [posixpath.splitext(p)[0] if is_id else p for p in (name, *unpacked(name))]
            for file in alike
            if kind in (None, file.kind) and (name := as_text(file.name))
        }
        found = [file for file in paths if any(self._fits(own, given) for own in paths[file])]
        if not found and is_id and given.isdigit():
            # A spreadsheet drops the zeros in front of 000042.
            found = list(paths)
        if (
            len(found) > 1
            and len(exact := [file for file in found if path in paths[file]]) == 1
            and not is_id
        ):
            return exact
        if "/" not in given and self._has_twins:
            found = [file for file in found if _role(file.folder) == _role(heading)]
        if "/" not in given or len(found) > 1:
            found = self._of_split(found, split)
        best = min((_RANKS.index(file.kind) for file in found), default=0)
        return [file for file in found if _RANKS.index(file.kind) == best]

    def _fits(self, own: str, given: str) -> bool:
        """A table may leave out the first folders of a path, or have those of the machine it was made on."""
        return (
            f"/{own}".endswith(f"/{given}")
            or f"/{given}".endswith(f"/{self.top.name}/{own}")
            or ("/" in own and given.endswith(f"/{own}"))
        )

    def _of_split(self, found: list[Found], split: str | None) -> list[Found]:
        """Ids often start anew in each split. Validation rows are often taken from the folder `train`."""
        having = set(self._split_of_step.values())
        if split in having and len(having) > 1:
            return [file for file in found if self.split_of(file) in (split, None)]
        if split == "test" or len(found) < 2:
            return found
        return [file for file in found if self.split_of(file) != "test"]


class FinderBeside(Finder):
    """For a table that is given alone. Its folder may be a home, so that is listed only as far as needed."""

    def __init__(self, scan: Scan) -> None:
        super().__init__(scan)
        self.top = scan.source.parent
        self._files: list[Found] = []
        self._listed: set[str] = set()

    def files(self) -> Iterator[Found]:
        return iter(self._files)

    def may_hold_ids(self, everywhere: bool) -> None:
        for child in sorted(self.top.iterdir()):
            likely = split_named(child.name) or not _MEDIA_FOLDERS.isdisjoint(words(child.name))
            if child.name in self._listed or is_hidden(child.name):
                continue
            if child.is_dir() and (everywhere or likely or child.name == self._scan.source.stem):
                self._add(child.name, (f"{child.name}/{entry.name}" for entry in entries(child, 0)))
            elif child.is_file():
                self._add(child.name, [child.name])
        for cached in ("_by_stem", "_split_of_step", "_has_twins"):
            vars(self).pop(cached, None)

    def _add(self, child: str, names: Iterable[str]) -> None:
        self._listed.add(child)
        self._files += (Found(name, kind) for name in names if (kind := kind_named(name)))

    def split_of(self, file: Found) -> str | None:
        steps = split_folders(file.folder.split("/"))
        return super().split_of(file) or next(filter(None, map(steps.get, file.folder.split("/"))), None)

    def _at(self, path: str) -> Found | None:
        if (kind := kind_named(path)) and os.path.isfile(Path(self.top, path)):  # noqa: PTH113  (it never raises)
            return Found(path, kind)
        return super()._at(path)


def _stem(filename: str) -> str:
    stem = filename.rpartition(".")[0]
    return stem.lstrip("0") if stem.isdigit() else stem


@lru_cache(4096)
def _role(name: str) -> str:
    return "mask" if names_mask(name) else "picture" if DEPTH_WORDS.isdisjoint(words(name)) else "depth"
