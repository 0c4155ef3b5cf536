"""Joins the files of an archive to the index that lists them, in one pass and in the archive's order."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from sdcore.errors import BadInput
from sdcore.examples import Example, Routed
from sdcore.sources.archives import Member
from sdcore.sources.labels.class_folders import content, path_parts


class Listed(NamedTuple):
    """What an index says of a file: its split, and every column but the file itself."""

    split: str
    columns: Mapping[str, Any]


class _Seen(NamedTuple):
    split: str
    size: int


def listed_examples(
    files: Iterable[Member],
    listed: Mapping[str, Listed],
    column: str = "image",
    value: Callable[[Member], Any] = content,
    spelling: Callable[[str], str] = str,
) -> Routed:
    """Yield `(split, key, example)` for each entry of `listed`, whose keys are the tails of file names.

    Names are compared as `spelling` gives them. A listed file that never comes is a `BadInput`, and so is a
    second, different file under the same tail. Files that are not listed are no part of the dataset.
    """
    entries: dict[str, Listed | _Seen] = {spelling(name): entry for name, entry in listed.items()}
    depths = sorted({key.count("/") + 1 for key in entries}, reverse=True)
    for member in files:
        parts = path_parts(member)
        key = next((k for depth in depths if (k := spelling("/".join(parts[-depth:]))) in entries), None)
        if key is None:
            continue
        found = entries[key]
        if isinstance(found, Listed):
            entries[key] = _Seen(found.split, member.size)
            yield found.split, member.name, _example(member, found, column, value)
        elif found.size != member.size:
            yield (
                found.split,
                member.name,
                BadInput(f"{member.where} differs from an earlier file named {key}"),
            )
    for name, entry in listed.items():
        if isinstance(entries[spelling(name)], Listed):
            yield (
                entry.split,
                name,
                BadInput(f"the index lists {name}, but there is no such file, or in an archive only a link"),
            )


def video_content(member: Member) -> Any:
    """Like `content`, for a video, whose extension is stored with it."""
    from sdcore.features.video.values import VideoFile

    return member.path or VideoFile(member.read(), member.suffix, member.filename)


def _example(member: Member, entry: Listed, column: str, value: Callable[[Member], Any]) -> Example:
    try:
        return {column: value(member), **entry.columns}
    except BadInput as error:
        return error
