"""What the recipes of one large HDF5 file share."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import ClassVar

from sdcore.recipes.base import BaseDatasetBuilder, Columns, Examples
from sdcore.sources.archives.member import Member
from sdcore.sources.archives.picking import asset_file
from sdcore.sources.formats.hdf5 import open_hdf5, opens_in_place
from sdcore.sources.formats.npy import read_npz
from sdcore.sources.formats.raw_arrays import RawArray, column_batches, row_ranges


class Hdf5Rows(BaseDatasetBuilder):
    """Workers each read a range of rows. A packaging without random access is read in one pass instead."""

    # By column, the dataset's name and the shape of a row. In an npz, "_" stands for "/".
    DATASETS: ClassVar[Mapping[str, tuple[str, tuple[int, ...]]]]

    def _finish(self, columns: Columns, rows: range, split: str) -> None:
        """Change a batch from what the file holds to what the cache holds."""

    def _file(self, key: str) -> Member:
        asset = self._source().assets[key]
        return asset_file(self.files[key], asset.name, *(other.name for other in asset.alternatives))

    @contextmanager
    def _arrays(self, split: str) -> Iterator[dict[str, RawArray]]:
        file, names = self._file(split), [name for name, _ in self.DATASETS.values()]
        if file.suffix == ".npz":
            yield self._checked(read_npz(file, name.replace("/", "_")) for name in names)
        else:
            with open_hdf5(file, *names) as arrays:
                yield self._checked(arrays)

    def _checked(self, arrays: Iterable[RawArray]) -> dict[str, RawArray]:
        pairs = zip(self.DATASETS.items(), arrays, strict=True)
        return {column: array.expect(*shape) for (column, (_, shape)), array in pairs}

    def _parts(self, data_path: Path, split: str) -> list[range] | None:
        if not opens_in_place(self._file(split)):
            return None
        with self._arrays(split) as arrays:
            return row_ranges(arrays["image"])

    def _generate_part(self, data_path: Path, split: str, part: range | None) -> Examples:
        with self._arrays(split) as arrays:
            for rows, columns in column_batches(arrays, part):
                self._finish(columns, rows, split)
                yield f"{arrays['image'].where} from row {rows.start}", columns

    def _generate_examples(self, data_path: Path, split: str) -> Examples:
        return self._generate_part(data_path, split, None)
