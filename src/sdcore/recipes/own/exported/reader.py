"""Reads an export back, with the columns that its description gives."""

import itertools
import json
import posixpath
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from sdcore.errors import BadInput, SourceError
from sdcore.events import Caution, first_few
from sdcore.examples import Examples
from sdcore.features.media import KINDS
from sdcore.recipes.base import Split
from sdcore.recipes.own.exported.description import NAME, Shard, beside, is_inside, read_description, records
from sdcore.recipes.own.exported.forms import File
from sdcore.recipes.own.hf.files import DataFile
from sdcore.recipes.own.listing import as_text, digest, stamp_of
from sdcore.recipes.own.reader import Reader
from sdcore.recipes.own.scan import Scan
from sdcore.schema import DatasetInfo
from sdcore.sources.archives import members
from sdcore.store.files.hashing import sha256_of
from sdcore.store.manifest import Reading

_AGAIN = "copy or export it again; another --read-as takes the files as they are"


class Export(Reader):
    @classmethod
    def claims(cls, scan: Scan) -> str | None:
        return next((name for name in (NAME, f"{scan.wrapper}/{NAME}") if name in scan.named(NAME)), None)

    def __init__(self, scan: Scan, reading: Reading) -> None:
        super().__init__(scan, reading)
        if not self.path.is_dir():
            raise SourceError(f"{self.path} is not a folder", "unpack the export, and give its folder")
        self.description = read_description(self.path)
        self.table = self.description.table
        self._rows = {split: sum(map(self._count, each)) for split, each in self.description.splits.items()}

    def _count(self, shard: Shard) -> int:
        path = self.path / shard.path
        # The metadata of a folder is there to be edited.
        is_edited = self.description.to == "folder" and path.is_file()
        return sum(1 for _ in records(path)) if is_edited else shard.rows

    def _splits(self) -> Mapping[str, Split]:
        return {split: Split(rows) for split, rows in self._rows.items()}

    def _info(self) -> DatasetInfo:
        return DatasetInfo(self.table.features, **vars(self.description.about))

    def _on_disk(self) -> dict[str, int]:
        """Each file, with a digest that changes when it does."""
        if self.scan.depth:
            return {name: digest(stamp_of(str(self.path / name))[0]) for name in self._top_names()}
        return {
            n: d for listing in (*self.scan.media.values(), self.scan.others) for n, d in listing.stamps()
        }

    def _top_names(self) -> list[str]:
        return [path.name for path in self.path.glob("[!.]*")]

    def _findings(self) -> Iterator[str | Caution]:
        description = self.description
        counts = ", ".join(f"{split} {count:,}" for split, count in self._rows.items())
        yield f"found an export of {description.name} to {description.to}: {counts}"
        for split, shards in description.splits.items():
            if (exported := sum(shard.rows for shard in shards)) != self._rows[split]:
                yield Caution(f"{shards[0].path} lists {self._rows[split]:,} rows, and had {exported:,}")
        if others := sorted(self._on_disk().keys() - description.own_files(self.path)):
            named = first_few([as_text(name) for name in others], 3)
            yield Caution(f"ignored files that are no part of the export: {len(others):,}, such as {named}")

    def _fingerprint(self, split: str) -> str:
        return f"{sum(self._on_disk().values()):x}"

    def _changed_input(self) -> Path | None:
        return self.scan.changed_file(KINDS, lambda name: True)

    def _generate_examples(self, data_path: Path, split: str) -> Examples:
        rows = {"parquet": self._parquet_rows, "webdataset": self._tar_rows, "folder": self._folder_rows}
        for shard in self.description.splits[split]:
            path = self.path / shard.path
            if not path.is_file():
                raise SourceError(f"{path} is missing", _AGAIN)
            if self.description.to != "folder" and sha256_of(path) != shard.sha256:
                raise SourceError(f"{path} is not as it was exported: its SHA-256 differs", _AGAIN)
            yield from rows[self.description.to](shard)

    def _parquet_rows(self, shard: Shard) -> Examples:
        forms, numbers = self.table.forms, itertools.count()
        for batch in DataFile(self.path, shard.path).batches():
            columns = [
                [None if cell is None else form.value(cell) for cell in form.cells(batch[name])]
                for name, form in forms.items()
            ]
            for values in zip(*columns, strict=True):
                yield f"{shard.path} row {next(numbers)}", dict(zip(forms, values, strict=True))

    def _tar_rows(self, shard: Shard) -> Examples:
        table = self.table
        columns = {"" if name == table.main else word: name for name, word in table.words.items()}
        for key, sample in itertools.groupby(members(self.path / shard.path), lambda m: m.name.split(".")[0]):
            files: dict[str, File] = {}
            record: dict[str, Any] = {}
            for member in sample:
                if member.name == f"{key}.json":
                    record |= json.loads(member.read())
                elif member.name == f"{key}.cls":
                    record[table.keys[str(table.label)]] = int(member.read())
                else:
                    files[columns[member.stem.partition(".")[2]]] = File(member.read(), member.suffix)
            yield f"{shard.path}/{key}", table.join(files, record)

    def _folder_rows(self, shard: Shard) -> Examples:
        for line, record in records(self.path / shard.path):
            given = {name: record.pop(key, None) for name, key in self.table.path_keys.items()}
            paths = {name: beside(shard.path, str(path)) for name, path in given.items() if path is not None}
            files = {
                name: File(self.path / path, posixpath.splitext(path)[1]) for name, path in paths.items()
            }
            outside = [path for path in paths.values() if not is_inside(path)]
            row = (
                BadInput(f"{outside[0]!r} is outside the export")
                if outside
                else self.table.join(files, record)
            )
            yield f"{shard.path} line {line}", row
