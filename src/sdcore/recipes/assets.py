"""Finds each raw file of a recipe, checks it, and tells whether it has changed since a build."""

import hashlib
import os
import shlex
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlsplit

from sdcore.errors import ChecksumMismatch, SourceError
from sdcore.events import Notice, Report, silent
from sdcore.recipes.finding import Recipe
from sdcore.schema import DownloadInfo
from sdcore.sources.archives import Member, members
from sdcore.sources.archives.streams import unreadable
from sdcore.sources.fetch.bodies import check_size
from sdcore.sources.fetch.checksums import algorithms_for, check_pin, digests, meets_pin
from sdcore.sources.fetch.download import download, find_download
from sdcore.sources.fetch.foreign_downloads import foreign_downloads
from sdcore.sources.fetch.local import match_sources, packagings
from sdcore.store.manifest import SourceRecord
from sdcore.store.root import Root


@dataclass(frozen=True)
class SourceOptions:
    """How raw files may be got. With `paths`, from --source, nothing is downloaded."""

    paths: Sequence[Path] = ()
    skip_checksum: bool = False
    offline: bool = False


class Assets:
    """`known` are the records of earlier builds: they spare hashing, and remember where local files were."""

    def __init__(
        self,
        recipe: Recipe,
        root: Root,
        options: SourceOptions,
        known: Iterable[SourceRecord],
        report: Report = silent,
    ) -> None:
        self._recipe = recipe
        self._root = root
        self._options = options
        self._known = list(known)
        self._report = report
        self._declared = dict(recipe.builder._source().assets)
        # A recipe without assets gets whatever --source gives, now or at an earlier build.
        if not self._declared and (options.paths or self._known):
            self._declared = {"source": DownloadInfo()}
        self._given = match_sources(self._declared, options.paths) if options.paths else {}
        # Several assets can be one unpacked folder, and its stamp takes a walk.
        self._stamp = cache(_stamp)
        self._records: dict[str, SourceRecord | None] = {}

    def keys(self, split: str) -> list[str]:
        chosen = self._recipe.builder._splits()[split].assets
        return (
            list(chosen)
            if chosen is not None
            else [split]
            if split in self._declared
            else list(self._declared)
        )

    def fetch(self, split: str) -> list[SourceRecord]:
        """Get and check the split's files, and enter them in the recipe's `files`."""
        records = self._fetch_all(self.keys(split))
        if listed := self._recipe.builder._listed_assets(split):
            self._declared |= listed
            self._given |= match_sources(listed, self._options.paths) if self._options.paths else {}
            records += self._fetch_all(list(listed))
        return records

    def unchanged(self, split: str, built_from: Sequence[SourceRecord]) -> bool:
        """Whether a build from these files is still right. It downloads nothing."""
        if self._options.paths:
            return _contents(self.fetch(split)) == _contents(built_from)
        needed = {key for key in self.keys(split) if not self._declared[key].optional}
        if not needed <= {record.asset for record in built_from} and not any(r.local for r in built_from):
            return False
        # Not `all` of a generator: each changed file has to be noted for the rebuild.
        return all([self._still_as(record) for record in built_from])  # noqa: C419

    def _still_as(self, record: SourceRecord) -> bool:
        info, path = self._declared.get(record.asset), Path(record.path)
        if info and (
            record.pin not in {p.pin for p in packagings(info)} or (not info.pin and record.url != _url(info))
        ):
            return False
        if not record.local or not path.exists() or (now := self._stamp(path))[0] == record.stamp:
            return True
        if record.sha256 == (now[0] if path.is_dir() else digests(path, ["sha256"], self._report)["sha256"]):
            return True
        self._given[record.asset] = path
        return False

    def _fetch_all(self, keys: list[str]) -> list[SourceRecord]:
        places = {key: self._place(key) for key in keys if key not in self._records}
        lacking = [
            self._declared[key] for key, path in places.items() if not path and self._out_of_reach(key)
        ]
        if needed := [info for info in lacking if not info.optional]:
            raise self._missing(needed)
        for key, path in places.items():
            info = self._declared[key]
            self._records[key] = (
                self._local(key, path) if path else None if info in lacking else self._remote(key)
            )
        records = [record for key in keys if (record := self._records[key])]
        self._recipe.builder.files |= {record.asset: Path(record.path) for record in records}
        return records

    def _place(self, key: str) -> Path | None:
        """A file that the user has: given now, used by an earlier build, or named by the recipe."""
        info = self._declared[key]
        if key in self._given:
            return self._given[key]
        for record in self._known if not self._options.paths else ():
            trusted = record.verified or self._options.skip_checksum or not info.pin or info.manual
            same_asset = record.asset == key and record.url == _url(info)
            if same_asset and record.local and trusted and Path(record.path).exists():
                return Path(record.path)
        if info.url and urlsplit(info.url).scheme in ("file", ""):
            return Path(unquote(urlsplit(info.url).path) if "://" in info.url else info.url).absolute()
        return None

    def _out_of_reach(self, key: str) -> bool:
        info = self._declared[key]
        fetchable = info.url and not (info.manual or info.optional or self._options.paths)
        return not fetchable and not find_download(info, self._root.own_downloads)

    def _local(self, key: str, path: Path) -> SourceRecord:
        info = self._declared[key]
        if not path.exists():
            raise SourceError(f"{path} does not exist", "correct the recipe, or give the file with --source")
        stamp, size = self._stamp(path)
        record = SourceRecord(key, str(path), size, stamp, stamp, local=True, url=_url(info), pin=info.pin)
        if path.is_dir():
            if info.pin and not self._options.skip_checksum:
                raise ChecksumMismatch(
                    f"{info.name} is not in {path}, and a folder cannot be checked against {info.pin}",
                    "if the folder holds that archive unpacked, pass --skip-checksum",
                )
            return record
        named = [p for p in packagings(info) if p.name.casefold() == path.name.casefold()] or packagings(info)
        for known in [*self._known, *filter(None, self._records.values())]:
            fits = not known.pin and any(p.size in (None, size) for p in named)
            acceptable = known.verified or fits or self._options.skip_checksum
            if (
                (known.path, known.stamp) == (str(path), stamp)
                and known.pin in {p.pin for p in named}
                and acceptable
            ):
                return replace(record, sha256=known.sha256, pin=known.pin, verified=known.verified)
        seen = digests(path, dict.fromkeys(name for p in named for name in algorithms_for(p)), self._report)
        packaging = next((p for p in named if meets_pin(p, seen) or (not p.pin and p.size == size)), named[0])
        if not self._options.skip_checksum:
            check_pin(str(path), packaging, seen)
            check_size(str(path), packaging, size)
        return replace(record, sha256=seen["sha256"], pin=packaging.pin, verified=meets_pin(packaging, seen))

    def _remote(self, key: str) -> SourceRecord:
        info = self._declared[key]
        for other, record in self._records.items():
            if record and not record.local and self._declared[other] == info:
                return replace(record, asset=key)
        path, seen = self._reuse_foreign(info) or self._download(info)
        stamp, size = _stamp(path)
        return SourceRecord(
            key, str(path), size, seen["sha256"], stamp, False, _url(info), info.pin, meets_pin(info, seen)
        )

    def _reuse_foreign(self, info: DownloadInfo) -> tuple[Path, dict[str, str]] | None:
        if not info.pin or find_download(info, self._root.own_downloads):
            return None
        for path in foreign_downloads(info, self._root.downloads):
            if meets_pin(info, seen := digests(path, algorithms_for(info), self._report)):
                self._report(Notice(f"using {path}, which stable-datasets downloaded"))
                return path, seen
        return None

    def _download(self, info: DownloadInfo) -> tuple[Path, dict[str, str]]:
        offline = self._options.offline or bool(self._options.paths)
        folder, skip = self._root.own_downloads, self._options.skip_checksum
        got = download(info, folder, skip_checksum=skip, offline=offline, report=self._report)
        return got.path, got.digests

    def _missing(self, infos: list[DownloadInfo]) -> SourceError:
        source, origin = self._recipe.builder._source(), self._recipe.origin
        wanted = list(dict.fromkeys(info.name + (f" ({_url(info)})" if info.url else "") for info in infos))
        listing = "".join(f"\n  {line}" for line in wanted[:12]) + f"\n  and {len(wanted) - 12} more" * (
            len(wanted) > 12
        )
        problem = (
            "--source lacks these files" if self._options.paths else "these files have to be fetched by hand"
        )
        address = origin.location + (f":{origin.config}" if origin.config else "")
        where = [source.access_note, source.homepage and f"homepage: {source.homepage}"]
        command = f"run: sd prepare {shlex.quote(address)} --source FOLDER_OF_THE_FILES"
        return SourceError(
            f"{self._recipe.label}: {problem}:{listing}", "\n".join(filter(None, [*where, command]))
        )


def changed_file(record: SourceRecord) -> Path | None:
    """What was touched since it was checked. Equal bytes do not clear a file: it may have been restored."""
    path = Path(record.path)
    if not path.exists():
        return path if record.local else None
    if _stamp(path)[0] == record.stamp:
        return None
    if path.is_dir():
        # The newest file, or the folder that last lost one.
        files = [Path(member.where) for member, _ in _files_under(path)]
        return max([*files, path, *{file.parent for file in files}], key=lambda p: p.lstat().st_ctime_ns)
    # Where locks do nothing, a second process may replace a download, whole, with the same bytes.
    return path if record.local or digests(path, ["sha256"])["sha256"] != record.sha256 else None


def _url(info: DownloadInfo) -> str | None:
    """Without a password or a signed query, since manifests are shared."""
    if not info.url:
        return None
    parts = urlsplit(info.url)
    query = "sha256=" + hashlib.sha256(parts.query.encode()).hexdigest()[:12] if parts.query else ""
    return parts._replace(netloc=parts.netloc.rpartition("@")[2], query=query).geturl()


def _contents(records: Sequence[SourceRecord]) -> set[tuple[str, str]]:
    return {(record.asset, record.sha256) for record in records}


def _stamp(path: Path) -> tuple[str, int]:
    """What changes when a file or folder is edited, and its size. Restoring an mtime moves the ctime."""
    if not path.is_dir():
        return _file_stamp(status := path.stat()), status.st_size
    digest, size = hashlib.sha256(), 0
    for member, status in _files_under(path):
        digest.update(os.fsencode(f"{member.name}\0{_file_stamp(status)}\0"))
        size += status.st_size
    return digest.hexdigest(), size


def _file_stamp(status: os.stat_result) -> str:
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def _files_under(folder: Path) -> Iterator[tuple[Member, os.stat_result]]:
    """Without this command's own log, which a batch system puts into the folder where the job starts."""
    logs = []
    for descriptor in (1, 2):
        with suppress(OSError):
            logs.append(os.fstat(descriptor))
    for member in members(folder):
        try:
            status = os.stat(member.where)  # noqa: PTH116  (a Path costs more than the call)
        except OSError as error:
            raise unreadable(member.where, error) from error
        if not any(os.path.samestat(status, log) for log in logs):
            yield member, status
