"""`sd verify`"""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

import typer

import sdcore
from sdcli import flags
from sdcli.errors import DAMAGED, FAILED
from sdcli.output import counted, plain, present, say, size
from sdcli.progress import reporting

if TYPE_CHECKING:
    from sdcore.operations.verify.command import VerifyResult

_PROBLEMS_SHOWN = 20


def verify(
    target: flags.Target = None,
    quick: Annotated[bool, typer.Option("--quick", help="Check sizes only.")] = False,
    deep: Annotated[bool, typer.Option("--deep", help="Also decode every row.")] = False,
    repair: Annotated[bool, typer.Option("--repair", help="Build the damaged parts again.")] = False,
    source: flags.Sources = None,
    from_: Annotated[
        str | None,
        flags.valued("--from", "SOURCE", "Repair by fetching the damaged files from a root or a bucket."),
    ] = None,
    workers: flags.Workers = None,
    cache_dir: flags.CacheDir = None,
    download_dir: flags.DownloadDir = None,
    processed_cache_dir: flags.ProcessedDir = None,
    as_json: flags.Json = False,
    quiet: flags.Quiet = False,
) -> None:
    """Hash every file against its manifest; exit 3 on damage.

    \b
    sd verify
    sd verify cifar10 --repair
    sd verify cifar10 --repair --from s3://bucket/prefix
    """
    arguments = flags.passed_on(locals())
    with reporting(quiet) as report:
        result = sdcore.verify(**arguments, report=report)
    present(result, _show, as_json, quiet and result.ok)
    if not result.ok:
        raise typer.Exit(DAMAGED if any(cache.status == "damaged" for cache in result.caches) else FAILED)


def _show(result: VerifyResult) -> None:
    if not result.caches:
        say(f"There are no caches of sd under {result.root}")
    for cache in result.caches:
        rebuilt = f", {counted(cache.rebuilt_parts, 'part')} rebuilt" if cache.rebuilt_parts else ""
        fetched = f", {counted(cache.refetched_files, 'file')} fetched" if cache.refetched_files else ""
        say(f"{cache.address} {cache.split}: {cache.status}, {size(cache.bytes)}{rebuilt}{fetched}")
        for problem in cache.problems[:_PROBLEMS_SHOWN]:
            say(plain(f"  {problem.path} {problem.problem}"))
        if len(cache.problems) > _PROBLEMS_SHOWN:
            say(f"  and {len(cache.problems) - _PROBLEMS_SHOWN:,} more; --json lists them all")
        for line in (cache.remedy or "").splitlines():
            say(f"  {line}")
