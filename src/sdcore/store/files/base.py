"""What every place that holds caches can do. Resolving, verifying, inspecting and copying need no more."""

from collections.abc import Hashable, Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import Protocol


class Files(Protocol):
    """A `Path` here only names a file: nothing but these methods may be used to reach it."""

    # Only a local root has locks and downloads.
    is_local: bool

    def shown(self, path: Path) -> Path | str:
        """The path or URL by which a user knows it."""

    def exists(self, path: Path) -> bool: ...

    def is_link(self, path: Path) -> bool: ...

    def children(self, folder: Path) -> list[Path]:
        """Its files and folders, sorted. A folder that is not there has none."""

    def folders(self, folder: Path) -> list[Path]:
        """Those of `children` that are folders."""

    def sizes(self, path: Path) -> Iterator[tuple[Hashable, int]]:
        """For each file at or under `path`: an identity, which all its names share, and its size."""

    def size(self, path: Path) -> int:
        """A missing file raises FileNotFoundError, here and in `chunks`."""

    def chunks(self, path: Path) -> Iterator[bytes]: ...


class RootFiles(Files, Protocol):
    """What it also takes to tell the state of a root's builds, and to purge them."""

    def modified(self, path: Path) -> datetime | None:
        """None if it is not there."""

    def touch(self, path: Path) -> None:
        """Make an empty file, or renew its time."""

    def delete(self, paths: Sequence[Path]) -> None:
        """Files, in any order. One that is gone already is no error."""

    def refresh(self, folder: Path) -> None:
        """Forget what was seen under `folder`, which another process may have changed."""
