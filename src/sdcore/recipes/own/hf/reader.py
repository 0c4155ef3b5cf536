"""The reader itself: surveys the columns, and cuts the files into parts."""

import json
import posixpath
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from sdcore.arguments import choice
from sdcore.errors import BadInput, SdError, SourceError, UsageError
from sdcore.events import Caution, first_few
from sdcore.examples import Examples
from sdcore.features.media import KIND_OF_SUFFIX, MEDIA
from sdcore.features.motion import Drawn
from sdcore.features.rows import followed
from sdcore.features.scalar import Value
from sdcore.recipes.base import Split
from sdcore.recipes.own.hf import columns as plain
from sdcore.recipes.own.hf.columns import Classes, Column, column_of, free_name, kind_of, storage_type
from sdcore.recipes.own.hf.files import Contents, DataFile
from sdcore.recipes.own.hf.layout import (
    data_files,
    find_layout,
    is_data,
    is_description,
    missing_shards,
    rival_shards,
)
from sdcore.recipes.own.hf.media import KIND_OF_TYPE, Media
from sdcore.recipes.own.hf.objects import FORMS, ObjectField, Objects
from sdcore.recipes.own.listing import as_text, digest, stamp_of
from sdcore.recipes.own.names import split_named
from sdcore.recipes.own.reader import Reader
from sdcore.recipes.own.scan import Scan
from sdcore.schema import DatasetInfo, Features
from sdcore.store.address import check_name
from sdcore.store.manifest import Reading

_APART = "prepare each by itself, giving its file or folder as the path"
_SAMPLED_ROWS = 64
# The pictures beside the data that may be those of its README.
_MOST_FIGURES = 10
# Parts grow from the first size to the second: small data uses every core, and large data has few files.
# They shrink again towards the end, so that no core waits for the last.
_PART_BYTES = 16 << 20, 200 << 20


class Piece(NamedTuple):
    """Neighbouring groups of one file. With no groups, the file is missing."""

    file: DataFile
    groups: range
    first_row: int


class HuggingFace(Reader):
    FLAGS = ("config", "boxes", "drawn_on", "media", "label")
    OUTRANKS = ("table", "arrays")

    @classmethod
    def claims(cls, scan: Scan) -> str | None:
        files = [file for file in data_files(scan) if posixpath.basename(file.name) != "metadata.parquet"]
        if not files:
            packed = [name for name in scan.others.names if is_data(name)]
            return packed[0] if packed and not any(scan.media.values()) else None
        loose = sum(len(listing.names) for listing in scan.media.values())
        # A file that cannot be read is claimed where nothing else could be meant, and fails by name.
        with suppress(SdError), closing(files[0].batches()) as batches:
            for column in next(batches, ()):
                if plain.is_file(kind := storage_type(column.type)):
                    return files[0].name
                text = column[0].as_py() if plain.is_text(kind) and len(column) else None
                if (
                    text
                    and posixpath.splitext(text)[1].lower() in KIND_OF_SUFFIX
                    and not _has_bytes(files[0])
                ):
                    return None
            if not files[0].contents().is_of_datasets:
                return None if loose or _has_other_tables(scan) else files[0].name
        only_figures = loose <= _MOST_FIGURES and scan.named("readme.md")
        return files[0].name if not loose or only_figures or scan.named("dataset_info.json") else None

    def __init__(self, scan: Scan, reading: Reading) -> None:
        super().__init__(scan, reading)
        if reading.boxes is not None:
            choice("--boxes", reading.boxes, tuple(FORMS))
        self.layout = layout = find_layout(scan, reading.config)
        self.config = layout.config and check_name(layout.config, "config")
        self.DEFAULT_CONFIG = layout.default_config  # type: ignore[misc]
        self._contents = {file: file.contents() for split in layout.splits for file in layout.files(split)}
        self._rows = {
            check_name(split, "split"): sum(
                g.rows for f in layout.files(split) for g in self._contents[f].groups
            )
            for split in layout.splits
        }
        if not any(self._rows.values()):
            raise SourceError(f"{self.path} has no rows", "check that the source is the right one")
        self._check_counts()
        columns = self._columns()
        self._survey(columns)
        self.columns = self._named(columns)
        self.features = Features({name: column.whole_feature() for name, column in self.columns.items()})
        media = [column for column in columns if isinstance(column, Media)]
        self._stamp = sum(column.stamp for column in media)
        self._main = min(media, key=lambda column: column.picture is not None, default=None)
        self._has_names = bool(self._main and self._main.has_names and "file_name" not in self.features)
        if self._has_names:
            self.features["file_name"] = Value("string")
        self._notes = [note for column in self.columns.values() for note in column.notes()]

    def __getstate__(self) -> dict[str, Any]:
        return {k: v for k, v in super().__getstate__().items() if k not in ("_contents", "layout")}

    def _check_counts(self) -> None:
        for split, names in self.layout.splits.items():
            stated, rows = self.layout.stated_rows.get(split), self._rows[split]
            if stated == rows:
                continue
            if rivals := rival_shards(names):
                raise SourceError(
                    f"{rivals[0]} and {rivals[1]} are of two uploads, so {split} may hold rows twice",
                    "delete the files of the earlier one; if both belong, take -of- out of its files' names",
                )
            if stated is not None:
                told = f"README.md gives {split} {stated:,} rows, but its files hold {rows:,}"
                self.layout.notes.append(Caution(told))

    def _batches(
        self, file: DataFile, groups: range | None = None, columns: list[str] | None = None
    ) -> Iterator[pa.RecordBatch]:
        """With nulls for the columns that the file's split lacks."""
        for batch in file.batches(groups, columns):
            for name, kind in self._lacking.get(file, {}).items():
                batch = batch.append_column(name, pa.nulls(len(batch), storage_type(kind)))
            yield batch

    # Columns

    def _columns(self) -> list[Column]:
        filled = {file: found for file, found in self._contents.items() if any(g.rows for g in found.groups)}
        schema, described = _common_schema(filled, self.layout.described)
        self._lacking = {
            file: {name: schema[name] for name in absent}
            for file, found in filled.items()
            if (absent := [name for name in schema if name not in found.schema.names])
        }
        for split in self._rows:
            self._check_lacking(split, [file for file in self.layout.files(split) if file in filled])
        for name, own in next(iter(filled.values())).described.items():
            if _class_names(own) not in ([], _class_names(described[name])):
                told = f"{name}: the data files have other class names than the README, whose names are taken"
                self.layout.notes.append(Caution(told))
        for flag in ("media", "label"):
            if (name := getattr(self.reading, flag)) is not None and name not in schema:
                raise UsageError(
                    f"--{flag} {name}: there is no such column", f"use {first_few([*schema], 40)}"
                )
        columns = [self._column(name, kind, described.get(name)) for name, kind in schema.items()]
        self._sample([column for column in columns if isinstance(column, Media)])
        pictures = [column for column in columns if isinstance(column, Media) and column.kind == "image"]
        main = min(pictures, key=lambda c: (c.name != "image", c.looks_like_mask, c.is_deep), default=None)
        for other in pictures:
            other.picture = None if other is main else main
        if main:
            columns = [Objects.over(column, main, self.reading.boxes) or column for column in columns]
            self._sample([column for column in columns if isinstance(column, Objects)])
        if self.reading.boxes and not any(isinstance(column, Objects) for column in columns):
            raise UsageError(f"{self.path} has no column of boxes and classes", "leave out --boxes")
        return columns

    def _check_lacking(self, split: str, files: list[DataFile]) -> None:
        lacking = [self._lacking.get(file, {}).keys() for file in files]
        for file, own in zip(files, lacking, strict=True):
            if different := own ^ lacking[0]:
                raise _unlike(files[0], file, min(different))
        if any(lacking):
            told = f"{split} lacks these columns, which read as None or -1 there: {first_few([*lacking[0]])}"
            self.layout.notes.append(Caution(told))

    def _column(self, name: str, kind: pa.DataType, described: Any) -> Column:
        stored, said = storage_type(kind), kind_of(described)
        holds_files = plain.is_file(stored) or plain.is_binary(stored)
        if name == self.reading.media and not holds_files:
            raise UsageError(
                f"--media {name}: it holds {stored}, not files", "for paths, pass --read-as table"
            )
        if holds_files and (said in KIND_OF_TYPE or name == self.reading.media or plain.is_file(stored)):
            return Media(name, stored, described if said else {}, self.layout.top)
        if name == self.reading.label and said != "ClassLabel":
            if not plain.is_text(stored) and not pa.types.is_integer(stored):
                raise UsageError(
                    f"--label {name}: it holds {stored}", "name a column of text or whole numbers"
                )
            return Classes(name, None)
        return column_of(name, kind, described, is_whole=True)

    def _sample(self, columns: list[Any]) -> None:
        for split in self._rows if columns else ():
            left = _SAMPLED_ROWS
            names = [column.name for column in columns]
            for batch in (b for file in self.layout.files(split) for b in self._batches(file, None, names)):
                for column in columns:
                    column.sample(batch[column.name][:left])
                if (left := left - len(batch)) <= 0:
                    break

    def _survey(self, columns: list[Column]) -> None:
        for file in self._contents:
            for batch in self._batches(file, None, [column.surveyed for column in columns]):
                for column in columns:
                    column.see(batch[column.name])

    def _named(self, columns: list[Column]) -> dict[str, Column]:
        """By their names in the cache."""
        reserved = {key for c in columns if isinstance(c, Media) and c.kind for key in MEDIA[c.kind].reserved}
        given = {column.name for column in columns}
        named: dict[str, Column] = {}
        for column in columns:
            named[free_name(column.name, reserved | named.keys() | given - {column.name})] = column
            for key in column.rest if isinstance(column, Objects) else ():
                name = free_name(f"{column.name}_{key}", reserved | named.keys() | given)
                named[name] = ObjectField(column, key)  # type: ignore[arg-type]
        return named

    # What the build asks

    def _splits(self) -> Mapping[str, Split]:
        return {split: Split(rows + len(self._missing(split))) for split, rows in self._rows.items() if rows}

    def _missing(self, split: str) -> list[str]:
        return missing_shards(self.layout.splits[split]) if self.path.is_dir() else []

    def _info(self) -> DatasetInfo:
        card = self.layout.card
        labels = [name for name, feature in self.features.items() if feature.class_names]
        main = next((name for name, column in self.columns.items() if column is self._main), None)
        label = self.reading.label if self.reading.label in labels else next(iter(labels), None)
        return DatasetInfo(
            self.features,
            description=card.pretty_name,
            supervised_keys=(main, label) if main and label else None,
            license=(card.license if isinstance(card.license, str) else ", ".join(card.license)) or None,
        )

    def _findings(self) -> Iterator[str | Caution]:
        counts = ", ".join(f"{split} {rows:,}" for split, rows in self._rows.items() if rows)
        total = sum(self._rows.values())
        yield f"found {total:,} row{'s' * (total != 1)}: {counts}"
        yield from self.layout.notes
        if empty := [split for split, rows in self._rows.items() if not rows]:
            yield Caution(f"these splits have no rows, and are left out: {first_few(empty)}")
        if missing := [name for split in self._rows for name in self._missing(split)]:
            yield Caution(f"these shards are missing: {first_few(missing)}")
        if any("=" in posixpath.dirname(file.name) for file in self._contents):
            yield Caution("the values in folder names such as year=2020 give no column")
        for name, column in self.columns.items():
            if name != column.name and not isinstance(column, ObjectField):
                yield f"the column {column.name} is called {name}"
        yield from self._notes
        for column in (column for column in self.columns.values() if type(column) is plain.Scalars):
            if column.dtype == "binary":
                yield f"{column.name}: stored as plain bytes; --media {column.name} reads them as files"
            elif column.name == "label" and column.dtype.startswith(("int", "uint", "string")):
                yield "label: the files record no class names; --label label makes classes of its values"
        others = (name for name in self.scan.others.names if not is_data(name) and not is_description(name))
        # Outside its snapshot, the hub's cache has only its own records.
        inside = (name for name in others if (self.path / name).is_relative_to(self.layout.top))
        ignored = Counter(posixpath.splitext(name)[1].lower() for name in inside)
        if not self._stamp:
            ignored.update(
                posixpath.splitext(n)[1].lower() for m in self.scan.media.values() for n in m.names
            )
        if self.path.is_dir():
            yield from self.scan.left_out(ignored)

    def _fingerprint(self, split: str) -> str:
        stamps = [(file.name, stamp_of(str(file.path))[0]) for file in self.layout.files(split)]
        forms = [column.form for column in self.columns.values() if isinstance(column, Objects)]
        facts = [self.features.to_json(), stamps, forms, self.reading.drawn_on, self._stamp]
        return f"{digest(json.dumps(facts)):x}"

    def _changed_input(self) -> Path | None:
        return self.scan.changed_file(list(MEDIA) if self._stamp else (), is_data)

    def _pieces(self, split: str) -> list[Piece]:
        pieces = [Piece(DataFile(self.layout.top, name), range(0), 0) for name in self._missing(split)]
        left = sum(group.size for file in self.layout.files(split) for group in self._contents[file].groups)
        least, most = _PART_BYTES
        for file in self.layout.files(split):
            groups = self._contents[file].groups
            start = size = first_row = rows = 0
            for stop, group in enumerate(groups, 1):
                size, rows, left = size + group.size, rows + group.rows, left - group.size
                if size >= min(least << len(pieces) // 8, most, max(left // 8, least)) or stop == len(groups):
                    pieces += [Piece(file, range(start, stop), first_row)] if rows else []
                    start, size, first_row, rows = stop, 0, first_row + rows, 0
        return pieces

    def _parts(self, data_path: Path, split: str) -> list[Piece] | None:
        """A group cannot be shared out, so where they are huge one reader deals the rows to the workers."""
        groups = (group for file in self.layout.files(split) for group in self._contents[file].groups)
        return None if any(group.size > _PART_BYTES[1] for group in groups) else self._pieces(split)

    def _generate_examples(self, data_path: Path, split: str) -> Examples:
        for piece in self._pieces(split):
            yield from self._generate_part(data_path, split, piece)

    def _generate_part(self, data_path: Path, split: str, part: Piece) -> Examples:
        name, number = as_text(part.file.name), part.first_row
        if not part.groups:
            hint = "download it, or build from the shards that are here with --on-error skip"
            yield name, BadInput("this shard is missing", hint)
            return
        for batch in self._batches(part.file, part.groups):
            values = {new: column.whole_values(batch[column.name]) for new, column in self.columns.items()}
            for new in followed(self.features) if self.reading.drawn_on else ():
                drawn_on: Any = self.reading.drawn_on
                values[new] = [v if isinstance(v, BadInput) else Drawn(v, drawn_on) for v in values[new]]
            if self._main and self._has_names:
                values["file_name"] = [path or "" for path in self._main.paths(batch[self._main.name])]
            for cells in zip(*values.values(), strict=True):
                problem = next((cell for cell in cells if isinstance(cell, BadInput)), None)
                yield f"{name} row {number}", problem or dict(zip(values, cells, strict=True))
                number += 1


def _has_other_tables(scan: Scan) -> bool:
    """Arrays that cells may name, or a split in another format, which `table` reads."""
    tables = scan.named(".csv", ".tsv", ".jsonl")
    return bool(scan.named(".npy")) or any(split_named(posixpath.basename(name)) for name in tables)


def _has_bytes(file: DataFile) -> bool:
    return "binary" in file.contents().schema.to_string(False, False, False)


def _common_schema(
    files: Mapping[DataFile, Contents], overriding: dict[str, Any]
) -> tuple[dict[str, pa.DataType], dict[str, Any]]:
    """The type and the description of each column. Files that disagree would give one number two meanings."""
    first = max(files, key=lambda file: len(files[file].schema))
    schema, described = files[first].schema, files[first].described | overriding
    if len({*schema.names}) < len(schema):
        raise SourceError(f"{first.path} has two columns of one name", "rename one")
    for file, found in files.items():
        if different := {*found.schema.names} - {*schema.names}:
            raise _unlike(first, file, min(different))
        try:
            schema = pa.unify_schemas([schema, found.schema], promote_options="permissive")
        except pa.ArrowException as error:
            raise SourceError(
                f"{first.name} and {file.name} differ in a column's type: {error}", _APART
            ) from error
        for name, own in (found.described | overriding).items():
            if _class_names(own) != _class_names(described.setdefault(name, own)):
                raise SourceError(f"{first.name} and {file.name} give {name!r} different class names", _APART)
    return {field.name: field.type for field in schema}, described


def _unlike(one: DataFile, other: DataFile, column: str) -> SourceError:
    return SourceError(f"only one of {one.name} and {other.name} has the column {column!r}", _APART)


def _class_names(described: Any) -> list[Any]:
    if kind_of(described) == "ClassLabel":
        return [described.get("names")]
    inner = described.values() if isinstance(described, dict) else described
    return [n for each in inner for n in _class_names(each)] if isinstance(described, dict | list) else []
