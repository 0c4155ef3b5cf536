"""Files whose names hold their labels."""

import re
from collections.abc import Iterable, Iterator

from sdcore.sources.archives import Member


def named_files(files: Iterable[Member], pattern: str) -> Iterator[tuple[tuple[str, ...], Member]]:
    """Each file whose whole name fits `pattern` in any letter case, after the pattern's groups."""
    compiled = re.compile(pattern, re.IGNORECASE)
    for member in files:
        if match := compiled.fullmatch(member.filename):
            yield match.groups(), member
