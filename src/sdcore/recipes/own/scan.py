"""One pass over a user's source, which finds its rows, its metadata and what is left over."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from sdcore.errors import SourceError
from sdcore.features.media import KINDS
from sdcore.recipes.own.listing import Entry, Listing, as_text, entries, file_digest, stamp_of
from sdcore.recipes.own.metadata import Metadata
from sdcore.recipes.own.tables import TABLE_NAMES
from sdcore.recipes.own.webdataset import ShardSurvey, samples
from sdcore.sources.archives.names import LeftOut, Omission


class Scan:
    """The source with its archives opened `depth` levels down."""

    def __init__(self, source: Path, depth: int) -> None:
        self.source = source
        self.depth = depth
        self.metadata = Metadata(source)
        self.archives = 0
        self.omitted: Counter[Omission] = Counter()
        self.first_omitted: dict[Omission, str] = {}
        # Where something lies that may be no row, so that a class without a single row can be named.
        self.folders: set[str] = set()
        self._media: dict[str, Listing] = defaultdict(Listing)
        self._votes: Counter[str] = Counter()
        self._suffixes: Counter[tuple[str, tuple[str, ...]]] = Counter()
        self._tops: set[str] = set()
        self._source_stamp = stamp_of(str(source))[0]
        self._tables: dict[str, int] = {}
        self._archive_digests = dict(self._digests_on_disk()) if depth and source.is_dir() else {}
        survey = ShardSurvey()
        files = self._files_in_tars(entries(source, depth, self._omit))
        for sample in samples(files, lambda name, entry: None):
            survey.see(sample)
        self.shards = survey if survey.is_webdataset else None
        self._kind = kind = max(KINDS, key=self._votes.__getitem__)
        self.listing = self.shards.listing if self.shards else self._media[kind]
        # The columns that files fill, each with its kind of media; None means plain bytes.
        self.fields: dict[str, str | None] = self.shards.fields if self.shards else {kind: kind}
        self.largest = {kind: self._media[kind].largest for kind in KINDS}
        self.ignored: Counter[str] = Counter()
        for (suffix, kinds), count in self._suffixes.items():
            self.ignored[suffix] += count if self.shards or kind not in kinds else 0
        self.ignored -= self.shards.files_used if self.shards else Counter()
        # An archive's one top folder stands for the source itself.
        self.wrapper = next(iter(self._tops)) if len(self._tops) == 1 and source.is_file() else ""
        self._media.clear()

    def changed_file(self) -> Path | None:
        """A file that gives rows or metadata, and was edited, added or removed since the scan."""
        if not self.source.is_dir():
            return None if stamp_of(str(self.source))[0] == self._source_stamp else self.source
        if self.depth:
            before = dict(self._archive_digests)
        else:
            before = dict(zip(self.listing.names, self.listing.digests, strict=True))
            before |= self._tables
        for name, now in self._digests_on_disk():
            if before.pop(name, None) != now:
                return self.source / name
        return next((self.source / name for name in before), None)

    def _digests_on_disk(self) -> Iterator[tuple[str, int]]:
        for entry in entries(self.source, 0):
            if _is_table(entry) or (entry.is_archive if self.depth else self._kind in entry.kinds):
                yield entry.name, file_digest(entry.name, stamp_of(entry.member.where)[0])

    def _omit(self, left_out: LeftOut, folder: str) -> None:
        self.omitted[left_out.why] += 1
        self.first_omitted.setdefault(left_out.why, left_out.name)
        if left_out.why is not Omission.CACHES:
            self.folders.add(left_out.name if left_out.why in (Omission.EMPTY, Omission.REPEATED) else folder)

    def _files_in_tars(self, files: Iterator[Entry]) -> Iterator[Entry]:
        """Take note of every file, and pass on those that may belong to WebDataset samples."""
        for entry in files:
            if len(self._tops) < 2:
                self._tops.add(entry.folder.partition("/")[0])
            self.folders.add(entry.folder)
            if entry.kinds:
                self._votes[entry.kinds[0]] += 1
                for kind in entry.kinds:
                    self._media[kind].add(entry)
            elif _is_table(entry):
                self._tables[entry.name] = file_digest(entry.name, stamp_of(entry.member.where)[0])
                self.metadata.read(entry)
                continue
            else:
                self.archives += entry.is_archive
            self._suffixes[entry.member.suffix, entry.kinds] += 1
            if entry.in_tar:
                yield entry


def _is_table(entry: Entry) -> bool:
    return entry.member.filename.lower() in TABLE_NAMES


def scan(source: Path) -> Scan:
    """Archives are opened only where nothing else holds media, so an unpacked zip does not count twice."""
    depths = itertools.count()
    found = Scan(source, next(depths))
    while not found.listing and found.archives:
        found = Scan(source, next(depths))
    if not found.listing:
        held = [count_by_suffix(found.ignored), *(f"{why.value} ({n:,})" for why, n in found.omitted.items())]
        others = f", only {', '.join(filter(None, held))}" if any(held) else ""
        raise SourceError(
            f"{source} holds no images, audio or video{others}",
            "media files are known by their extensions; for other data, `sd new NAME` starts a recipe",
        )
    return found


def count_by_suffix(counts: Counter[str]) -> str:
    common = [
        f"{count:,} {as_text(suffix) or 'without extension'}" for suffix, count in counts.most_common(6)
    ]
    return ", ".join(common) + (", ..." if len(counts) > len(common) else "")
