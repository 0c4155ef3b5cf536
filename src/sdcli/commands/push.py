"""`sd push`"""

from typing import Annotated

import typer

import sdcore
from sdcli import flags
from sdcli.commands import copied
from sdcli.output import present
from sdcli.progress import reporting


def push(
    address: copied.Address,
    dest: Annotated[str, typer.Argument(metavar="DEST", help="A root, or an s3://, gs:// or az:// URL.")],
    split: flags.Splits = None,
    workers: copied.Workers = None,
    quick: copied.Quick = False,
    force: copied.Force = False,
    cache_dir: flags.CacheDir = None,
    processed_cache_dir: flags.ProcessedDir = None,
    as_json: flags.Json = False,
    quiet: flags.Quiet = False,
) -> None:
    """Copy a cache to another root or to a bucket, checking every hash.

    \b
    sd push ssv2@frames s3://bucket/caches
    sd push cifar10 /mnt/shared/caches
    """
    arguments = flags.passed_on(locals())
    with reporting(quiet) as report:
        result = sdcore.push(**arguments, report=report)
    present(result, copied.show_transfer, as_json, quiet)
