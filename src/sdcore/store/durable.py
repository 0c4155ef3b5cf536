"""Writing files so that they survive a crash."""

import errno
import os
import secrets
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from sdcore.store.files.hashing import sha256_of
from sdcore.store.manifest import ListedFile, Role


def sync(path: Path) -> None:
    """Flush a file, or a folder's entries, to the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        # Some network and FUSE mounts cannot sync a folder.
        if error.errno not in (errno.EINVAL, errno.ENOTSUP) or not path.is_dir():
            raise
    finally:
        os.close(descriptor)


def draft_of(path: Path) -> Path:
    """A name beside `path` that no other process has, even where locks do nothing."""
    return path.with_name(f"{path.name}.{secrets.token_hex(4)}.tmp")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a draft to write; it takes the place of `path` whole, or not at all."""
    draft = draft_of(path)
    try:
        yield draft
        sync(draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_whole(path: Path, content: bytes) -> None:
    with replacing(path) as draft:
        draft.write_bytes(content)
    sync(path.parent)


def seal(folder: Path, path: str, role: Role, part: int | None = None, rows: int = 0) -> ListedFile:
    """Flush a finished file and describe it for the manifest."""
    # The hashing fills the time that the disk takes.
    with ThreadPoolExecutor(1) as thread:
        sha256 = thread.submit(sha256_of, folder / path)
        sync(folder / path)
    return ListedFile(path, (folder / path).stat().st_size, sha256.result(), role, part, rows)
