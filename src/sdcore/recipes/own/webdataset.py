"""`--read-as webdataset`: tars in which neighbouring files form a row."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from sdcore.errors import BadInput, SourceError
from sdcore.examples import Example, Routed
from sdcore.features import Feature
from sdcore.features.media import MEDIA
from sdcore.features.scalar import Value
from sdcore.recipes.own.classes import ClassFolders
from sdcore.recipes.own.columns import TypedColumn
from sdcore.recipes.own.listing import Entry, Listing, as_text, content, entries
from sdcore.recipes.own.samples import Sample, samples
from sdcore.recipes.own.scan import Scan, is_metadata
from sdcore.recipes.own.tables import Row
from sdcore.recipes.own.tree import SplitAndClass


class Shards(ClassFolders):
    @classmethod
    def claims(cls, scan: Scan) -> str | None:
        return "neighbouring files in a tar share a name" if scan.shards.is_webdataset else None

    def _listing(self) -> Listing:
        if not self.scan.shards.listing:
            raise SourceError(f"{self.path} holds no tar with WebDataset samples", "leave out --read-as")
        # The columns that files fill, each with its kind of media; None means plain bytes.
        self._fields = self.scan.shards.fields
        self._label_in_shards = self.scan.shards.label_feature()
        return self.scan.shards.listing

    def _noun(self) -> str:
        return "WebDataset samples"

    def _file_features(self) -> dict[str, Feature]:
        media = self.scan.media
        return {
            name: MEDIA[kind].feature(media[kind].largest) if kind else Value("binary", nullable=True)
            for name, kind in self._fields.items()
        }

    def _own_columns(self) -> dict[str, TypedColumn]:
        return self.scan.shards.columns.columns(len(self.listing))

    def _label(self, has_label_column: bool) -> Feature | None:
        return self._label_in_shards or super()._label(has_label_column=True)

    def _label_findings(self) -> Iterator[str]:
        if not self._label_in_shards:
            yield from super()._label_findings()
        elif not self._label_in_shards.class_names:
            yield "a .cls number is negative or a million or more, so label holds plain numbers"
        elif count := self.scan.shards.labels[None]:
            yield f"samples whose .cls file is absent, empty or -1 get the label -1: {count:,}"

    def _ignored(self) -> Counter[str]:
        return self.scan.suffixes() - self.scan.shards.files_used

    def _barren_class_folders(self) -> list[str]:
        return [] if self._label_in_shards else super()._barren_class_folders()

    def _file_rows(self, places: Mapping[str, SplitAndClass]) -> Routed:
        fields = self._fields
        in_tars = (e for e in entries(self.path, self.scan.depth) if e.in_tar and not is_metadata(e.name))

        def read(field: str, entry: Entry) -> Any:
            return content(entry, fields[field]) if field in fields and entry.folder in places else None

        for sample in samples(in_tars, read):
            if (media := sample.media) and (entry := sample.files[media[0]]).folder in places:
                split, label = places[entry.folder]
                try:
                    row: Example = self._sample_row(sample, entry.name, label)
                except BadInput as error:
                    row = error
                yield split, as_text(entry.name), row

    def _sample_row(self, sample: Sample, name: str, label: int | str | None) -> Row:
        values = {field: sample.contents.get(field) for field in self._fields}
        for field, kind in self._fields.items():
            if isinstance(value := values[field], BadInput):
                raise value
            if value is None and kind:
                raise BadInput(f"the sample has no file for {field!r}, which most samples have")
        if self._label_in_shards:
            label = self.scan.shards.label_of(sample)
        return self._row(values, name, label, sample.cells())
