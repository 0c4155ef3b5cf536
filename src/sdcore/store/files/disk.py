"""The files of a root on a file system."""

import os
import stat
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

# Small enough to stay in the processor's cache from the read, through the hash, to the write.
_CHUNK_BYTES = 512 << 10


class Disk:
    is_local = True

    def shown(self, path: Path) -> Path:
        return path

    def exists(self, path: Path) -> bool:
        # From Python 3.14, `Path.exists` also says no for a folder that is closed to us.
        try:
            return bool(path.stat())
        except (FileNotFoundError, NotADirectoryError):
            return False

    def is_link(self, path: Path) -> bool:
        return path.is_symlink()

    def children(self, folder: Path) -> list[Path]:
        try:
            return sorted(folder.iterdir())
        except (FileNotFoundError, NotADirectoryError):
            return []

    def folders(self, folder: Path) -> list[Path]:
        return [path for path in self.children(folder) if path.is_dir()]

    def sizes(self, path: Path) -> Iterator[tuple[Hashable, int]]:
        pending = [str(path)]
        while pending:
            name = pending.pop()
            # Builds and purges go on while we look, and another user's folder may be closed to us.
            with suppress(OSError):
                status = os.lstat(name)
                if stat.S_ISDIR(status.st_mode):
                    pending += [f"{name}/{child}" for child in os.listdir(name)]  # noqa: PTH208
                elif stat.S_ISREG(status.st_mode):
                    yield (status.st_dev, status.st_ino), status.st_size

    def size(self, path: Path) -> int:
        return path.stat().st_size

    def chunks(self, path: Path) -> Iterator[bytes]:
        # Without the flag, opening a pipe would wait for ever.
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        try:
            while chunk := os.read(descriptor, _CHUNK_BYTES):
                yield chunk
        finally:
            os.close(descriptor)

    def modified(self, path: Path) -> datetime | None:
        with suppress(OSError):
            return datetime.fromtimestamp(path.stat().st_mtime, UTC)
        return None

    def touch(self, path: Path) -> None:
        path.touch()

    def delete(self, paths: Sequence[Path]) -> None:
        for path in paths:
            path.unlink(missing_ok=True)

    def refresh(self, folder: Path) -> None:
        pass


DISK = Disk()
