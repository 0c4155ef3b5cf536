"""`sd new`"""

from pathlib import Path
from typing import Annotated

import typer

import sdcore
from sdcli import flags
from sdcli.output import present, say


def new(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The dataset's name.")],
    folder: Annotated[Path, flags.valued("--folder", "DIR", "Where to write. Default: here.")] = Path(),
    cache_dir: flags.CacheDir = None,
    as_json: flags.Json = False,
    quiet: flags.Quiet = False,
) -> None:
    """Write a recipe and its test, to start from."""
    files = sdcore.new(name, folder)
    present({"files": files}, lambda _: _show(files), as_json, quiet)


def _show(files: list[Path]) -> None:
    for file in files:
        say(f"Wrote {file}")
    say(f"Build it with: sd prepare {files[0]}")
