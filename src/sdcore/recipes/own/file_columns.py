"""The type of a column whose cells are files: media, masks, depth maps or arrays."""

import io
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np

from sdcore.errors import BadInput, SdError
from sdcore.events import Caution
from sdcore.features import Feature
from sdcore.features.annotations.mask import Mask
from sdcore.features.array import Array
from sdcore.features.image import Image
from sdcore.features.image.decoding import MAX_FILE_BYTES, pillow
from sdcore.features.image.planes import given_plane
from sdcore.features.media import MEDIA
from sdcore.features.motion import Drawn
from sdcore.features.nullable import Nullable
from sdcore.features.scalar import Value
from sdcore.recipes.own.names import DEPTH_WORDS, MASK_WORDS, PICTURE_WORDS, words
from sdcore.sources.archives import Member
from sdcore.sources.formats.npy import npy_header

ARRAY = "array"
ARRAY_ENDINGS = (".npy", ".npz", ".h5", ".hdf5")
_HEADERS_READ = 1000
_PICTURES_DECODED = 32
# Restoration tasks call their clean picture "ground truth". It has more greys than a mask has classes.
_ALSO_FOR_PICTURES = frozenset(["gt", "gts", "groundtruth", "label", "labels"])
_MOST_IDS = 64


def names_mask(name: str) -> bool:
    return not MASK_WORDS.isdisjoint(words(name))


class FileColumn:
    """`kind` is one of media, `ARRAY`, or None for plain bytes. `see` the files, then ask for the rest."""

    def __init__(self, name: str, kind: str | None) -> None:
        self.name, self.kind = name, kind
        self.largest = 0
        # The column `image` reads as a folder's pictures would.
        self._is_plain = name == "image"
        # Whether an earlier column holds the picture that this one may describe.
        self.has_leader = False
        self._seen = 0
        self._modes: set[str] = set()
        self._ids: set[int] = set()
        self._has_colours = False
        self._arrays: set[tuple[tuple[int, ...], np.dtype]] = set()

    @property
    def wants_more(self) -> bool:
        """Whether `see` would look inside another file."""
        return self.kind == ARRAY or (
            self.kind == "image" and not self._is_plain and self._seen < _HEADERS_READ
        )

    def see(self, member: Member) -> None:
        """A damaged file is passed over here. The build meets it again, and reports it by name."""
        self.largest = max(self.largest, member.size)
        if not self.wants_more:
            return
        self._seen += 1
        if self.kind == ARRAY:
            with suppress(SdError):
                shape, _, dtype = npy_header(member.open(), member.where)
                self._arrays.add((shape, dtype))
        elif member.suffix in (".jpg", ".jpeg") or member.size > MAX_FILE_BYTES:
            self._modes.add("photo")
        else:
            # Pillow raises a dozen unrelated exception types on bad bytes.
            with suppress(Exception):
                self._see_picture(member)

    def _see_picture(self, member: Member) -> None:
        decodes = self._seen <= _PICTURES_DECODED and names_mask(self.name)
        data = member.read() if decodes else None
        picture = pillow().open(member.open() if data is None else io.BytesIO(data))
        self._modes.add("deep" if picture.mode.startswith("I") else picture.mode)
        if data is not None:
            picture.load()
            try:
                self._ids.update(np.unique(given_plane(data)[0]).tolist())
            except BadInput:
                self._has_colours = True

    @cached_property
    def _feature(self) -> Feature:
        if self.kind == ARRAY:
            return self._array_feature() or Value("binary")
        if self.kind is None:
            return Value("binary")
        if self.kind == "image" and self._modes:
            if self._is_mask:
                return Mask(ignore=None if self._ids - {0} == {255} else 255)
            if "deep" in self._modes and self._modes <= {"deep", "L"}:
                return Image(mode="I;16")
        return MEDIA[self.kind].feature(self.largest)

    @property
    def _is_mask(self) -> bool:
        said = MASK_WORDS.intersection(words(self.name))
        if not said or self._has_colours or "photo" in self._modes:
            return self._modes == {"P"} and self.has_leader and PICTURE_WORDS.isdisjoint(words(self.name))
        return "P" in self._modes or not said <= _ALSO_FOR_PICTURES or len(self._ids) <= _MOST_IDS

    def _array_feature(self) -> Feature | None:
        shapes, dtypes = {shape for shape, _ in self._arrays}, {dtype for _, dtype in self._arrays}
        if len({(len(s), s[1:]) for s in shapes}) != 1 or any(dtype.kind not in "biuf" for dtype in dtypes):
            return None
        shape, dtype = max(shapes), np.result_type(*dtypes)
        if 0 in shape or dtype.itemsize > 8:
            return None
        if not shape:
            return Value(dtype.name)
        return Array(shape if len(shapes) == 1 else (None, *shape[1:]), dtype.name)

    def feature(self, has_gaps: bool) -> Feature:
        if isinstance(self._feature, Value):
            return Value(self._feature.dtype, nullable=has_gaps or self.kind is None)
        return Nullable(self._feature) if has_gaps and self.takes_gaps else self._feature

    @property
    def takes_gaps(self) -> bool:
        return self.kind not in ("video", "series")

    def value(self, content: Any, drawn_on: Any) -> Any:
        """From a file's path or content."""
        if isinstance(content, BadInput):
            raise content
        if content is None and not self.takes_gaps:
            raise BadInput(f"it has no file for {self.name!r}, and a recording or a video cannot be absent")
        if content is None:
            return None
        if self.kind == ARRAY:
            data = content if isinstance(content, bytes) else content.read_bytes()
            try:
                return data if self._feature == Value("binary") else _array(data)
            except (SdError, ValueError) as error:
                raise BadInput(f"the file of {self.name!r} is no usable .npy file: {error}") from error
        return Drawn(content, drawn_on) if drawn_on and self._feature.follows is not None else content

    def findings(self, column: str) -> Iterator[str | Caution]:
        if isinstance(self._feature, Mask):
            yield f"{column} holds masks, whose ids stay exact"
        elif self._feature.follows is not None:
            yield f"{column} holds 16-bit pictures, whose values stay exact"
        elif self.kind == ARRAY and self._feature == Value("binary"):
            yield Caution(
                f"{column} holds each .npy file's bytes: they are not all numbers, or differ in more than "
                "their first side"
            )
        elif self.kind is None:
            yield f"{column} holds each file's bytes"
        elif self.kind == ARRAY and self.has_leader and any(len(shape) > 1 for shape, _ in self._arrays):
            if (MASK_WORDS | DEPTH_WORDS) & set(words(self.name)) - _ALSO_FOR_PICTURES:
                yield Caution(
                    f"{column} holds arrays, which no step or --resize moves; PNG files would follow"
                )
        elif self._modes:
            if "deep" in self._modes:
                yield Caution(f"{column} mixes 16-bit grey with other pictures, so all read as 8-bit RGB")
            elif MASK_WORDS.intersection(words(self.name)) - _ALSO_FOR_PICTURES:
                yield Caution(f"{column} holds colours or JPEGs, not class ids, so it reads as RGB pictures")


def find_leaders(columns: Iterable[FileColumn]) -> None:
    has_picture = False
    for column in columns:
        column.has_leader, has_picture = has_picture, has_picture or column.kind == "image"


def _array(data: bytes) -> np.ndarray:
    """Unlike `np.load`, it allocates nothing on the header's word."""
    stream: Any = io.BufferedReader(io.BytesIO(data))
    shape, column_major, dtype = npy_header(stream, "it")
    return np.frombuffer(data, dtype, offset=stream.tell()).reshape(shape, order="F" if column_major else "C")
