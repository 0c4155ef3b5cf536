"""`sd prepare --dry-run`: what a build of a user's files would hold."""

from dataclasses import dataclass
from typing import Any

from sdcore.building.recipe_feed import read_info
from sdcore.events import Caution, Notice
from sdcore.options import StoreOptions
from sdcore.recipes.finding import Recipe
from sdcore.recipes.own.reader import Reader
from sdcore.store.side_files import SkippedInput

_MOST_LISTED = 1000


@dataclass(frozen=True)
class PlannedSplit:
    split: str
    # None where only a build can tell. A picture that does not decode is counted, as none is opened.
    num_rows: int | None
    num_bad: int
    bad: list[SkippedInput]


@dataclass(frozen=True)
class BuildPlan:
    address: str
    reader: str
    splits: list[PlannedSplit]
    # As in a manifest.
    columns: list[dict[str, Any]]
    classes: dict[str, list[str]]
    # The lines of the report, among them all that would be left out.
    notes: list[str]
    warnings: list[str]
    shuffle: int | None = None


def build_plan(
    recipe: Recipe, address: str, splits: list[str], options: StoreOptions, findings: list[Notice]
) -> BuildPlan:
    reader, features = recipe.builder, read_info(recipe).features
    assert isinstance(reader, Reader)
    classes = {name: each.counted_classes or getattr(each, "names", None) for name, each in features.items()}
    planned = []
    for split in splits:
        bad = [SkippedInput(where, error.message) for where, error in reader.bad_inputs(split)]
        if (rows := reader._splits()[split].rows) is not None:
            rows = max(min(rows, options.limit or rows) - len(bad), 0)
        planned.append(PlannedSplit(split, rows, len(bad), bad[:_MOST_LISTED]))
    return BuildPlan(
        address,
        str(reader.reading.reader),
        planned,
        features.to_json(),
        {name: list(names) for name, names in classes.items() if names},
        [line.text for line in findings if not isinstance(line, Caution)],
        [line.text for line in findings if isinstance(line, Caution)],
        options.shuffle,
    )
