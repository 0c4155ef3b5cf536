"""Matches what `--source` gives to a recipe's assets."""

import difflib
import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from sdcore.errors import SourceError
from sdcore.schema import DownloadInfo

_SEARCH_DEPTH = 3
_ARCHIVE_ENDINGS = (".zip", ".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz", ".rar")


def packagings(info: DownloadInfo) -> list[DownloadInfo]:
    return [info, *info.alternatives]


def match_sources(assets: Mapping[str, DownloadInfo], sources: Sequence[Path]) -> dict[str, Path]:
    """By name first; then a renamed file, where only one fits; then a folder, as an unpacked archive."""
    for source in sources:
        if not source.exists():
            raise SourceError(f"--source {source} does not exist", "give the raw files, or a folder of them")
    files = [source for source in sources if not source.is_dir()]
    folders = [source for source in sources if source.is_dir()]
    names = {packaging.name.casefold() for info in assets.values() for packaging in packagings(info)}
    matched: dict[str, Path] = {}
    for level in _levels(files, folders, names):
        for key, info in assets.items():
            if key not in matched and (path := _by_name(info, level)):
                matched[key] = path
        if matched.keys() >= {key for key, info in assets.items() if not info.optional}:
            break
    spare = [file for file in files if file not in matched.values()]
    lacking = {key: info for key, info in assets.items() if key not in matched and not info.optional}
    one_file = len({(info.name, info.url) for info in lacking.values()}) == 1
    for key, info in lacking.items():
        fitting = [file for file in spare if file.stat().st_size in {p.size for p in packagings(info)}]
        if len(candidates := fitting or spare * one_file) == 1:
            matched[key] = candidates[0]
        elif folders and (info.name.lower().endswith(_ARCHIVE_ENDINGS) or not (info.url or info.filename)):
            matched[key] = max(
                folders, key=lambda f: difflib.SequenceMatcher(None, f.name, info.name).ratio()
            )
    return matched


def _levels(files: list[Path], folders: list[Path], names: set[str]) -> Iterator[Mapping[str, list[Path]]]:
    """Files by name: those given, then those in the folders, one depth at a time."""
    for depth in range(_SEARCH_DEPTH + 1):
        if depth:
            entries = [e for folder in folders for e in _entries(folder, names)]
            files, folders = [e for e in entries if not e.is_dir()], [e for e in entries if e.is_dir()]
        by_name = defaultdict(list)
        for file in files:
            by_name[file.name.casefold()].append(file)
        yield by_name


def _entries(folder: Path, names: set[str]) -> list[Path]:
    if not os.access(folder, os.R_OK | os.X_OK):
        return []
    with os.scandir(folder) as entries:
        return sorted(
            Path(entry)
            for entry in entries
            if entry.name.casefold() in names or (entry.is_dir() and entry.name[0] != ".")
        )


def _by_name(info: DownloadInfo, files: Mapping[str, list[Path]]) -> Path | None:
    for packaging in packagings(info):
        found = list(dict.fromkeys(files.get(packaging.name.casefold(), [])))
        if len(found) > 1:
            found = [file for file in found if file.stat().st_size == packaging.size][:1] or found
        if len(found) > 1:
            raise SourceError(
                f"--source has several files named {packaging.name}: {', '.join(map(str, found[:4]))}",
                "give the one that is meant, or its folder",
            )
        if found:
            return found[0]
    return None
