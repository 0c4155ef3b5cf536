"""Warns a job whose steps meet masks or depths that were stored as ordinary pictures."""

from collections.abc import Mapping, Sequence
from typing import Any

from sdcore.events import Caution, silent
from sdcore.features.base import Column
from sdcore.features.rows import mistyped
from sdcore.loader.formatting import Formatter
from sdcore.pipelines.images.pictures import PictureStep


class TypeWatch:
    """Looks at the first few rows that a pipeline reads."""

    def __init__(self) -> None:
        self._rows_left = 8

    def look_at(self, steps: Sequence[Any], formatter: Formatter, stored: Mapping[str, Column]) -> None:
        if self._rows_left <= 0:
            return
        if not any(isinstance(step, PictureStep) for step in steps):
            self._rows_left = 0
        pictures = {name: cells for name, cells in stored.items() if formatter.features[name].is_picture}
        for cells in zip(*pictures.values(), strict=True):
            if self._rows_left <= 0:
                break
            doubts = mistyped(formatter.features, dict(zip(pictures, cells, strict=True)))
            self._rows_left = 0 if doubts else self._rows_left - 1
            for doubt in doubts.values():
                silent(Caution(doubt))
