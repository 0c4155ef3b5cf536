"""What a recipe, and each reader of raw files that it uses, yields."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from sdcore.errors import BadInput


class Columns(dict[str, Any]):
    """Many examples at once, as one array or list for each column. Yield it in place of an example."""


@dataclass(frozen=True)
class Skipped:
    """Stands for an input that an earlier build left out, so that the record of it carries over."""

    reason: str


# A `BadInput` in place of an example reports one unusable input and lets the recipe go on.
Example = Mapping[str, Any] | BadInput | Skipped


Examples = Iterator[tuple[Any, Example]]
# For one stream that mixes splits: the split, then the key and the example.
Routed = Iterator[tuple[str, Any, Example]]
