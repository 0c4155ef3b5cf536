"""Finds raw files that the stable-datasets library has already downloaded."""

import glob
import hashlib
import os
from collections.abc import Iterator
from pathlib import Path, PurePath

from sdcore.schema import DownloadInfo

DEFAULT_DOWNLOADS = "~/.stable-datasets/downloads"
_HASH_DIGITS = 10


def foreign_downloads(info: DownloadInfo, downloads: Path) -> Iterator[Path]:
    """Files that may be this asset, likeliest first. The caller compares the checksum.

    That library puts a hash of the URL in each name. Where a checksum will tell, a file of the same name
    from any other URL is a candidate too.
    """
    folders = dict.fromkeys([downloads, Path(DEFAULT_DOWNLOADS).expanduser()])
    names = dict.fromkeys(PurePath(name) for name in [info.name, *(DownloadInfo(u).name for u in info.urls)])
    hashes = [hashlib.sha256(url.encode()).hexdigest()[:_HASH_DIGITS] for url in info.urls]
    if info.pin:
        hashes.append("[0-9a-f]" * _HASH_DIGITS)
    found = (
        path
        for url_hash in hashes
        for name in names
        for folder in folders
        for path in sorted(folder.glob(f"{glob.escape(name.stem)}.{url_hash}{glob.escape(name.suffix)}"))
    )
    return (path for path in dict.fromkeys(found) if os.access(path, os.R_OK) and path.is_file())
