"""Lets rows with a None, a dict or an array of free length pass through a stock `DataLoader`."""

from collections.abc import Mapping
from typing import Any

from sdcore.features.base import Feature, torch_module
from sdcore.features.rows import AnnotatedRow
from sdcore.features.torch_collate import collate_with


class UnevenRow(AnnotatedRow):
    """torch chooses how to collate by the type of a batch's first row, so every row has this one."""

    uneven: Mapping[str, Feature]


class StockCollation:
    """Marks the rows of a dataset that has such columns, on their way to torch."""

    def __init__(self, features: Mapping[str, Feature]) -> None:
        self._uneven = {name: feature for name, feature in features.items() if feature.is_uneven}
        self._is_needed = bool(self._uneven) or any(feature.holds_nulls for feature in features.values())

    def __call__(self, rows: list[Any]) -> list[Any]:
        if not self._is_needed:
            return rows
        collate_with(UnevenRow, _collate)
        return [self._marked(row) if type(row) in (dict, AnnotatedRow) else row for row in rows]

    def _marked(self, row: dict[str, Any]) -> UnevenRow:
        marked = UnevenRow(row)
        marked.uneven, marked.followers = self._uneven, getattr(row, "followers", {})
        return marked


def _collate(rows: list[UnevenRow], *, collate_fn_map: Any = None) -> dict[str, Any]:
    data, batch = torch_module().utils.data, {}
    for key in rows[0]:
        values = [row[key] for row in rows]
        if feature := rows[0].uneven.get(key):
            batch[key] = data.default_convert(feature.collate(key, values)[key])
        else:
            batch[key] = values if any(value is None for value in values) else data.default_collate(values)
    return batch
