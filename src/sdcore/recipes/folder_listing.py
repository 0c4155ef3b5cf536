"""The files of a user's folder or archive, by kind."""

import os
import unicodedata
from array import array
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import xxhash

from sdcore.features.audio_files import AUDIO_SUFFIXES
from sdcore.sources.archives import Member, members

_IMAGES = ".jpg .jpeg .jpe .jfif .png .webp .bmp .gif .tif .tiff .ppm .pgm .pbm .pnm .jp2 .avif"
_VIDEOS = ".mp4 .m4v .mov .mkv .webm .avi .mpg .mpeg .wmv .flv .ogv .3gp .mts .m2ts .m2v .asf .mxf .y4m"
# Each kind of media is known by the column that it fills.
COLUMN_OF_SUFFIX = (
    dict.fromkeys(_IMAGES.split(), "image")
    | dict.fromkeys(AUDIO_SUFFIXES, "series")
    | dict.fromkeys(_VIDEOS.split(), "video")
)
# In order of precedence: clips and recordings often come with a picture each.
KINDS = ("video", "series", "image")
_ARCHIVES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tbz2", ".tar.xz", ".txz", ".rar")


class Entry(NamedTuple):
    """`name` is the path from the top of the source, through any archives; `folder` omits those archives.

    `stamp` changes when the file does. It is set only inside an archive, whose files all share it.
    """

    name: str
    folder: str
    member: Member
    stamp: str | None
    in_tar: bool

    @property
    def is_archive(self) -> bool:
        return self.name.lower().endswith(_ARCHIVES)


def entries(source: Path, depth: int) -> Iterator[Entry]:
    """Every visible file, where the archives among them are opened `depth` levels down."""
    stamp = None if source.is_dir() else _stamp(str(source))[0]
    return _entries(members(source), "", "", stamp, stamp is not None and _is_tar(source.name), depth)


def _entries(
    files: Iterator[Member], archive: str, outer: str, stamp: str | None, in_tar: bool, depth: int
) -> Iterator[Entry]:
    for member in files:
        folder = (outer + member.name).rpartition("/")[0]
        entry = Entry(archive + member.name, folder, member, stamp, in_tar)
        if depth and entry.is_archive:
            yield from _entries(
                member.members(),
                f"{entry.name}/",
                f"{folder}/" if folder else "",
                stamp or _stamp(member.where)[0],
                _is_tar(member.name),
                depth - 1,
            )
        else:
            yield entry


def _is_tar(name: str) -> bool:
    return not name.lower().endswith((".zip", ".rar"))


def _stamp(path: str) -> tuple[str, int]:
    """The change time catches an edit by a tool that restores the modification time. Also gives the size."""
    try:
        status = os.stat(path)  # noqa: PTH116  (a Path costs more than the call, a million times over)
    except OSError:
        return "unreadable", 0
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}", status.st_size


def as_text(name: str) -> str:
    """One spelling for accents, which macOS stores decomposed, and escapes for bytes that are not UTF-8."""
    if name.isascii():
        return name
    readable = name.encode("utf-8", "surrogateescape").decode("utf-8", "backslashreplace")
    return unicodedata.normalize("NFC", readable)


def digest(text: str) -> int:
    return xxhash.xxh3_64_intdigest(text.encode("utf-8", "backslashreplace"))


@dataclass
class Listing:
    """The files that become rows, as parallel lists: a million of them take about 100 MB."""

    names: list[str] = field(default_factory=list)
    folders: list[str] = field(default_factory=list)
    digests: "array[int]" = field(default_factory=lambda: array("Q"))
    largest: int = 0

    def __len__(self) -> int:
        return len(self.names)

    def add(self, entry: Entry) -> None:
        stamp, size = (entry.stamp, entry.member.size) if entry.stamp else _stamp(entry.member.where)
        # Neighbours share one string.
        repeated = self.folders and self.folders[-1] == entry.folder
        self.folders.append(self.folders[-1] if repeated else entry.folder)
        self.names.append(entry.name)
        self.digests.append(digest(f"{entry.name}\0{stamp}"))
        self.largest = max(self.largest, size)
