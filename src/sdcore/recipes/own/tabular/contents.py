"""Reads the files of an archive in a table's order, with one pass over the archive."""

import pickle
import tempfile
from collections import Counter
from collections.abc import Mapping
from typing import Any

from sdcore.errors import SourceError
from sdcore.recipes.own.listing import Entry, content
from sdcore.recipes.own.scan import Scan
from sdcore.recipes.own.tabular.finding import Found


class Contents:
    """`uses` says how often each file will be taken. What a stream passes too early waits on the disk."""

    def __init__(self, scan: Scan, uses: Mapping[Found, int]) -> None:
        self._source = scan.source
        self._kinds = {file.name: file.kind for file in uses}
        self._uses = Counter({file.name: count for file, count in uses.items()})
        self._entries = scan.open(self._kinds)
        self._passed: dict[str, Entry | int] = {}
        self._spool = tempfile.TemporaryFile()  # noqa: SIM115

    def close(self) -> None:
        self._spool.close()

    def take(self, file: Found) -> Any:
        self._uses[file.name] -= 1
        while file.name not in self._passed:
            if (entry := next(self._entries, None)) is None:
                raise SourceError(f"{self._source} changed while it was read", "run the command again")
            if entry.name == file.name and not self._uses[file.name]:
                return content(entry, file.kind)
            self._passed[entry.name] = entry if self._can_return_to(entry) else self._keep(entry)
        place = self._passed[file.name] if self._uses[file.name] else self._passed.pop(file.name)
        if isinstance(place, Entry):
            return content(place, file.kind)
        self._spool.seek(place)
        return pickle.load(self._spool)

    @staticmethod
    def _can_return_to(entry: Entry) -> bool:
        return entry.member.access != "in order" and entry.member.depth <= 1

    def _keep(self, entry: Entry) -> int:
        place = self._spool.seek(0, 2)
        pickle.dump(content(entry, self._kinds[entry.name]), self._spool)
        return place
