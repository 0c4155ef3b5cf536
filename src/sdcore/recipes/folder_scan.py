"""One pass over a user's source, which finds its rows, its metadata and what is left over."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from sdcore.errors import SourceError
from sdcore.recipes.folder_listing import COLUMN_OF_SUFFIX, KINDS, Entry, Listing, as_text, entries
from sdcore.recipes.folder_metadata import Metadata
from sdcore.recipes.folder_shards import ShardSurvey, samples
from sdcore.recipes.folder_tables import TABLE_NAMES


class Scan:
    """The source with its archives opened `depth` levels down."""

    def __init__(self, source: Path, depth: int) -> None:
        self.depth = depth
        self.metadata = Metadata(source)
        self.archives = 0
        self._media: dict[str, Listing] = defaultdict(Listing)
        self._suffixes: Counter[str] = Counter()
        self._tops: set[str] = set()
        survey = ShardSurvey()
        for sample in samples(self._files_in_tars(entries(source, depth)), lambda name, entry: None):
            survey.see(sample)
        self.shards = survey if survey.is_webdataset else None

        kind = max(KINDS, key=lambda kind: len(self._media[kind]))
        self.listing = self.shards.listing if self.shards else self._media[kind]
        # The columns that files fill, each with its kind of media; None means plain bytes.
        self.fields: dict[str, str | None] = self.shards.fields if self.shards else {kind: kind}
        self.largest_video = self._media["video"].largest
        used = {suffix: n for suffix, n in self._suffixes.items() if COLUMN_OF_SUFFIX.get(suffix) == kind}
        self.ignored = self._suffixes - (self.shards.files_used if self.shards else Counter(used))
        # An archive's one top folder stands for the source itself.
        self.wrapper = next(iter(self._tops)) if len(self._tops) == 1 and source.is_file() else ""
        self._media.clear()

    def _files_in_tars(self, files: Iterator[Entry]) -> Iterator[Entry]:
        """Take note of every file, and pass on those that may belong to WebDataset samples."""
        for entry in files:
            if len(self._tops) < 2:
                self._tops.add(entry.folder.partition("/")[0])
            suffix = entry.member.suffix
            if kind := COLUMN_OF_SUFFIX.get(suffix):
                self._media[kind].add(entry)
            elif entry.member.filename.lower() in TABLE_NAMES:
                self.metadata.read(entry)
                continue
            else:
                self.archives += entry.is_archive
            self._suffixes[suffix] += 1
            if entry.in_tar:
                yield entry


def scan(source: Path) -> Scan:
    """Archives are opened only where nothing else holds media, so an unpacked zip does not count twice."""
    depths = itertools.count()
    found = Scan(source, next(depths))
    while not found.listing and found.archives:
        found = Scan(source, next(depths))
    if not found.listing:
        others = f", only {count_by_suffix(found.ignored)}" if found.ignored else ""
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
