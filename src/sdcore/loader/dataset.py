"""`StableDataset`: a read-only view of one split. Every method that returns a dataset copies no rows."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from sdcore.errors import UsageError
from sdcore.features.base import Reading, torch_module
from sdcore.layouts.backend import Backend
from sdcore.loader.batches import Batches
from sdcore.loader.formatting import Formatter, Request, Row, cut
from sdcore.loader.order import Shuffle, check_epoch
from sdcore.loader.reader import Reader
from sdcore.loader.sampler import Sampler
from sdcore.loader.selection import Selection
from sdcore.loader.shared_counter import SharedCounter
from sdcore.loader.tables import arrow_table
from sdcore.schema import DatasetInfo, Features
from sdcore.user_code import call

if TYPE_CHECKING:
    import pyarrow as pa

    from sdcore.features.video.decode_config import VideoDecodeConfig
    from sdcore.loader.dataset_dict import StableDatasetDict
    from sdcore.loader.iterable import IterableView

_FORMATS = (None, "numpy", "torch", "raw")
# Plain iteration reads about this much at once.
_ITERATION_BYTES = 1 << 20
# Rows are gathered many at a time, which spreads Lance's fixed cost. They are decoded few at a time, as
# tensors that were made together share their storage, and a pickle of one holds all of it.
_GATHERED, _DECODED = 1 << 16, 64


class StableDataset:
    """Rows by position. It stays on the build that it opened, and pickles as paths. Get one from `load`."""

    def __init__(self, backend: Backend) -> None:
        reading = Reading(backend.build.folder, verify=backend.build.verify)
        self._reader = Reader(
            backend, {name: name for name in backend.features}, Formatter(backend.features, reading)
        )
        self._selection = Selection(range(len(backend)))
        # The epoch of seeded draws, which a sampler moves too; and the one that `set_epoch` last chose.
        self._epoch = SharedCounter()
        self._chosen_epoch = 0

    def _view(self, selection: Selection | None = None, **reader: Any) -> StableDataset:
        view = object.__new__(type(self))
        view._reader = replace(self._reader, **reader)
        view._selection = self._selection if selection is None else selection
        view._epoch, view._chosen_epoch = SharedCounter(self._chosen_epoch), self._chosen_epoch
        return view

    def _formatted(self, **changes: Any) -> StableDataset:
        return self._view(formatter=replace(self._reader.formatter, **changes))

    # What it holds

    def __len__(self) -> int:
        return len(self._selection)

    @property
    def num_rows(self) -> int:
        return len(self)

    @property
    def features(self) -> Features:
        return Features(self._reader.formatter.features)

    @property
    def column_names(self) -> list[str]:
        return list(self._reader.columns)

    @property
    def info(self) -> DatasetInfo:
        manifest = self._reader.backend.build.manifest
        return DatasetInfo(self.features, config_name=manifest.config, **vars(manifest.about))

    @property
    def table(self) -> pa.Table:
        """The stored rows of this view as Arrow data."""
        return arrow_table(self._reader, self._selection)

    def __repr__(self) -> str:
        manifest = self._reader.backend.build.manifest
        holds = f"{len(self)} rows, columns {self.column_names}"
        return f"StableDataset({manifest.address} {manifest.split}, {holds})"

    # Reading

    def __getitem__(self, key: Any) -> Any:
        """An integer gives a row; a slice or several integers a view; a column's name its values."""
        rows = self._selection.rows
        if type(key) is int and 0 <= key < len(rows):
            return self._reader.row(int(rows[key]), key, self._epoch.value)
        if isinstance(key, str):
            return self.select_columns([key])._view(piping=None, transform=None)._column(key)
        if not isinstance(key, int) and (isinstance(key, slice | range) or np.ndim(key)):
            return self.select(key)
        position = self._selection.position(key)
        return self._reader.row(int(rows[position]), position, self._epoch.value)

    def __getitems__(self, keys: Iterable[int]) -> list[Any]:
        """Many rows in one gather. A DataLoader calls it for each batch."""
        return self._reader.rows(self._request(keys))

    def _request(self, keys: Iterable[int]) -> Request:
        positions = self._selection.positions(keys)
        return Request(self._selection.indices(positions), positions, self._epoch.value)

    def _column(self, name: str) -> list[Any]:
        """The values of a view that has this one column, and neither pipeline nor transform."""
        reader, feature = self._reader, self.features[name]
        if reader.formatter.video_decode:
            return [row[name] for row in self]
        # Plain cells take less room than the values that are made of them, however large the other columns.
        plain = (
            feature.kind in ("Value", "ClassLabel", "Sequence") and getattr(feature, "dtype", "") != "binary"
        )
        block = _GATHERED if plain else reader.backend.rows_within(16 * _ITERATION_BYTES, reader.stored_names)
        values: list[Any] = []
        for start in range(0, len(self), block):
            request = self._request(np.arange(start, min(start + block, len(self))))
            cells = reader.backend.at_epoch(request.epoch).column(request.indices, reader.columns[name])
            for at in range(0, len(cells), _DECODED):
                values.extend(reader.formatter.values(name, cells[at : at + _DECODED]))
        return values

    def __iter__(self) -> Iterator[Any]:
        return self._rows_at(range(len(self)))

    def _rows_at(self, positions: Sequence[int] | np.ndarray) -> Iterator[Any]:
        reader, manifest = self._reader, self._reader.backend.build.manifest
        # Decoded video, and what a pipeline makes, can be any size.
        unbounded = reader.piping or reader.formatter.video_decode or manifest.layout == "lance-video-frames"
        step = 1 if unbounded else min(max(_ITERATION_BYTES // manifest.bytes_per_row, 1), _DECODED)
        # Few enough that the first row comes at once.
        block = min(reader.backend.rows_within(_ITERATION_BYTES, reader.stored_names), _GATHERED // 16)
        for start in range(0, len(positions), block):
            request = self._request(positions[start : start + block])
            stored = reader.gather(request.indices, request.epoch)
            for at in range(0, len(request.indices), step):
                some = request.cut(at, at + step)._replace(epoch=self._epoch.value)
                yield from reader.rows(some, cut(stored, at, at + step))

    @property
    def epoch(self) -> int:
        return self._epoch.value

    def set_epoch(self, epoch: int) -> None:
        """Change the seeded draws and shuffles of this view, in running DataLoader workers too."""
        self._epoch.value = self._chosen_epoch = check_epoch(epoch)

    def batches(
        self,
        batch_size: int,
        shuffle: Shuffle = False,
        seed: int = 0,
        *,
        rank: int | None = None,
        world_size: int | None = None,
        drop_last: bool = False,
        exact: bool = False,
        threads: int = 0,
    ) -> Batches:
        """Whole batches, each a dict of arrays: the fast path. `batch_size` is per rank."""
        return Batches(self, batch_size, shuffle, seed, rank, world_size, drop_last, exact, threads)

    def make_sampler(
        self,
        kind: str = "random",
        seed: int = 0,
        within_shard: str = "random",
        *,
        rank: int | None = None,
        world_size: int | None = None,
        exact: bool = False,
    ) -> Sampler:
        """The order of `batches` for a stock DataLoader. `kind` is random, shard_shuffle or sequential."""
        return Sampler(self, kind, seed, within_shard, rank, world_size, exact)

    def as_iterable(
        self,
        shuffle: Shuffle = False,
        seed: int = 0,
        buffer_size: int | None = None,
        transform: Callable[[Any], Any] | None = None,
        *,
        batch_size: int = 1,
        rank: int | None = None,
        world_size: int | None = None,
        exact: bool = False,
    ) -> IterableView:
        """A torch IterableDataset in the order of `batches`, given the DataLoader's `batch_size`.

        `buffer_size` is accepted for stable-datasets' sake: the shuffle is exact and needs no buffer.
        """
        from sdcore.loader.iterable import IterableView

        return IterableView(self, shuffle, seed, transform, batch_size, rank, world_size, exact)

    def iter_epoch(self, shuffle_shards: bool = True, seed: int | None = None) -> Iterator[Any]:
        """Every row once, shard by shard, each shard in its stored order."""
        seed = int(np.random.default_rng().integers(1 << 32)) if seed is None else seed
        kind = "shard_shuffle" if shuffle_shards else "sequential"
        return self._rows_at(list(self.make_sampler(kind, seed, "sequential", rank=0, world_size=1)))

    # Views of how rows are read

    def with_format(self, format: str | None) -> StableDataset:
        """None gives Python objects and PIL images, "numpy" arrays, "torch" tensors, "raw" stored values."""
        if format not in _FORMATS:
            raise UsageError(f"there is no format {format!r}", f"choose one of {_FORMATS}")
        if format == "torch":
            torch_module()
        reading = replace(self._reader.formatter.reading, format=None if format == "raw" else format)
        return self._formatted(reading=reading, raw=format == "raw")

    def set_decode(self, decode: bool) -> StableDataset:
        """A view that, with False, leaves image files as their bytes."""
        return self._formatted(reading=replace(self._reader.formatter.reading, decode=decode))

    def set_video_decode(
        self, config: VideoDecodeConfig | Mapping[str, Any] | None = None, **overrides: Any
    ) -> StableDataset:
        """A view that decodes a video column as `config` says; with no arguments, one that does not."""
        from sdcore.features.video.decode_config import VideoDecodeConfig

        if config is None and not overrides:
            return self._formatted(video_decode=None)
        if isinstance(config, VideoDecodeConfig):
            config = replace(config, **overrides)
        else:
            config = VideoDecodeConfig(**{**(config or {}), **overrides})
        feature = self.features.get(config.column)
        if (
            feature is None
            or feature.kind != "Video"
            or self._reader.backend.build.manifest.options.video == "frames"
        ):
            raise UsageError(
                f"{self!r} has no column {config.column!r} of video files",
                "name one with column=; frames are decoded already, and `load` takes window options",
            )
        return self._formatted(video_decode=config)

    def with_pipeline(self, steps: Any, seed: int = 0) -> StableDataset:
        """A view that runs `steps` on each row: configs, a Compose, a TOML or JSON file, or None."""
        from sdcore.loader.pipeline import Piping

        return self._view(piping=None if steps is None else Piping(steps, seed))

    def with_transform(self, transform: Callable[[Row], Any] | None) -> StableDataset:
        """A view that passes each row through `transform` last of all. It replaces any earlier one."""
        return self._view(transform=transform)

    # Views of rows

    def select(self, positions: slice | Iterable[int]) -> StableDataset:
        return self._view(self._selection.narrowed(positions))

    def shuffle(self, seed: int | None = 42) -> StableDataset:
        return self.select(np.random.default_rng(seed).permutation(len(self)))

    def filter(
        self, function: Callable[[Any], Any], batched: bool = False, batch_size: int = 1000
    ) -> StableDataset:
        """The rows for which `function` is true. With `batched` it maps a dict of lists to bools."""
        if not batched:
            return self.select([position for position, row in enumerate(self) if call(function, row)])
        kept: list[int] = []
        for start in range(0, len(self), batch_size):
            positions = range(start, min(start + batch_size, len(self)))
            rows = self.__getitems__(positions)
            verdicts = call(function, {name: [row[name] for row in rows] for name in rows[0]})
            kept += [position for position, keep in zip(positions, verdicts, strict=True) if keep]
        return self.select(kept)

    def train_test_split(self, test_size: float = 0.1, seed: int | None = 42) -> StableDatasetDict:
        """`test_size` is a fraction, or as an int a number of rows."""
        from sdcore.loader.dataset_dict import StableDatasetDict

        cut = len(self) - test_size if isinstance(test_size, int) else int(len(self) * (1 - test_size))
        if not 0 < cut < len(self):
            raise UsageError(f"test_size={test_size} leaves one side of {len(self)} rows empty")
        order = np.random.RandomState(seed).permutation(len(self))
        return StableDatasetDict(train=self.select(order[:cut]), test=self.select(order[cut:]))

    # Views of columns

    def select_columns(self, names: str | Iterable[str]) -> StableDataset:
        return self._with_columns({name: name for name in self._known(names)})

    def remove_columns(self, names: str | Iterable[str]) -> StableDataset:
        removed = self._known(names)
        return self.select_columns([name for name in self.column_names if name not in removed])

    def rename_column(self, name: str, new_name: str) -> StableDataset:
        return self.rename_columns({name: new_name})

    def rename_columns(self, new_names: Mapping[str, str]) -> StableDataset:
        self._known(new_names)
        renamed = {new_names.get(name, name): name for name in self.column_names}
        if len(renamed) != len(self.column_names):
            raise UsageError(f"renaming {dict(new_names)} would give two columns one name")
        return self._with_columns(renamed)

    def _known(self, names: str | Iterable[str]) -> list[str]:
        names = [names] if isinstance(names, str) else list(names)
        if unknown := [name for name in names if name not in self._reader.columns]:
            raise KeyError(f"there is no column {unknown[0]!r}; there are {', '.join(self.column_names)}")
        return names

    def _with_columns(self, old_names: Mapping[str, str]) -> StableDataset:
        """`old_names` maps each column of the new view to its name in this one."""
        reader, decode = self._reader, self._reader.formatter.video_decode
        if decode:
            decode = next(
                (replace(decode, column=new) for new, old in old_names.items() if old == decode.column), None
            )
        features = {new: reader.formatter.features[old] for new, old in old_names.items()}
        return self._view(
            columns={new: reader.columns[old] for new, old in old_names.items()},
            formatter=replace(reader.formatter, features=features, video_decode=decode),
        )
