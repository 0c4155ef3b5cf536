"""The one comparison of a stored file with the size and SHA-256 that its manifest gives."""

import errno
import hashlib
from collections.abc import Iterator
from pathlib import Path

from sdcore.features.base import StoredFile
from sdcore.store.files.base import Files
from sdcore.store.files.disk import DISK
from sdcore.store.files.stopping import check_stopped

# These say nothing about a file, and a repair would not mend them.
_OF_THE_PROCESS = (errno.EACCES, errno.EPERM, errno.EMFILE, errno.ENFILE, errno.ENOMEM)


class WrongFile(Exception):
    """Its text is the rest of a sentence about the file."""


def sha256_of(path: Path) -> str:
    with path.open("rb", buffering=0) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def checked_chunks(folder: Path, file: StoredFile, files: Files, *, hashed: bool = True) -> Iterator[bytes]:
    """The content, or without `hashed` none of it. `WrongFile` comes at the latest in place of its end."""
    path, digest = folder / file.path, hashlib.sha256()
    try:
        if (size := files.size(path)) != file.size:
            raise WrongFile(f"has {size} bytes instead of {file.size}")
        for chunk in files.chunks(path) if hashed else ():
            check_stopped()
            digest.update(chunk)
            yield chunk
    except (FileNotFoundError, NotADirectoryError):
        raise WrongFile("is missing") from None
    except OSError as error:
        if error.errno in _OF_THE_PROCESS:
            raise
        raise WrongFile(f"cannot be read: {error.strerror}") from error
    if hashed and digest.hexdigest() != file.sha256:
        raise WrongFile("does not match its SHA-256")


def file_problem(folder: Path, file: StoredFile, files: Files = DISK, *, hashed: bool) -> str | None:
    """What is wrong with a file of a build, as the rest of a sentence about it, or None."""
    try:
        for _ in checked_chunks(folder, file, files, hashed=hashed):
            pass
    except WrongFile as error:
        return str(error)
    return None
