"""`sd pull`"""

from typing import Annotated

import typer

import sdcore
from sdcli import flags
from sdcli.commands import copied
from sdcli.output import present
from sdcli.progress import reporting


def pull(
    source: Annotated[str, typer.Argument(metavar="SOURCE", help="A root, or an s3://, gs:// or az:// URL.")],
    address: copied.Address,
    split: flags.Splits = None,
    workers: copied.Workers = None,
    quick: copied.Quick = False,
    force: copied.Force = False,
    cache_dir: flags.CacheDir = None,
    processed_cache_dir: flags.ProcessedDir = None,
    as_json: flags.Json = False,
    quiet: flags.Quiet = False,
) -> None:
    """Copy a cache here from another root or from a bucket, checking every hash.

    \b
    sd pull s3://bucket/caches ssv2@frames
    sd pull /mnt/shared/caches cifar10 --cache-dir /scratch/caches
    """
    arguments = flags.passed_on(locals())
    with reporting(quiet) as report:
        result = sdcore.pull(**arguments, report=report)
    present(result, copied.show_transfer, as_json, quiet)
