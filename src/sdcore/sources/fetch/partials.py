"""Unfinished downloads, kept so that a later process can go on from them.

Each writer has a file of its own, `<id>.<owner>.part`, because a lock may do nothing on a cluster mount.
`<id>.json` says which response its bytes came from. A file only ever grows, and the next writer takes it
over by a rename, which one process alone can win.
"""

import json
import os
import secrets
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from sdcore.events import Report
from sdcore.sources.fetch.checksums import Hashes
from sdcore.store.durable import sync
from sdcore.store.owners import is_alive, this_process

_NOBODY = "idle"


@dataclass(frozen=True)
class FirstResponse:
    """The answer with which a partial file began.

    `url` is a digest, since a URL may hold credentials. `validator` is an ETag or a date.
    """

    url: str
    validator: str | None
    total: int | None


class PartialFile:
    def __init__(self, path: Path, first: FirstResponse, hashes: Hashes) -> None:
        self.path, self.first, self.hashes = path, first, hashes
        self._file = path.open("r+b", buffering=0)
        self.size = self._file.seek(0, os.SEEK_END)

    @classmethod
    def start(cls, folder: Path, first: FirstResponse, algorithms: Sequence[str]) -> Self:
        path = folder / f"{secrets.token_hex(8)}.{this_process()}.part"
        path.touch(exist_ok=False)
        _note_of(path).write_text(json.dumps(asdict(first)))
        return cls(path, first, Hashes(algorithms))

    @classmethod
    def take_over(cls, folder: Path, algorithms: Sequence[str], report: Report) -> Self | None:
        """The longest file that no live process is writing."""
        for path in _abandoned(folder):
            mine = path.with_name(f"{_id_of(path)}.{this_process()}.part")
            # Another process may win it, another user may own it, or a kill may have cut its note.
            with suppress(OSError, ValueError, TypeError):
                first = FirstResponse(**json.loads(_note_of(path).read_text()))
                path.rename(mine)
                partial = cls(mine, first, Hashes(algorithms))
                try:
                    partial.hashes.update_from(mine, report)
                except BaseException:
                    partial.release()
                    raise
                return partial
        return None

    def append(self, piece: bytes) -> None:
        rest = memoryview(piece)
        while rest:
            rest = rest[self._file.write(rest) :]
        self.hashes.update(piece)
        self.size += len(piece)

    def publish(self, target: Path) -> None:
        os.fsync(self._file.fileno())
        self.path.replace(target)
        self.discard()
        sync(target.parent)

    def release(self) -> None:
        """Leave it for the next attempt."""
        self._file.close()
        with suppress(OSError):
            self.path.rename(self.path.with_name(f"{_id_of(self.path)}.{_NOBODY}.part"))

    def discard(self) -> None:
        self._file.close()
        _remove(self.path)


def remove_abandoned(folder: Path) -> None:
    for path in _abandoned(folder):
        with suppress(OSError):
            _remove(path)


def _remove(path: Path) -> None:
    path.unlink(missing_ok=True)
    _note_of(path).unlink(missing_ok=True)


def _id_of(path: Path) -> str:
    return path.name.partition(".")[0]


def _note_of(path: Path) -> Path:
    return path.with_name(f"{_id_of(path)}.json")


def _abandoned(folder: Path) -> list[Path]:
    sizes = {}
    for path in folder.glob("[0-9a-f]" * 16 + ".*.part"):
        with suppress(FileNotFoundError):
            status, owner = path.stat(), path.name.split(".")[1]
            if owner == _NOBODY or not is_alive(owner, path):
                sizes[path] = status.st_size
    return sorted(sizes, key=lambda path: -sizes[path])
