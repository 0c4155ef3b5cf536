"""`--read-as webdataset`: tars in which neighbouring files form a row."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from sdcore.errors import BadInput, SourceError
from sdcore.events import Caution
from sdcore.examples import Example, Routed
from sdcore.features import Feature
from sdcore.recipes.own.classes import ClassFolders
from sdcore.recipes.own.columns import TypedColumn
from sdcore.recipes.own.file_columns import find_leaders
from sdcore.recipes.own.listing import Entry, Listing, as_text, content, entries
from sdcore.recipes.own.samples import Sample, samples, shard_folder
from sdcore.recipes.own.scan import Scan, is_metadata
from sdcore.recipes.own.tables import Row
from sdcore.recipes.own.tree import FolderTree, SplitAndClass


class Shards(ClassFolders):
    FLAGS = ("drawn_on",)

    @classmethod
    def claims(cls, scan: Scan) -> str | None:
        return scan.shards.sign

    def _listing(self) -> Listing:
        shards = self.scan.shards
        if not shards.listing:
            raise SourceError(f"{self.path} holds no tar with WebDataset samples", "leave out --read-as")
        if shards.error:
            raise shards.error
        self._columns = {column.name: column for column in shards.fields.values()}
        find_leaders(self._columns.values())
        self._label_in_shards = shards.labels.feature()
        return shards.listing

    def _tree(self) -> FolderTree:
        tree = super()._tree()
        if not any(place.split == "train" for place in tree.places.values()) and len(tree.classes) < 2:
            # shard-0000.tar beside val-0000.tar.
            rest = SplitAndClass("train", None)
            tree.places = {folder: tree.places.get(folder, rest) for folder in self.listing.folders}
        return tree

    def _noun(self) -> str:
        return "WebDataset samples"

    def _file_features(self) -> dict[str, Feature]:
        return {name: column.feature(self._gaps(name) > 0) for name, column in self._columns.items()}

    def _gaps(self, name: str) -> int:
        return len(self.listing) - self.scan.shards.count(self._columns[name])

    def _own_columns(self) -> dict[str, TypedColumn]:
        return self.scan.shards.columns.columns(len(self.listing))

    def _label(self, has_label_column: bool) -> Feature | None:
        return self._label_in_shards or super()._label(has_label_column=True)

    def _label_findings(self) -> Iterator[str]:
        if not self._label_in_shards:
            yield from super()._label_findings()
        elif not self._label_in_shards.class_names:
            yield "a .cls number is negative or a million or more, so label holds plain numbers"
        elif count := self.scan.shards.labels.counts[None]:
            yield f"samples whose .cls file is absent, empty or -1 get the label -1: {count:,}"

    def _findings(self) -> Iterator[str | Caution]:
        yield from super()._findings()
        for name, column in self._columns.items():
            yield from column.findings(name)
            if column.takes_gaps and (gaps := self._gaps(name)):
                yield Caution(f"samples without a file for {name} get None: {gaps:,}")

    def _ignored(self) -> Counter[str]:
        return self.scan.suffixes() - self.scan.shards.files_used

    def _barren_class_folders(self) -> list[str]:
        return [] if self._label_in_shards else super()._barren_class_folders()

    def _file_rows(self, places: Mapping[str, SplitAndClass]) -> Routed:
        fields = self.scan.shards.fields
        in_tars = (e for e in entries(self.path, self.scan.depth) if e.in_tar and not is_metadata(e.name))

        def read(extension: str, entry: Entry) -> Any:
            is_wanted = extension in fields and shard_folder(entry) in places
            return content(entry, fields[extension].kind) if is_wanted else None

        for sample in samples(in_tars, read):
            if sample.is_row and sample.main.folder in places:
                split, label = places[sample.main.folder]
                try:
                    row: Example = self._sample_row(sample, label)
                except BadInput as error:
                    row = error
                yield split, as_text(sample.main.name), row

    def _sample_row(self, sample: Sample, label: int | str | None) -> Row:
        if sample.fault:
            raise sample.fault
        shards = self.scan.shards
        contents = {c.name: sample.contents[own] for own, c in shards.fields.items() if own in sample.files}
        values = {
            n: column.value(contents.get(n), self.reading.drawn_on) for n, column in self._columns.items()
        }
        if self._label_in_shards:
            label = shards.labels.stored(sample.label(), sample.files.get("cls", sample.main).name)
        return self._row(values, sample.main.name, label, sample.cells())
