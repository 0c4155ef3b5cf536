"""Lists and finds the files of an archive or a folder that is given by its path."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Self

from sdcore.errors import SourceError
from sdcore.sources.archives.detection import archive_kind
from sdcore.sources.archives.member import LooseFile, Member, packed
from sdcore.sources.archives.names import LeftOut, is_visible, plain_name
from sdcore.sources.archives.streams import compression_of, open_joined, reading
from sdcore.sources.archives.walking import walk

Source = Path | str | Sequence[Path]


def members(path: Source) -> Iterator[Member]:
    """The regular files of a zip, tar or RAR in stored order, or of a folder in sorted order.

    Any other file is its own only member, and a sequence of paths is byte slices of one archive. Hidden
    files and an archive's links are left out. Read each member before taking the next: going back in a
    compressed tar is slow, and in a RAR impossible.
    """
    return (found for found in contents(path) if isinstance(found, Member))


def contents(path: Source) -> Iterator[Member | LeftOut]:
    """The `members`, and between them whatever those leave out."""
    paths = _paths(path)
    if paths[0].is_dir():
        yield from walk(paths[0])
        return
    origin = str(paths[0]) if len(paths) == 1 else f"{paths[0]} and {len(paths) - 1} more slices"
    with reading(origin):
        stream = open_joined(paths)
        kind = archive_kind(stream, paths[0].name)
        if kind:
            yield from packed(kind, stream, origin, 1, True)
        elif len(paths) == 1:
            yield LooseFile(paths[0].name, str(paths[0].parent), origin)
        else:
            raise SourceError(f"{origin} do not start as an archive", "check that the first slice is there")


def find_member(path: Source, *tails: str) -> Member:
    """The first member whose name ends in one of `tails`, which are whole parts of a path."""
    for member in members(path):
        if any(member.has_tail(tail) for tail in tails):
            return member
    raise missing(path, " or ".join(tails))


def read_member(path: Source, suffix_of_name: str) -> bytes:
    """The content of the first member whose name ends in these parts of a path, or in this extension."""
    for member in members(path):
        if member.has_tail(suffix_of_name) or (
            suffix_of_name[0] == "." and member.name.endswith(suffix_of_name)
        ):
            return member.read()
    raise missing(path, suffix_of_name)


def missing(path: Source, name: str) -> SourceError:
    return SourceError(
        f"{_paths(path)[0]} holds no {name}", "check that it is this dataset's file or folder, and complete"
    )


def is_archive(path: Path) -> bool:
    """Whether `members` looks inside this file."""
    with reading(str(path)):
        return path.is_file() and archive_kind(open_joined([path]), path.name) is not None


def has_random_access(path: Path) -> bool:
    """Whether `Archive` can open it: anything but a compressed tar or a RAR."""
    if _paths(path)[0].is_dir():
        return True
    with reading(str(path)):
        stream = open_joined([path])
        kind = archive_kind(stream, path.name)
        return kind in (None, "zip") or (kind == "tar" and not compression_of(stream.peek(8)))


class Archive:
    """Members by name, in any order, of a zip, a plain tar or a folder."""

    def __init__(self, path: Path | str) -> None:
        self.path = Path(path)
        if not has_random_access(self.path):
            raise SourceError(
                f"{self.path} can only be read from start to end", "unpack it and pass the folder to --source"
            )
        self._index: dict[str, Member] | None = None

    def _members(self) -> dict[str, Member]:
        if self._index is None:
            self._index = {member.name: member for member in members(self.path)}
        return self._index

    def names(self) -> list[str]:
        return list(self._members())

    def member(self, name: str) -> Member:
        # One file of a large folder should not cost a walk.
        if (
            self._index is None
            and plain_name(name) == name
            and is_visible(name)
            and (self.path / name).is_file()
        ):
            return LooseFile(name, str(self.path), str(self.path / name))
        if name not in self._members():
            raise missing(self.path, name)
        return self._members()[name]

    def read(self, name: str) -> bytes:
        return self.member(name).read()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._index = None

    def __reduce__(self) -> tuple[type[Self], tuple[Path]]:
        return type(self), (self.path,)


def _paths(source: Source) -> list[Path]:
    # With --source on an unpacked copy, every slice's path is the same folder.
    paths = [Path(source)] if isinstance(source, str | Path) else list(dict.fromkeys(map(Path, source)))
    if not paths:
        raise SourceError("an archive was given as an empty list of files")
    for path in paths:
        with reading(str(path)):
            path.stat()
        if not path.is_file() and not (path.is_dir() and len(paths) == 1):
            raise SourceError(f"{path} is not a regular file", "give an archive or one unpacked folder")
    return paths
