"""The splits of a cache, by name."""

from collections.abc import Callable
from typing import Any

from sdcore.loader.dataset import StableDataset


def _on_every_split(method: Callable[..., StableDataset]) -> Callable[..., "StableDatasetDict"]:
    def apply(self: "StableDatasetDict", *args: Any, **kwargs: Any) -> "StableDatasetDict":
        return StableDatasetDict({split: method(dataset, *args, **kwargs) for split, dataset in self.items()})

    apply.__doc__ = f"`StableDataset.{method.__name__}` on every split."
    return apply


class StableDatasetDict(dict[str, StableDataset]):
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
