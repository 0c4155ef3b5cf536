"""`sd export`"""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

import typer

import sdcore
from sdcli import flags
from sdcli.commands import copied
from sdcli.output import counted, present, say
from sdcli.progress import reporting

if TYPE_CHECKING:
    from sdcore.operations.export.command import ExportResult


def export(
    address: copied.Address,
    dest: Annotated[str, typer.Argument(metavar="DEST", help="A folder that is new or empty.")],
    to: Annotated[str, flags.valued("--to", "FORM", "parquet, webdataset or folder.")],
    split: flags.Splits = None,
    shard_size: flags.ShardSize = None,
    force: Annotated[bool, typer.Option("--force", help="Replace an earlier export at DEST.")] = False,
    cache_dir: flags.CacheDir = None,
    processed_cache_dir: flags.ProcessedDir = None,
    as_json: flags.Json = False,
    quiet: flags.Quiet = False,
) -> None:
    """Write a copy of a cache for other tools.

    \b
    sd export cifar10 ./cifar10-hf --to parquet
    sd export birds ./shards --to webdataset --shard-size 1GB
    """
    arguments = flags.passed_on(locals())
    with reporting(quiet) as report:
        result = sdcore.export(**arguments, report=report)
    present(result, _show, as_json, quiet)


def _show(result: ExportResult) -> None:
    for split in result.splits:
        files = "" if result.to == "folder" else f" in {counted(len(split.files), 'file')}"
        say(f"{result.address} {split.split}: exported {counted(split.rows, 'row')}{files}")
    say(f"It is in {result.destination}")
