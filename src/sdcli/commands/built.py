"""Shows the result of a command that builds."""

from __future__ import annotations

from typing import TYPE_CHECKING

from sdcli.output import counted, say, size

if TYPE_CHECKING:
    from sdcore.operations.prepare.results import BuildResult


def show_build(result: BuildResult) -> None:
    for split in result.splits:
        skipped = f", {split.skipped:,} skipped (see sd inspect)" if split.skipped else ""
        holds = f"{counted(split.num_rows, 'row')}, {size(split.bytes)}{skipped}"
        say(f"{result.address} {split.split}: {split.status}, {holds}")
    say(f"Open it with: {result.python}")
