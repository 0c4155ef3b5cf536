"""Audio files whose labels are in their paths, or in a table."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from sdcore.errors import BadInput, SourceError
from sdcore.examples import Examples
from sdcore.features.media import KIND_OF_SUFFIX
from sdcore.sources.archives import Member, has_random_access, members
from sdcore.sources.labels.class_folders import content, path_parts
from sdcore.sources.labels.listed_files import Listed, Routed, listed_examples


def named_clips(
    path: Path,
    pattern: str,
    columns: Callable[..., Mapping[str, Any]],
    *,
    scope: str = r"[^/]+",
    by_number: bool = False,
    with_filename: bool = False,
) -> Examples:
    """An example for each audio file whose path, less its extension, ends in `pattern`.

    `columns` gets the pattern's groups and returns the other columns, or raises `BadInput`. Any other audio
    file is a `BadInput` if its path ends in `scope`, and else no part of the dataset. With `by_number`,
    the rows of a source with random access are sorted so that 2 comes before 10. `with_filename` adds the
    column `filename`.
    """
    fits, in_scope = (re.compile(f"(?:^|/)(?:{tail})$").search for tail in (pattern, scope))
    files = _audio_files(path)
    if by_number and has_random_access(path):
        files = iter(sorted(files, key=_number_order))
    empty = True
    for member in files:
        name = "/".join([*path_parts(member)[:-1], member.stem])
        if match := fits(name):
            empty = False
            try:
                described = columns(*match.groups())
            except BadInput as error:
                yield member.name, error
            else:
                named = {"filename": member.filename} if with_filename else {}
                yield member.name, {"series": content(member), **described, **named}
        elif in_scope(name):
            yield member.name, BadInput("the file is not named or placed as this dataset's clips are")
    if empty:
        raise _no_clips(path)


def routed(examples: Examples, splits: Sequence[str]) -> Routed:
    """Send each example to the split in its column `split`. A bad input counts against the first split."""
    for key, example in examples:
        if isinstance(example, dict):
            yield example.pop("split"), key, example
        else:
            yield splits[0], key, example


def clip_folders(path: Path) -> list[str]:
    """The sorted names of the folders that hold audio files."""
    folders = {name for member in _audio_files(path) for name in path_parts(member)[-2:-1]}
    if not folders:
        raise _no_clips(path)
    return sorted(folders)


def routed_clips(paths: Iterable[Path], listed: Mapping[str, Listed]) -> Routed:
    """The files that a table lists by the tails of their paths. One that is absent is a `BadInput`."""
    # With --source on an unpacked copy, several archives are the same folder.
    files = (member for path in dict.fromkeys(paths) for member in _audio_files(path))
    return listed_examples(files, listed, "series")


def listed_clips(paths: Iterable[Path], listed: Mapping[str, Mapping[str, Any]]) -> Examples:
    """`routed_clips` for a table of one split."""
    entries = {name: Listed("", columns) for name, columns in listed.items()}
    return ((key, example) for _, key, example in routed_clips(paths, entries))


def _audio_files(path: Path) -> Iterator[Member]:
    return (member for member in members(path) if KIND_OF_SUFFIX.get(member.suffix) == "series")


def _number_order(member: Member) -> str:
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), member.name)


def _no_clips(path: Path) -> SourceError:
    return SourceError(
        f"{path} holds none of this dataset's audio files",
        "give its archive, or an unpacked copy whose files and folders have their published names",
    )
