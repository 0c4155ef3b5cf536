"""`sdcore.concat` and `sdcore.mix`. Neither copies a row."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from sdcore.errors import UsageError
from sdcore.layouts.backend import Backend
from sdcore.loader.dataset import StableDataset
from sdcore.loader.joining.backends import Concatenated, Mixed
from sdcore.loader.order import checked_seed, checked_weights
from sdcore.loader.reader import Reader
from sdcore.loader.selection import Selection
from sdcore.loader.view import View
from sdcore.pipelines.core.step import Step


def concat(datasets: Iterable[StableDataset]) -> StableDataset:
    """The rows of each dataset in turn. They need the same columns; classes are joined by name."""
    views = _joinable(datasets)
    whole = Concatenated([view.reader for view in views])
    rows = [
        at + view.selection.indices(np.arange(len(view)))
        for view, at in zip(views, whole.starts, strict=False)
    ]
    return _dataset(views[0].reader, whole, Selection(np.concatenate(rows)))


def mix(
    datasets: Iterable[StableDataset], weights: Any = None, length: int | None = None, seed: int = 0
) -> StableDataset:
    """Epochs of `length` rows, by default as many as the datasets have together, in the shares of `weights`.

    Each epoch goes on through a dataset where the last stopped, so all its rows come before any comes again.
    """
    views = _joinable(datasets)
    weights = checked_weights(np.ones(len(views)) if weights is None else weights, len(views), "datasets")
    length = sum(map(len, views)) if length is None else length
    if not isinstance(length, int | np.integer) or length < 1:
        raise UsageError(f"length is {length!r}", "give the number of rows in an epoch")
    exact = weights * length / weights.sum()
    shares = exact.astype(np.int64)
    shares[(shares - exact).argsort(kind="stable")[: length - shares.sum()]] += 1
    for number, (view, weight, share) in enumerate(zip(views, weights, shares, strict=True)):
        if weight and not len(view):
            raise UsageError(f"dataset {number} of the mix has no rows", "leave it out")
        if weight and not share:
            raise UsageError(
                f"dataset {number} would get none of an epoch's {length:,} rows",
                "raise its weight, or length=",
            )
    whole = Concatenated([view.reader for view in views])
    mixed = Mixed(whole, [view.selection for view in views], shares.tolist(), checked_seed(seed))
    return _dataset(views[0].reader, mixed, Selection(range(length)))


def _joinable(datasets: Iterable[StableDataset]) -> list[View]:
    given = [] if isinstance(datasets, StableDataset | dict) else list(datasets)
    if not given or not all(isinstance(dataset, StableDataset) for dataset in given):
        raise UsageError("give a list of datasets", 'open each as one split: sdcore.load(..., split="train")')
    first = given[0]._view.reader
    for number, dataset in enumerate(given):
        reader = dataset._view.reader
        if reader.backend.changes_by_epoch:
            raise UsageError(
                f"dataset {number} is a mix, and cannot be joined again", "mix all sources at once"
            )
        if odd := sorted(reader.columns.keys() ^ first.columns.keys()):
            raise UsageError(
                f"only one of datasets 0 and {number} has the column {', '.join(map(repr, odd))}",
                "make them alike with select_columns or rename_column",
            )
        for (method, own), of_first in zip(_settings(reader).items(), _settings(first).values(), strict=True):
            if own != of_first:
                raise UsageError(
                    f"datasets 0 and {number} differ in {method}",
                    f"call {method} on the joined dataset instead",
                )
    return [dataset._view for dataset in given]


def _settings(reader: Reader) -> dict[str, Any]:
    formatter, pipeline = reader.formatter, reader.pipeline
    return {
        "with_format": (formatter.reading.format, formatter.raw),
        "set_decode": formatter.reading.decode,
        "set_video_decode": formatter.video_decode,
        "with_pipeline": pipeline
        and (
            pipeline.seed,
            pipeline.compose.fuse,
            pipeline.compose.is_counted,
            [*map(_step, pipeline.compose)],
        ),
        "with_transform": reader.transform,
    }


def _step(step: Any) -> Any:
    """Each pipeline builds its own steps from a configuration, so those are compared by what they hold."""
    return (type(step), repr(vars(step))) if isinstance(step, Step) else step


def _dataset(model: Reader, backend: Backend, selection: Selection) -> StableDataset:
    dataset = StableDataset(backend)
    formatter = replace(model.formatter, features=backend.features)
    reader = replace(
        dataset._view.reader, formatter=formatter, pipeline=model.pipeline, transform=model.transform
    )
    dataset._view = View(reader, selection)
    return dataset
