"""What a scanned source becomes: its splits, classes and columns."""

import json
from collections import Counter
from collections.abc import Iterator

from sdcore.events import Caution, first_few
from sdcore.features import Feature
from sdcore.features.media import MEDIA
from sdcore.features.scalar import ClassLabel, Value
from sdcore.recipes.own.columns import TypedColumn
from sdcore.recipes.own.listing import as_text, digest
from sdcore.recipes.own.metadata import UnmatchedRow
from sdcore.recipes.own.scan import Scan, count_by_suffix
from sdcore.recipes.own.tree import SPLITS, FolderTree
from sdcore.schema import Features
from sdcore.sources.archives.names import Omission, is_visible
from sdcore.sources.archives.split_folders import split_and_rest


class Plan:
    def __init__(self, scan: Scan) -> None:
        self.scan = scan
        self.tree = FolderTree(dict.fromkeys(scan.listing.folders), wrapped=bool(scan.wrapper))
        self._undescribed = scan.metadata.match(scan.listing.names)
        self.rows: Counter[str] = Counter()
        self._unlabelled = 0
        for folder, count in Counter(scan.listing.folders).items():
            if place := self.tree.places.get(folder):
                self.rows[place.split] += count
                self._unlabelled += count if place.label is None else 0
        self.splits = [split for split in SPLITS if self.rows[split]]

        described = scan.metadata.survey.columns(len(scan.metadata) + self._undescribed)
        columns = (scan.shards.columns.columns(len(scan.listing)) if scan.shards else {}) | described
        of_shards = scan.shards.label_feature() if scan.shards else None
        self.labels_in_shards = of_shards is not None
        self.label = of_shards or self._class_label(has_label_column="label" in columns)
        self.features = Features({name: self._feature(kind) for name, kind in scan.fields.items()})
        if self.label:
            self.features["label"] = self.label
        self.features["file_name"] = Value("string")
        # Each column of the metadata, by its name in the cache: its name in the metadata, and its type.
        self.columns: dict[str, tuple[str, TypedColumn]] = {}
        taken = set(self.features).union(*(MEDIA[name].reserved for name in scan.fields if name in MEDIA))
        for given, column in columns.items():
            name = given
            while name in taken or name.startswith("_row") or (name != given and name in columns):
                name = f"metadata_{name}"
            taken.add(name)
            self.columns[name] = (given, column)
            self.features[name] = column.feature

    def _feature(self, kind: str | None) -> Feature:
        return MEDIA[kind].feature(self.scan.largest[kind]) if kind else Value("binary", nullable=True)

    def _class_label(self, has_label_column: bool) -> ClassLabel | None:
        names = self.tree.classes
        # A lone folder such as `images` or `shards` is no class where the labels are evidently elsewhere.
        if not names or (len(names) == 1 and (has_label_column or self.scan.shards or self.scan.depth)):
            return None
        return ClassLabel(names, unlabelled=self._unlabelled > 0)

    def problems(self, split: str) -> Iterator[UnmatchedRow]:
        """Rows that describe no file. Each belongs to the split that its path names, else to the first."""
        for problem in self.scan.metadata.problems:
            named = split_and_rest(problem.path.split("/")[:-1])[0]
            if split == (named if named in self.splits else self.splits[0]):
                yield problem

    def fingerprint(self, split: str) -> str:
        listing, metadata = self.scan.listing, self.scan.metadata
        total = digest(json.dumps(self.features.to_json()))
        for name, folder, of_file in zip(listing.names, listing.folders, listing.digests, strict=True):
            place = self.tree.places.get(folder)
            if place and place.split == split:
                total += digest(f"{of_file} {place.label} {sorted(metadata.cells(name).items())}")
        total += sum(digest(problem.error.message) for problem in self.problems(split))
        return f"{total:x}"

    def findings(self) -> Iterator[str | Caution]:
        scan = self.scan
        noun = "WebDataset samples" if scan.shards else MEDIA[next(iter(scan.fields))].noun
        counts = ", ".join(f"{split} {self.rows[split]:,}" for split in self.splits)
        yield f"found {self.rows.total():,} {noun}: {counts}"
        if self.label and (names := self.label.class_names):
            yield f"{len(names):,} {'class' if len(names) == 1 else 'classes'}: {first_few(names)}"
            if scan.shards and self.labels_in_shards and (count := scan.shards.labels[None]):
                yield f"samples whose .cls file is absent, empty or -1 get the label -1: {count:,}"
            elif self._unlabelled and not self.labels_in_shards:
                yield f"files in no class folder get the label -1: {self._unlabelled:,}"
        elif self.label:
            yield "a .cls number is negative or a million or more, so label holds plain numbers"
        else:
            yield "no classes"
        if name := self.tree.class_named_like_split:
            yield f"the folder {name} is not taken for a split: it lies among other classes"
        yield from self._metadata_findings()
        if outside := len(scan.listing) - self.rows.total():
            pairs = zip(scan.listing.names, scan.listing.folders, strict=True)
            example = next(name for name, folder in pairs if folder not in self.tree.places)
            yield Caution(
                f"ignored {outside:,} outside the folders of the splits, such as {as_text(example)}"
            )
        if ignored := scan.ignored.total():
            yield f"ignored {ignored:,} other file{'s' * (ignored != 1)}: {count_by_suffix(scan.ignored)}"
        if scan.archives:
            yield Caution("archives beside media files are not opened: give one as the path to read it")
        for why, count in scan.omitted.items():
            line = f"left out {why.value}: {count:,}, such as {as_text(scan.first_omitted[why])}"
            # In a tar, a file that has two names is a link under the second.
            yield Caution(f"{line}; unpack the archive to take them") if why is Omission.PACKED_LINK else line
        named = {split_and_rest(folder.split("/"))[0] for folder in scan.folders if is_visible(folder)}
        if not self.tree.class_named_like_split and (empty := sorted(filter(None, named - {*self.splits}))):
            yield Caution(f"the folders of these splits hold no {noun}: {', '.join(empty)}")
        if not scan.source.is_dir() or scan.depth:
            repeated = [as_text(name) for name, count in Counter(scan.listing.names).items() if count > 1]
            if repeated:
                yield Caution(
                    f"each copy is a row of files that an archive holds twice: {first_few(repeated)}"
                )
        if barren := self._barren_class_folders():
            yield Caution(f"these folders hold no {noun}, so they are no classes: {first_few(barren)}")

    def _barren_class_folders(self) -> list[str]:
        """Beside the folders of classes, those whose name is no class, as where a disk is not mounted."""
        if not self.label or self.labels_in_shards:
            return []
        parents, classes = self.tree.parents_of_classes, set(self.tree.classes)
        barren = set()
        for steps in (folder.split("/") for folder in self.scan.folders if is_visible(folder)):
            for level, name in enumerate(steps):
                if tuple(steps[:level]) in parents and as_text(name) not in classes:
                    barren.add(as_text("/".join(steps[: level + 1])))
        return sorted(barren)

    def _metadata_findings(self) -> Iterator[str]:
        if self.columns:
            columns = [f"{name} ({column.description})" for name, (_, column) in self.columns.items()]
            yield f"metadata columns: {', '.join(columns[:30])}{', ...' if len(columns) > 30 else ''}"
        for name, (given, _) in self.columns.items():
            if name != given:
                yield f"the name {given} is taken, so that column of the metadata is called {name}"
        if self.scan.metadata.tables and self._undescribed:
            yield f"files with no row in the metadata get nulls: {self._undescribed:,}"
        if problems := self.scan.metadata.problems:
            yield f"rows of the metadata that name no media file: {len(problems):,}"
