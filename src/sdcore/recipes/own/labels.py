"""The `label` column, from the values that a user's rows give for it."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

from sdcore.errors import BadInput
from sdcore.events import Caution, first_few
from sdcore.features import Feature
from sdcore.features.scalar import ClassLabel, Value

MAX_CLASS_INDEX = 1_000_000
_LIKE_NO_CLASS = ("na", "n/a", "#n/a", "nan", "null", "?")
_WHOLE_NUMBER = re.compile(r"([-+]?[0-9]{1,100})(\.0*)?")


def written_label(value: Any) -> int | str | None:
    """A number, a name, or None for no class."""
    text = "" if value is None or value != value else str(value).strip()
    label = int(number[1]) if (number := _WHOLE_NUMBER.fullmatch(text)) else text
    return None if label in ("", -1) else label


class Labels:
    """Count each `written_label`, and only then ask for the rest."""

    def __init__(self) -> None:
        self.counts: Counter[int | str | None] = Counter()

    @cached_property
    def is_numbered(self) -> bool:
        """Whether most are numbers. Among names such as A320, 747 is a name too."""
        numbers = sum(count for label, count in self.counts.items() if isinstance(label, int))
        return 2 * numbers > self.counts.total() - self.counts[None]

    @property
    def are_classes(self) -> bool:
        """Of whole numbers. Prices and years leave most of the numbers below them unused."""
        numbers = [label for label in self.counts if isinstance(label, int)]
        if numbers == [1] and self.counts[None]:
            # -1 beside 1 is the other class.
            return False
        return max(numbers, default=0) <= max(1000, 10 * len(numbers))

    def feature(self) -> ClassLabel | Value | None:
        """A number stays that number, even one that can be no index."""
        unlabelled = self.counts[None] > 0
        if not self.is_numbered:
            names = sorted({str(label) for label in self.counts if label is not None})
            return ClassLabel(names, unlabelled=unlabelled) if names else None
        numbers = [label for label in self.counts if isinstance(label, int)]
        if min(numbers) < 0 or max(numbers) >= MAX_CLASS_INDEX:
            return Value("int64")
        return ClassLabel([str(index) for index in range(max(numbers) + 1)], unlabelled=unlabelled)

    def stored(self, label: int | str | None, holder: str) -> int | str:
        if self.is_numbered and isinstance(label, str):
            raise BadInput(f"{holder} says {label[:40]!r}, and most others hold a number")
        return -1 if label is None else label if self.is_numbered else str(label)


def spelling_cautions(names: Iterable[str]) -> Iterator[Caution]:
    """Classes are never merged, for `a` and `A` may be two. Among words, such twins are mostly slips."""
    firsts: dict[str, str] = {}
    twins, blanks = [], []
    for name in names:
        key = unicodedata.normalize("NFKC", name).casefold().rstrip(".")
        if len(key) > 1 and firsts.setdefault(key, name) != name:
            twins.append(f"{firsts[key]} and {name}")
        if key in _LIKE_NO_CLASS:
            blanks.append(name)
    if twins:
        yield Caution(f"these are separate classes, but spelled nearly alike: {first_few(twins)}")
    if blanks:
        yield Caution(f"taken for a class: {first_few(blanks)}; leave the value empty to say no class")


def label_findings(feature: Feature, origin: str, unlabelled: int) -> Iterator[str | Caution]:
    if names := feature.class_names:
        yield f"{len(names):,} class{'es' * (len(names) > 1)} from {origin}: {first_few(names)}"
        yield from spelling_cautions(names)
    else:
        yield f"label holds the values of {origin} as they are, not classes"
    if unlabelled:
        yield f"rows without a class get the label -1: {unlabelled:,}"
