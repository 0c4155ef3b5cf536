"""Arrays side by side, as rows."""

import json
import posixpath
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from sdcore.errors import BadInput, SourceError
from sdcore.events import Caution, first_few
from sdcore.examples import Columns, Examples
from sdcore.features import Feature
from sdcore.features.annotations.mask import Mask
from sdcore.features.array import Array
from sdcore.features.image import Image
from sdcore.features.nullable import Nullable
from sdcore.features.scalar import ClassLabel, Value
from sdcore.recipes.base import Split
from sdcore.recipes.own.arrays import naming
from sdcore.recipes.own.arrays.stored import Stored, listed, opened
from sdcore.recipes.own.columns import free_names
from sdcore.recipes.own.file_columns import ARRAY_ENDINGS, names_mask
from sdcore.recipes.own.labels import MAX_CLASS_INDEX, Labels, label_findings, written_label
from sdcore.recipes.own.listing import as_text, digest
from sdcore.recipes.own.names import split_named, words
from sdcore.recipes.own.reader import Reader
from sdcore.recipes.own.scan import Scan
from sdcore.recipes.own.tables import TABLE_ENDINGS
from sdcore.schema import DatasetInfo, Features
from sdcore.sources.formats.raw_arrays import RawArray, column_batches, contiguous
from sdcore.store.address import split_rank
from sdcore.store.manifest import Reading

_CHANNELS = (1, 3, 4)
_MOST_MASK_CLASSES = 1 << 16


class Arrays(Reader):
    FLAGS = ("media", "label")
    YIELDS_TO = ("hf", "webdataset", "table")

    @classmethod
    def claims(cls, scan: Scan) -> str | None:
        names = scan.named(*ARRAY_ENDINGS)
        if any(scan.media.values()):
            # A few previews may lie beside x_train.npy.
            filenames = ((name, name.rpartition("/")[2]) for name in names)
            names = [n for n, own in filenames if split_named(own) or words(own)[0] == "x"]
            if len({folder for media in scan.media.values() for folder in media.folders}) > 1:
                return None
        return as_text(names[0]) if names else None

    def __init__(self, scan: Scan, reading: Reading) -> None:
        super().__init__(scan, reading)
        self._notes: list[str | Caution] = []
        found = [array for entry in scan.open(scan.named(*ARRAY_ENDINGS)) for array in listed(entry)]
        self._class_lists = [array for array in found if naming.lists_classes(array) and not array.flaw]
        arrays = [a for a in found if a.shape and 0 not in a.shape and a not in self._class_lists]
        if not arrays:
            flaw = next((f": {array.shown} {array.flaw}" for array in found if array.flaw), "")
            raise SourceError(
                f"{scan.source} holds no npy, npz or HDF5 array with rows{flaw}",
                "save arrays of numbers whose first axis counts the examples",
            )
        if {"indptr", "format"} <= {array.key or as_text(array.file)[:-4] for array in found}:
            raise SourceError(f"{scan.source} holds a sparse matrix of SciPy", "save its .toarray()")
        layout = naming.layout_of(arrays, bool(scan.wrapper), reading.read_as is not None)
        label = reading.label and naming.chosen("--label", reading.label, layout)
        self._media = (
            naming.chosen("--media", reading.media, layout)
            if reading.media
            else naming.media_column(layout, label)
        )
        self._label = label or naming.label_column(layout, self._media)
        self._layout = {
            split: kept
            for split in sorted(layout, key=split_rank)
            if (kept := [self._usable(piece) for piece in layout[split] if self._media in piece])
        }
        self._arrays: dict[str, list[Stored]] = defaultdict(list)
        for piece in self._pieces():
            for name, array in piece.items():
                self._arrays[name].append(array)
        used = {array for arrays in self._arrays.values() for array in arrays}
        self._left = [array for array in found if array not in used and array not in self._class_lists]
        self._labels: Labels | None = None
        self._is_channels_first = False
        # For each column of the arrays, its name in the cache.
        self._names: dict[str, str] = {}
        self.features = self._features()

    def _pieces(self) -> list[dict[str, Stored]]:
        return [piece for pieces in self._layout.values() for piece in pieces]

    def _usable(self, piece: dict[str, Stored]) -> dict[str, Stored]:
        """The arrays that have a value for each of the media, with those first."""
        media, kept = piece[self._media], {}
        for name, array in {self._media: media, **piece}.items():
            is_needed = name in (self._media, self._label)
            fits = array.shape[0] == media.shape[0]
            if array.flaw and (is_needed or (fits and not self.reading.media)):
                raise SourceError(
                    f"{array.shown} {array.flaw}",
                    "save it as an array of numbers or texts"
                    + ", or name the examples with --media" * (not is_needed),
                )
            if is_needed and not fits:
                raise SourceError(
                    f"{media.shown} has {media.shape[0]:,} rows, but {array.shown} has {array.shape[0]:,}",
                    "the first axis must count the examples; --media and --label choose other arrays",
                )
            if fits and not array.flaw:
                kept[name] = array
        return kept

    def _features(self) -> Features:
        own = {self._media: self._media_column()}
        if self._label in self._arrays and self._label != self._media:
            own[self._label] = self._label_column(self._label, own[self._media][1])
        others = [name for name in self._arrays if name not in own]
        names = free_names(others, (name for name, _ in own.values()))
        own |= {
            name: (names[name], self._mask(name, own[self._media][1]) or self._plain(name)) for name in others
        }
        self._names = {name: column for name, (column, _) in own.items()}
        return Features(dict(own.values()))

    def _row_type(self, name: str) -> tuple[tuple[int, ...], np.dtype]:
        first, *others = arrays = self._arrays[name]
        for other in others:
            is_alike = other.shape[1:] == first.shape[1:] or (other.is_flat and first.is_flat)
            if not is_alike or other.is_text != first.is_text:
                raise SourceError(
                    f"{first.shown} is {first.dtype} {first.shape}, but {other.shown} is "
                    f"{other.dtype} {other.shape}",
                    "the rows of a column must be alike in all splits",
                )
        return () if first.is_flat else first.shape[1:], np.result_type(*(array.dtype for array in arrays))

    def _has_gaps(self, name: str) -> bool:
        return len(self._arrays[name]) < len(self._pieces())

    def _plain(self, name: str) -> Feature:
        shape, dtype = self._row_type(name)
        if not shape:
            return Value("string" if dtype.kind in "SU" else dtype.name, nullable=self._has_gaps(name))
        return Nullable(Array(shape, dtype.name)) if self._has_gaps(name) else Array(shape, dtype.name)

    def _media_column(self) -> tuple[str, Feature]:
        shape, dtype = self._row_type(self._media)
        if dtype == np.uint8 and len(shape) == 2 and shape[1] in (3, 4):
            if len(self._arrays) == 1 and not self.reading.given:
                first = self._arrays[self._media][0]
                raise SourceError(
                    f"{first.shown} is {first.shape}, which looks like one picture",
                    "list such files in a table; or pass --read-as arrays if its first axis counts examples",
                )
            return self._media, self._plain(self._media)
        if dtype == np.uint8 and len(shape) == 3 and shape[0] in _CHANNELS and shape[2] not in _CHANNELS:
            self._is_channels_first, shape = True, (*shape[1:], shape[0])
            self._notes.append(f"{self._media} has its channels first, and is stored with them last")
        if dtype == np.uint8 and (len(shape) == 2 or (len(shape) == 3 and shape[2] in _CHANNELS)):
            return "image", Image(shape)
        return self._media, self._plain(self._media)

    def _mask(self, name: str, media: Feature) -> Feature | None:
        """Whole numbers for each pixel of a picture."""
        shape, dtype = self._row_type(name)
        is_named = name == self._label or names_mask(name)
        if not (is_named and isinstance(media, Image) and media.shape and dtype.kind in "biu"):
            return None
        size = media.shape[:2]
        if shape not in (size, (*size, 1), (1, *size)):
            return None
        ids: set[int] = set()
        for values in self._values(self._arrays[name]):
            ids.update(np.unique(values).tolist())
            if min(ids) < 0 or max(ids) >= _MOST_MASK_CLASSES:
                return None
        # With so many greys, y is a picture to be restored.
        if dtype == np.uint8 and len(ids) > 200 and not names_mask(name):
            return None
        mask = Mask(ignore=None if ids - {0} == {255} else 255)
        return Nullable(mask) if self._has_gaps(name) else mask

    def _label_column(self, name: str, media: Feature) -> tuple[str, Feature]:
        if mask := self._mask(name, media):
            return "mask", mask
        shape, dtype = self._row_type(name)
        labels = Labels()
        labels.counts[None] += sum(p[self._media].shape[0] for p in self._pieces() if name not in p)
        for values in self._values([] if shape else self._arrays[name]):
            if dtype.kind == "f" and (values != np.round(values))[values == values].any():
                return "label", self._plain(name)
            for value, count in zip(*np.unique(values, return_counts=True), strict=True):
                labels.counts[_written(value)] += int(count)
            if len(labels.counts) > MAX_CLASS_INDEX:
                return "label", self._plain(name)
        feature = labels.feature()
        if not isinstance(feature, ClassLabel) or (dtype.kind not in "SU" and not labels.are_classes):
            return "label", self._plain(name)
        self._labels = labels
        if labels.is_numbered and self._class_lists:
            lists = {tuple(_text(n) for v in self._values([a]) for n in v.ravel()) for a in self._class_lists}
            if len(lists) > 1 or len(min(lists)) < feature.num_classes:
                self._left += self._class_lists
            else:
                return "label", ClassLabel(min(lists), unlabelled=feature.unlabelled)
        return "label", feature

    def _values(self, arrays: list[Stored]) -> Iterator[np.ndarray]:
        for array in arrays:
            with ExitStack() as stack:
                yield from (columns[""] for _, columns in column_batches({"": self._open(array, stack)}))

    def _open(self, array: Stored, stack: ExitStack) -> RawArray:
        """In an archive each array gets a pass of its own, so that none makes another go back."""
        return opened(next(self.scan.open([array.file])).member, array, stack)

    def _splits(self) -> Mapping[str, Split]:
        return {
            split: Split(sum(piece[self._media].shape[0] for piece in pieces))
            for split, pieces in self._layout.items()
        }

    def _info(self) -> DatasetInfo:
        keys = (self._names[self._media], self._names[self._label]) if self._label in self._names else None
        return DatasetInfo(self.features, supervised_keys=keys)

    def _generate_examples(self, data_path: Path, split: str) -> Examples:
        for piece in self._layout[split]:
            with ExitStack() as stack:
                for rows, columns in column_batches({n: self._open(a, stack) for n, a in piece.items()}):
                    cells = {
                        column: self._cells(name, columns[name]) if name in piece else [None] * len(rows)
                        for name, column in self._names.items()
                    }
                    yield f"{piece[self._media].shown} from row {rows.start}", Columns(cells)

    def _cells(self, name: str, values: np.ndarray) -> Any:
        first = self._arrays[name][0]
        if name == self._media and self._is_channels_first:
            return contiguous(values.transpose(0, 2, 3, 1))
        if self.features[self._names[name]].follows is not None:
            return values[:, 0] if values.ndim == 4 and values.shape[1] == 1 else values
        values = values.reshape(-1) if first.is_flat else values
        if name == self._label and self._labels:
            if values.dtype.kind in "iu":
                return values
            # A word among numbers stays, so that the column refuses it by its row.
            labels = [_written(value) for value in values]
            return labels if self._labels.is_numbered else [None if n is None else str(n) for n in labels]
        return list(map(_text, values)) if first.is_text else values

    def _fingerprint(self, split: str) -> str:
        stamps = dict(self.scan.others.stamps())
        arrays = [
            (array.shown, stamps[array.file]) for piece in self._layout[split] for array in piece.values()
        ]
        return f"{digest(json.dumps([self.features.to_json(), self._names, arrays])):x}"

    def _changed_input(self) -> Path | None:
        return self.scan.changed_file((), lambda name: name.lower().endswith(ARRAY_ENDINGS))

    def _findings(self) -> Iterator[str | Caution]:
        sizes = {split: size.rows or 0 for split, size in self._splits().items()}
        yield f"found {sum(sizes.values()):,} rows: {', '.join(f'{s} {rows:,}' for s, rows in sizes.items())}"
        for name, column in self._names.items():
            shape, dtype = self._row_type(name)
            held = "text" if dtype.kind in "SU" else f"{' x '.join(map(str, shape))} {dtype.name}".strip()
            yield f"{column} is {first_few([array.shown for array in self._arrays[name]], 3)}: {held}"
            if self._has_gaps(name) and not (name == self._label and self._labels):
                yield f"rows without an array for {column} get None"
        if self._label not in self._names:
            yield "no classes; name an array of them with --label"
        elif self._names[self._label] == "label":
            unlabelled = self._labels.counts[None] if self._labels else 0
            yield from label_findings(self.features["label"], self._label, unlabelled)
        yield from self._notes
        for pieces in self._layout.values():
            folders = sorted({posixpath.dirname(as_text(piece[self._media].file)) for piece in pieces})
            if len(folders) > 1 and self._label not in self._names:
                yield Caution(f"the folders of arrays give no classes: {first_few(folders)}")
        if left := [f"{array.shown} {array.flaw or array.shape}" for array in self._left]:
            yield Caution(f"left out arrays that have no usable value for each row: {first_few(left)}")
        if tables := [as_text(name) for name in self.scan.named(*TABLE_ENDINGS)]:
            yield Caution(f"tables beside arrays are not read: {first_few(tables)}")
        names = [name for files in (self.scan.others, *self.scan.media.values()) for name in files.names]
        suffixes = Counter(posixpath.splitext(name)[1].lower() for name in names)
        yield from self.scan.left_out(Counter({s: n for s, n in suffixes.items() if s not in ARRAY_ENDINGS}))


def _text(value: Any) -> str:
    try:
        return value.decode() if isinstance(value, bytes) else str(value)
    except UnicodeError as error:
        raise BadInput(f"{bytes(value)[:40]!r} is not UTF-8 text", "save the texts as UTF-8") from error


def _written(value: Any) -> int | str | None:
    if isinstance(value, bytes | str):
        return written_label(_text(value))
    return written_label(int(value) if np.isfinite(value) else value)
