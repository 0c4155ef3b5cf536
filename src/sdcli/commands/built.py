"""Shows the result of a command that builds."""

from __future__ import annotations

from typing import TYPE_CHECKING

from sdcli.output import counted, plain, say, size
from sdcore.events import first_few

if TYPE_CHECKING:
    from sdcore.operations.prepare.plan import BuildPlan
    from sdcore.operations.prepare.results import BuildResult


def show_build(result: BuildResult) -> None:
    for split in result.splits:
        skipped = f", {split.skipped:,} skipped (see sd inspect)" if split.skipped else ""
        holds = f"{counted(split.num_rows, 'row')}, {size(split.bytes)}{skipped}"
        say(f"{result.address} {split.split}: {split.status}, {holds}")
    say(f"Open it with: {result.python}")


def show_plan(plan: BuildPlan) -> None:
    say(f"{plan.address} would be read as {plan.reader}")
    for column in plan.columns:
        inner = column.get("feature") or {}
        kind = " ".join(filter(None, [column["type"], inner.get("type"), (inner or column).get("dtype")]))
        names = plan.classes.get(column["name"])
        say(plain(f"column {column['name']}: {kind}" + (f" ({first_few(names, 30)})" if names else "")))
    for split in plan.splits:
        rows = "rows not counted" if split.num_rows is None else counted(split.num_rows, "row")
        bad = f"; {split.num_bad:,} bad, which stop a build without --on-error skip" * bool(split.num_bad)
        say(f"split {split.split}: {rows}{bad}")
        for each in split.bad[:10]:
            say(plain(f"  {each.key}: {each.reason}"))
    if plan.shuffle is not None:
        say(f"The rows of each split would be stored shuffled, with the seed {plan.shuffle}.")
    say("Nothing was written.")
