"""Encodes a whole row, so that annotations are checked against their picture, and turn and shrink with it."""

from collections.abc import Mapping
from typing import Any

from sdcore.errors import BadInput, RecipeError
from sdcore.features.base import Feature, Staging


def followed(features: Mapping[str, Feature]) -> dict[str, str]:
    """For each column that moves with a picture, the picture's column."""
    pictures = [name for name, f in features.items() if f.is_picture and f.follows is None]
    usual = "image" if "image" in pictures else next(iter(pictures), None)
    leaders = {name: f.follows or usual for name, f in features.items() if f.follows is not None}
    return {name: leader for name, leader in leaders.items() if leader in pictures}


def check_followed(features: Mapping[str, Feature]) -> None:
    found = followed(features)
    for name, feature in features.items():
        if feature.follows and name not in found:
            raise RecipeError(f"column {name!r} is of {feature.follows!r}, which is not a column of pictures")


class RowEncoder:
    def __init__(self, features: Mapping[str, Feature]) -> None:
        self._features = features
        self._leaders = followed(features)
        self._order = sorted(features, key=self._leaders.__contains__)

    @property
    def is_by_column(self) -> bool:
        """Whether each column could be encoded on its own."""
        return not self._leaders

    def __call__(self, example: Mapping[str, Any], staging: Staging) -> dict[str, Any]:
        """The cells of the example's columns, in their order."""
        cells, placements = dict.fromkeys(self._features), {}
        for name in self._order:
            feature, value = self._features[name], example[name]
            try:
                if name in self._leaders:
                    cells[name] = feature.encode_beside(value, placements[self._leaders[name]])
                elif name in self._leaders.values():
                    cells[name], placements[name] = feature.encode_placed(value, staging)
                else:
                    cells[name] = feature.encode(value, staging)
            except BadInput as error:
                raise BadInput(f"field {name!r}: {error.message}", error.hint) from error
        return cells
