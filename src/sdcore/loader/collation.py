"""Joins rows that steps or a transform have worked on into the batch that plain reading would give."""

import operator
from collections.abc import Mapping
from typing import Any

import numpy as np

from sdcore.arrays import is_picture
from sdcore.features.base import Column, stack
from sdcore.loader.formatting import Formatter, Request, Row
from sdcore.pipelines.core.step import View

_PLAIN = (int, float, list)


class Collation:
    """Make it from the formatted rows, before anything changes them."""

    def __init__(
        self, rows: list[Row], formatter: Formatter, stored: Mapping[str, Column], request: Request
    ) -> None:
        self._formatter, self._stored, self._request = formatter, stored, request
        # A list is copied, since a step may change it in place.
        self._originals = [
            {k: v[:] if isinstance(v, list) else v for k, v in row.items() if isinstance(v, _PLAIN)}
            for row in rows
        ]

    def __call__(self, rows: list[Any], *, keep_pictures: bool = False) -> Any:
        """Rows that are not dicts with the same keys are only stacked, or stay a list."""
        if not all(isinstance(row, dict) and row.keys() == rows[0].keys() for row in rows):
            return stack(rows)
        batch: Row = {}
        for key in rows[0]:
            values = [row[key] for row in rows]
            if key in self._stored and self._is_untouched(key, values):
                # Python's numbers have forgotten the column's type.
                made = self._formatter.batch({key: self._stored[key]}, self._request)
            elif isinstance(values[0], View):
                made = {key: View(self(values, keep_pictures=keep_pictures))}
            elif _are_views(values[0]):
                views = zip(*values, strict=True)
                made = {key: [View(self(list(view), keep_pictures=keep_pictures)) for view in views]}
            else:
                values = [np.asarray(v) if is_picture(v) and not keep_pictures else v for v in values]
                feature = self._formatter.features.get(key)
                decoded = self._formatter.reading.decode
                made = feature.collate(key, values, decoded) if feature else {key: stack(values)}
            # A key that the rows have themselves wins over one that a column adds.
            batch |= {name: value for name, value in made.items() if name == key or name not in rows[0]}
        return batch

    def _is_untouched(self, key: str, values: list[Any]) -> bool:
        return all(
            key in old and _is(old[key], new) for old, new in zip(self._originals, values, strict=True)
        )


def _are_views(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], View)


def holds_views(batch: Row) -> bool:
    return any(isinstance(value, View) or _are_views(value) for value in batch.values())


def _is(old: Any, new: Any) -> bool:
    if isinstance(old, list) and isinstance(new, list):
        return len(old) == len(new) and all(map(operator.is_, old, new))
    return old is new
