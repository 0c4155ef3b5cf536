"""`StableDataset`: a read-only view of one split. Every method that returns a dataset copies no rows."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from sdcore.arguments import whole
from sdcore.arrays import imported
from sdcore.draws import in_epoch
from sdcore.errors import UsageError
from sdcore.features.base import Reading, torch_module
from sdcore.features.rows import renamed
from sdcore.layouts.backend import Backend
from sdcore.loader.batches import UNSEEDED, Batches
from sdcore.loader.cursor import Cursor
from sdcore.loader.formatting import Formatter, Row
from sdcore.loader.order import Order, Shuffle
from sdcore.loader.reader import Reader
from sdcore.loader.sampler import Sampler
from sdcore.loader.selection import Selection
from sdcore.loader.splitting import split
from sdcore.loader.view import View
from sdcore.schema import DatasetInfo, Features
from sdcore.user_code import call

if TYPE_CHECKING:
    import pyarrow as pa

    from sdcore.features.video.decode_config import VideoDecodeConfig
    from sdcore.loader.iterable import IterableView
    from sdcore.loader.training.loader import Loader

_FORMATS = (None, "numpy", "torch", "raw")


class StableDataset:
    """Rows by position. It stays on the build that it opened, and pickles as paths. Get one from `load`."""

    def __init__(self, backend: Backend) -> None:
        formatter = Formatter(backend.features, Reading(backend.build))
        reader = Reader(backend, {name: name for name in backend.features}, formatter)
        self._view = View(reader, Selection(range(len(backend))))

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_selection" not in state:
            vars(self).update(state)
            return
        # As the first release pickled it.
        old, formatter = state["_reader"], state["_reader"].formatter
        formatter = replace(formatter, reading=replace(formatter.reading, build=old.backend.build))
        reader = Reader(old.backend, old.columns, formatter, transform=old.transform)
        self._view = View(reader, state["_selection"], state["_chosen_epoch"])
        if old.piping:
            self._view = self.with_pipeline(old.piping.compose, old.piping.seed)._view

    def _changed(self, selection: Selection | None = None, **reader: Any) -> StableDataset:
        dataset = object.__new__(type(self))
        dataset._view = self._view.changed(selection, **reader)
        return dataset

    def _formatted(self, **changes: Any) -> StableDataset:
        return self._changed(formatter=replace(self._reader.formatter, **changes))

    @property
    def _reader(self) -> Reader:
        return self._view.reader

    # What it holds

    def __len__(self) -> int:
        return len(self._view)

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
        return self._view.table()

    def __repr__(self) -> str:
        return f"StableDataset({self._reader.backend.name}, {len(self)} rows, columns {self.column_names})"

    # Reading

    def __getitem__(self, key: Any) -> Any:
        """An integer gives a row; a slice or several integers a view; a column's name its values."""
        view = self._view
        rows = view.selection.rows
        if type(key) is not int or not 0 <= key < len(rows):
            if isinstance(key, str):
                return self.select_columns([key])._view.changed(pipeline=None, transform=None).column(key)
            if not isinstance(key, int) and (isinstance(key, slice | range) or np.ndim(key)):
                return self.select(key)
            key = view.selection.position(key)
        return view.reader.row(int(rows[key]), key, in_epoch(view.epoch.value))

    def __getitems__(self, keys: Iterable[int]) -> list[Any]:
        """Many rows in one gather. A DataLoader calls it for each batch."""
        request = self._view.request(keys)
        rows = self._reader.rows(request)
        self._view.note_read(request.positions)
        return self._reader.formatter.for_torch(rows)

    def __iter__(self) -> Iterator[Any]:
        return self._view.rows_at(range(len(self)))

    @property
    def epoch(self) -> int:
        return self._view.epoch.value

    def set_epoch(self, epoch: int) -> None:
        """Change the seeded draws and shuffles of this view, in running DataLoader workers too."""
        self._view.set_epoch(epoch)

    def batches(
        self,
        batch_size: int,
        shuffle: Shuffle = False,
        seed: int = UNSEEDED,
        *,
        rank: int | None = None,
        world_size: int | None = None,
        drop_last: bool = False,
        exact: bool = False,
        threads: int = 0,
        with_index: bool = False,
        balance: str | None = None,
        weights: Any = None,
        bucket_by: str | None = None,
    ) -> Batches:
        """Whole batches, each a dict of arrays, with no need of torch. `batch_size` is per rank.

        Without a `seed`, the order and the steps' draws are those of seed 0, and random clips are fresh.
        Without `set_epoch`, every pass repeats the same epoch.
        """
        order = Order(self._view, shuffle, seed, balance, weights, bucket_by)
        cursor = Cursor(order, rank, world_size, exact, batch_size, drop_last)
        reader = self._reader.with_row_numbers() if with_index else self._reader
        batches = Batches(cursor, reader, seed is not UNSEEDED, threads)
        cursor.check_room()
        return batches

    def loader(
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
        with_index: bool = False,
        balance: str | None = None,
        weights: Any = None,
        bucket_by: str | None = None,
        collate_fn: Callable[[list[Any]], Any] | None = None,
        **options: Any,
    ) -> Loader:
        """A torch DataLoader with the order, state and speed of `batches`. Each whole pass is a new epoch.

        `options` are torch's: `num_workers`, `pin_memory`, `persistent_workers` and so on.
        """
        from sdcore.loader.training.loader import make_loader

        order = Order(self._view, shuffle, seed, balance, weights, bucket_by)
        cursor = Cursor(
            order, rank, world_size, exact, whole("batch_size", batch_size), drop_last, for_loader=True
        )
        reader = self._reader.with_row_numbers() if with_index else self._reader
        return make_loader(self, cursor, reader, threads, collate_fn, options)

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
        """The order of `batches` for a stock DataLoader: random, blocks, shard_shuffle, sequential."""
        cls = Sampler
        if imported("torch.utils.data", "DistributedSampler"):
            from sdcore.loader.training.distributed_sampler import DividedSampler as cls
        return cls(self._view, kind, seed, within_shard, rank, world_size, exact)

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

        return IterableView(self._view, shuffle, seed, transform, batch_size, rank, world_size, exact)

    def iter_epoch(self, shuffle_shards: bool = True, seed: int | None = None) -> Iterator[Any]:
        """Every row once, shard by shard, each shard in its stored order."""
        seed = int(np.random.default_rng().integers(1 << 32)) if seed is None else seed
        kind = "shard_shuffle" if shuffle_shards else "sequential"
        return self._view.rows_at(list(Sampler(self._view, kind, seed, "sequential", 0, 1, False)))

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
        if feature is None or feature.video_storage not in ("path", "bytes"):
            raise UsageError(
                f"{self!r} has no column {config.column!r} of video files",
                "name one with column=; frames are decoded already, and `load` takes window options",
            )
        return self._formatted(video_decode=config)

    def with_pipeline(self, steps: Any, seed: int | None = 0, *, draws: str | None = None) -> StableDataset:
        """A view that runs `steps` on each row: configs, a Compose, a TOML or JSON file, or None.

        With `seed=None` the draws are fresh at every read, and no run repeats another. `draws="counter"` is
        the fast scheme of draws, which only the steps of the first release have to be asked for.
        """
        from sdcore.loader.pipeline import SeededPipeline

        return self._changed(pipeline=None if steps is None else SeededPipeline(steps, seed, draws))

    def with_transform(self, transform: Callable[[Row], Any] | None) -> StableDataset:
        """A view that passes each row through `transform` last of all. It replaces any earlier one."""
        return self._changed(transform=transform)

    # Views of rows

    def select(self, positions: slice | Iterable[int]) -> StableDataset:
        return self._changed(self._view.selection.narrowed(positions))

    def shuffle(self, seed: int | None = 42) -> StableDataset:
        return self.select(np.random.default_rng(seed).permutation(len(self)))

    def filter(
        self, function: Callable[[Any], Any], batched: bool = False, batch_size: int = 1000
    ) -> StableDataset:
        """The rows for which `function` is true. With `batched` it maps a dict of lists to bools."""
        if self._reader.backend.changes_by_epoch:
            raise UsageError(
                "a mix has other rows in each epoch, so a filter would not hold", "filter its sources"
            )
        if not batched:
            return self.select([position for position, row in enumerate(self) if call(function, row)])
        kept: list[int] = []
        for start in range(0, len(self), batch_size):
            positions = range(start, min(start + batch_size, len(self)))
            rows = self._reader.rows(self._view.request(positions))
            verdicts = call(function, {name: [row[name] for row in rows] for name in rows[0]})
            kept += [position for position, keep in zip(positions, verdicts, strict=True) if keep]
        return self.select(kept)

    def train_test_split(
        self,
        test_size: float = 0.1,
        seed: int | None = 42,
        *,
        stratify: str | None = None,
        group: str | None = None,
        key: str | None = None,
    ) -> StableDatasetDict:
        """`test_size` is a fraction, or as an int a number of rows. The rest name columns.

        Each class of `stratify` is divided in that proportion. Rows with one value of `group` stay together.
        With `key` they do too, and a row stays on its side when other rows come or go.
        """
        train, test = split(self._view, test_size, seed, stratify, group, key)
        return StableDatasetDict(train=self.select(train), test=self.select(test))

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
        followers = renamed(reader.formatter.followers, old_names)
        return self._changed(
            columns={new: reader.columns[old] for new, old in old_names.items()},
            formatter=replace(
                reader.formatter, features=features, video_decode=decode, renamed_followers=followers
            ),
        )


def _on_every_split(method: Callable[..., StableDataset]) -> Callable[..., StableDatasetDict]:
    def apply(self: StableDatasetDict, *args: Any, **kwargs: Any) -> StableDatasetDict:
        return StableDatasetDict({split: method(dataset, *args, **kwargs) for split, dataset in self.items()})

    apply.__doc__ = f"`StableDataset.{method.__name__}` on every split."
    return apply


class StableDatasetDict(dict[str, StableDataset]):
    """The splits of a cache, by name."""

    with_format = _on_every_split(StableDataset.with_format)
    with_transform = _on_every_split(StableDataset.with_transform)
    with_pipeline = _on_every_split(StableDataset.with_pipeline)
    set_decode = _on_every_split(StableDataset.set_decode)
    set_video_decode = _on_every_split(StableDataset.set_video_decode)
    select_columns = _on_every_split(StableDataset.select_columns)
    remove_columns = _on_every_split(StableDataset.remove_columns)
    rename_column = _on_every_split(StableDataset.rename_column)
    rename_columns = _on_every_split(StableDataset.rename_columns)

    def __missing__(self, split: str) -> StableDataset:
        raise KeyError(f"there is no split {split!r}; there are {', '.join(self)}")
