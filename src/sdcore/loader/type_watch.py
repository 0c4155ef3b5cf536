"""Warns a job whose steps meet masks, depths or boxes that were stored as ordinary columns."""

from collections.abc import Mapping, Sequence
from typing import Any

from sdcore.events import Caution, silent
from sdcore.features.base import Column
from sdcore.features.rows import mistyped, unmoved_coordinates
from sdcore.loader.formatting import Formatter
from sdcore.pipelines.images.pictures import PictureStep
from sdcore.pipelines.images.planning import Planned


class TypeWatch:
    """Looks at the first few rows that a pipeline reads."""

    def __init__(self) -> None:
        self._rows_left, self._is_first = 8, True

    def look_at(self, steps: Sequence[Any], formatter: Formatter, stored: Mapping[str, Column]) -> None:
        if self._rows_left <= 0:
            return
        if self._is_first and any(isinstance(step, Planned) and step.moves for step in steps):
            self._is_first = False
            for doubt in unmoved_coordinates({name: formatter.features[name] for name in stored}):
                silent(Caution(doubt))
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
