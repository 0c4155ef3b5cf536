"""Columns of pictures, masks, recordings and videos."""

import posixpath
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from sdcore import features
from sdcore.errors import BadInput
from sdcore.events import Caution
from sdcore.features import Feature
from sdcore.features.image.decoding import CHANNELS, load_picture, open_picture
from sdcore.features.image.encoding import file_bytes
from sdcore.features.image.planes import given_plane
from sdcore.features.media import KIND_OF_SUFFIX, MEDIA
from sdcore.features.video.stream import holds_pictures
from sdcore.features.video.values import VideoFile
from sdcore.recipes.own.hf.columns import Column, is_file, storage
from sdcore.recipes.own.listing import digest, stamp_of
from sdcore.recipes.own.names import MASK_WORDS, words

KIND_OF_TYPE = {"Image": "image", "Audio": "series", "Video": "video"}
_GREYS = {"1", "L"}


class Media(Column):
    """A cell is a file's bytes, or a dict of its `bytes` and `path`. With no bytes, the path leads to it."""

    def __init__(self, name: str, arrow_type: pa.DataType, described: dict[str, Any], top: Path) -> None:
        super().__init__(name)
        self.kind = KIND_OF_TYPE.get(described.get("_type", ""))
        self.has_names = False
        # Changes when a file does that a path leads to.
        self.stamp = 0
        self.picture: Media | None = None
        # Of the sampled pictures: Pillow's modes, and each one's height and width.
        self.modes: set[str] = set()
        self.sizes: list[tuple[int, int] | None] = []
        self._has_paths, self._described, self._top = is_file(arrow_type), described, top
        self._is_linked, self._are_ids, self._largest = False, True, 0
        self._is_named_mask = not MASK_WORDS.isdisjoint(words(name))

    @property
    def surveyed(self) -> str:
        return f"{self.name}.path" if self._has_paths else self.name

    def sample(self, array: pa.Array) -> None:
        for content, path in zip(self._contents(array), self.paths(array), strict=True):
            self._is_linked |= isinstance(content, Path)
            self.sizes.append(None)
            if content is None or isinstance(content, BadInput):
                continue
            # A bad file fails the build under its row's name.
            with suppress(BadInput, OSError):
                size = content.stat().st_size if isinstance(content, Path) else len(content)
                self._largest = max(self._largest, size)
                self.kind = self.kind or _kind_of_file(content, path)
                if self.kind == "image":
                    self._sample_picture(file_bytes(content))

    def _sample_picture(self, data: bytes) -> None:
        picture = open_picture(data)
        self.modes.add("RGBA" if picture.has_transparency_data and picture.mode != "P" else picture.mode)
        self.sizes[-1] = picture.height, picture.width
        if self._is_named_mask and self._are_ids:
            picture.verify()
            self._are_ids = False
            given_plane(data)
            self._are_ids = True

    def see(self, array: pa.Array) -> None:
        super().see(array)
        for path in filter(None, self.paths(array)):
            self.has_names = True
            if self._is_linked:
                self.stamp += digest(stamp_of(str(self._top / path))[0])

    @property
    def looks_like_mask(self) -> bool:
        return self.kind == "image" and self._is_named_mask

    @property
    def is_mask(self) -> bool:
        if not (self.looks_like_mask and self.picture and self._are_ids and self.modes):
            return False
        pairs = [(own, its) for own, its in zip(self.sizes, self.picture.sizes, strict=True) if own and its]
        return 2 * sum(sorted(own) == sorted(its) for own, its in pairs) > len(pairs)

    @property
    def is_deep(self) -> bool:
        return bool(self.modes) and all(mode.startswith(("I", "F")) for mode in self.modes)

    @cached_property
    def _float_size(self) -> tuple[int, int] | None:
        """`datasets` saves an array of floats, such as depths in metres, as a TIFF."""
        sizes = {*filter(None, self.sizes)}
        is_array = self.modes == {"F"} and self.picture and len(sizes) == 1 and not self.is_mask
        return sizes.pop() if is_array else None

    def feature(self) -> Feature:
        if self._float_size:
            numbers: Feature = features.Array(self._float_size, "float32")
            return numbers
        if self.kind != "image":
            return MEDIA[self.kind].feature(self._largest) if self.kind else features.Value("binary", True)
        if self.is_mask and self.picture:
            mask: Feature = features.Mask()
            return mask
        if (mode := self._described.get("mode")) not in CHANNELS:
            if self.modes and all(mode.startswith("I") for mode in self.modes):
                mode = "I;16"
            else:
                # One mode for all, so that the odd grey photo collates with the rest.
                mode = None if self.modes <= _GREYS or "RGBA" in self.modes else "RGB"
        picture: Feature = features.Image(mode=mode)
        return picture

    def whole_feature(self) -> Feature:
        return super().whole_feature() if self.kind == "image" else self.feature()

    def paths(self, array: pa.Array) -> list[str | None]:
        if not self._has_paths:
            return [None] * len(array)
        array = storage(array)
        return list(array.flatten()[array.type.get_field_index("path")].to_pylist())

    def values(self, array: pa.Array) -> list[Any]:
        contents = self._contents(array)
        if self._float_size:
            return [self._floats(each) if isinstance(each, bytes | Path) else each for each in contents]
        if self.kind != "video":
            return contents
        names = (posixpath.basename(path or "") for path in self.paths(array))
        return [
            VideoFile(content, posixpath.splitext(name)[1], name) if isinstance(content, bytes) else content
            for content, name in zip(contents, names, strict=True)
        ]

    def _floats(self, content: bytes | Path) -> np.ndarray | BadInput:
        try:
            picture = load_picture(file_bytes(content))
            if picture.mode != "F":
                raise BadInput(f"the first rows hold floats, but this is a picture of mode {picture.mode}")
        except BadInput as error:
            return BadInput(f"field {self.name!r}: {error.message}", error.hint)
        return np.asarray(picture)

    def whole_values(self, array: pa.Array) -> list[Any]:
        if self.kind is None:
            return [file_bytes(v) if isinstance(v, Path) else v for v in self.values(array)]
        may_lack = self.kind == "image" and self.nulls
        absent = None if may_lack else BadInput(f"field {self.name!r}: the row has no file")
        return [absent if value is None else value for value in self.values(array)]

    def _contents(self, array: pa.Array) -> list[Any]:
        cells = storage(array).to_pylist()
        if not self._has_paths:
            return list(cells)
        return [
            cell and (self._linked(cell["path"]) if cell["bytes"] is None else cell["bytes"])
            for cell in cells
        ]

    def _linked(self, given: str | None) -> Path | BadInput | None:
        if not given:
            return None
        path = Path(posixpath.normpath(self._top / given))
        if "://" not in given and path.is_relative_to(self._top):
            return path
        return BadInput(
            f"field {self.name!r}: the row holds only the path {given!r}, which is outside {self._top}",
            "prepare a folder that holds those files too, or embed them: save_to_disk and push_to_hub do",
        )

    def notes(self) -> Iterator[str | Caution]:
        if self.is_mask and self.picture:
            yield f"{self.name}: read as class ids for each pixel of {self.picture.name}"
        elif self._float_size:
            yield Caution(f"{self.name} holds floats, so it is an Array: steps and --resize will not move it")
        elif "F" in self.modes:
            yield Caution(f"{self.name} holds floats, and reads in 8 bits, with 0 as black and 1 as white")
        elif self.looks_like_mask and self.picture:
            why = "has colours or is JPEG" if not self._are_ids else f"is not the size of {self.picture.name}"
            yield Caution(f"{self.name} {why}, so it is an Image and no Mask: steps will not move it along")
        elif self.modes == {"P"} and (self.picture or self.looks_like_mask):
            yield Caution(
                f"{self.name} has a palette, and reads as its colours: "
                "for class ids it needs a name such as mask, beside a column of pictures"
            )
        if self.kind is None:
            yield Caution(f"{self.name}: these files are no known media, and are stored as plain bytes")
        if self.nulls:
            yield f"{self.name}: rows without a file: {self.nulls:,}"
        if str(rate := self._described.get("sampling_rate")).isdecimal():
            yield f"{self.name}: each recording keeps its own rate; `datasets` resamples them to {rate} Hz"


def _kind_of_file(content: bytes | Path, path: str | None) -> str | None:
    if path:
        return KIND_OF_SUFFIX.get(posixpath.splitext(path)[1].lower())
    with suppress(BadInput):
        open_picture(file_bytes(content))
        return "image"
    return {True: "video", False: "series", None: None}[holds_pictures(content)]
