"""The recipe behind `sd prepare PATH`: a folder, zip or tar of media files, or WebDataset shards."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from sdcore.errors import BadInput, SourceError
from sdcore.events import Caution
from sdcore.examples import Routed
from sdcore.features.image.decoding import MAX_FILE_BYTES
from sdcore.features.video.values import VideoFile
from sdcore.recipes.base import BaseDatasetBuilder, Example, Examples, Split
from sdcore.recipes.own.listing import Entry, as_text, entries
from sdcore.recipes.own.plan import Plan
from sdcore.recipes.own.scan import scan
from sdcore.recipes.own.tables import TABLE_NAMES, Row
from sdcore.recipes.own.tree import SplitAndClass
from sdcore.recipes.own.webdataset import Sample, samples
from sdcore.schema import DatasetInfo, Version
from sdcore.sources.archives.member import MAX_READ_BYTES


class FolderRecipe(BaseDatasetBuilder):
    """The source is scanned once, at the first question about it."""

    VERSION = Version("1.0.0")

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.path = Path(path).expanduser().absolute()

    @cached_property
    def _plan(self) -> Plan:
        if not self.path.exists():
            raise SourceError(f"{self.path} does not exist", "give a folder, a zip or a tar of media files")
        return Plan(scan(self.path))

    def _findings(self) -> Iterable[str | Caution]:
        return list(self._plan.findings())

    def _splits(self) -> Mapping[str, Split]:
        plan = self._plan
        return {split: Split(plan.rows[split] + len(list(plan.problems(split)))) for split in plan.splits}

    def _fingerprint(self, split: str) -> str:
        return self._plan.fingerprint(split)

    def _changed_input(self) -> Path | None:
        return self._plan.scan.changed_file()

    def _info(self) -> DatasetInfo:
        plan = self._plan
        keys = (next(iter(plan.features)), "label") if plan.label else None
        return DatasetInfo(plan.features, supervised_keys=keys)

    def _generate_examples(self, data_path: Path, split: str) -> Examples:
        return ((key, example) for _, key, example in self._rows([split]))

    def _generate_routed(self, splits: Sequence[str]) -> Routed | None:
        return None if self._is_loose else self._rows(splits)

    @property
    def _is_loose(self) -> bool:
        return self.path.is_dir() and not self._plan.scan.depth

    def _rows(self, splits: Sequence[str]) -> Routed:
        plan = self._plan
        # These come first, so that a mistake in the metadata stops a build before it has taken any time.
        for split in splits:
            for problem in plan.problems(split):
                yield split, problem.where, problem.error
        places = {folder: place for folder, place in plan.tree.places.items() if place.split in splits}
        if self._is_loose:
            yield from self._loose_rows(places)
            return
        files = entries(self.path, plan.scan.depth)
        yield from self._shard_rows(files, places) if plan.scan.shards else self._packed_rows(files, places)

    def _loose_rows(self, places: Mapping[str, SplitAndClass]) -> Routed:
        (column,), listing = self._plan.scan.fields, self._plan.scan.listing
        for name, folder in zip(listing.names, listing.folders, strict=True):
            if place := places.get(folder):
                yield place.split, as_text(name), self._row({column: self.path / name}, name, place.label, {})

    def _packed_rows(self, files: Iterable[Entry], places: Mapping[str, SplitAndClass]) -> Routed:
        (column,) = self._plan.scan.fields
        for entry in files:
            if entry.folder in places and column in entry.kinds:
                split, label = places[entry.folder]
                value = _content(entry, column)
                row = (
                    value
                    if isinstance(value, BadInput)
                    else self._row({column: value}, entry.name, label, {})
                )
                yield split, as_text(entry.name), row

    def _shard_rows(self, files: Iterable[Entry], places: Mapping[str, SplitAndClass]) -> Routed:
        fields = self._plan.scan.fields
        in_tars = (e for e in files if e.in_tar and e.member.filename.lower() not in TABLE_NAMES)

        def read(field: str, entry: Entry) -> Any:
            return _content(entry, fields[field]) if field in fields and entry.folder in places else None

        for sample in samples(in_tars, read):
            if (media := sample.media) and (entry := sample.files[media[0]]).folder in places:
                split, label = places[entry.folder]
                try:
                    row: Example = self._sample_row(sample, entry.name, label)
                except BadInput as error:
                    row = error
                yield split, as_text(entry.name), row

    def _sample_row(self, sample: Sample, name: str, label: int | str | None) -> Row:
        values = {field: sample.contents.get(field) for field in self._plan.scan.fields}
        for field, kind in self._plan.scan.fields.items():
            if isinstance(value := values[field], BadInput):
                raise value
            if value is None and kind:
                raise BadInput(f"the sample has no file for {field!r}, which most samples have")
        if (shards := self._plan.scan.shards) and self._plan.labels_in_shards:
            label = shards.label_of(sample)
        return self._row(values, name, label, sample.cells())

    def _row(self, row: Row, name: str, label: int | str | None, cells: Row) -> Row:
        plan = self._plan
        if plan.label:
            row["label"] = label
        row["file_name"] = as_text(name.removeprefix(f"{plan.scan.wrapper}/"))
        if plan.columns:
            cells = cells | plan.scan.metadata.cells(name)
            for column_name, (given, column) in plan.columns.items():
                row[column_name] = column.convert(cells.get(given))
        return row


def _content(entry: Entry, kind: str | None) -> Any:
    """The value of a file in an archive. Its declared size is checked first, so a bomb is never inflated."""
    limit = MAX_FILE_BYTES if kind == "image" else MAX_READ_BYTES
    if entry.member.size > limit:
        return BadInput(
            f"the file has {entry.member.size:,} bytes, over the limit of {limit:,}",
            "unpack the archive and prepare the folder" if kind == "video" else None,
        )
    if kind == "video":
        return VideoFile(entry.member.read(), entry.member.suffix, as_text(entry.member.filename))
    return entry.member.read()
