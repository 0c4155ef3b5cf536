"""Tells which kind of archive a file is."""

import io

from sdcore.sources.archives.streams import compression_of, first_block

_TAR_SUFFIXES = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tbz2", ".tar.xz", ".txz")


_MAGIC = {
    b"PK\x03\x04": "zip",
    b"PK\x05\x06": "zip",
    b"Rar!\x1a\x07": "rar",
    b"7z\xbc\xaf\x27\x1c": "7z",
    b"\x28\xb5\x2f\xfd": "zstd",
}


def archive_kind(stream: io.BufferedReader, filename: str) -> str | None:
    """The content decides. A name only keeps a damaged archive from passing as a plain file."""
    head = stream.peek(512)
    if _is_tar_header(head):
        return "tar"
    for magic, kind in _MAGIC.items():
        if head.startswith(magic):
            return kind
    name = filename.lower()
    if compression_of(head) and (name.endswith(_TAR_SUFFIXES) or _is_tar_header(first_block(head))):
        return "tar"
    if name.endswith(".zip"):
        # Its index is at the end, and may follow a self-extractor.
        return "zip"
    if name.endswith(_TAR_SUFFIXES) and head[:512] == bytes(512):
        return "tar"
    return "damaged" if name.endswith((*_TAR_SUFFIXES, ".rar")) else None


def _is_tar_header(head: bytes) -> bool:
    import tarfile

    try:
        tarfile.TarInfo.frombuf(head[:512], "utf-8", "surrogateescape")
    except tarfile.HeaderError:
        return False
    return True
