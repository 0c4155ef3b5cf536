"""What every place that holds caches can do. Resolving, verifying, inspecting and copying need no more."""

from collections.abc import Hashable, Iterator
from pathlib import Path
from typing import Protocol


class Files(Protocol):
    """A `Path` here only names a file: nothing but these methods may be used to reach it."""

    # Only a local root has locks, and markers that tell the state of each build.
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
