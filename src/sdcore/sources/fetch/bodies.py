"""Tells a real file from what servers send in its place."""

import re
from pathlib import Path

from sdcore.errors import ChecksumMismatch, SourceError
from sdcore.schema import DownloadInfo
from sdcore.sources.archives import is_archive, members
from sdcore.sources.archives.streams import compression_of, decompressed, open_joined, reading

_PAGE = re.compile(
    rb"(\xef\xbb\xbf)?\s*(<\?xml[^>]*>\s*)?(<!--.*?-->\s*)?"
    rb"<(!doctype\s+html|html|head|body|title|meta|script|h1|error)[\s>]",
    re.IGNORECASE | re.DOTALL,
)
_CONTROL_BYTES = re.compile(rb"[\x00-\x08\x0e-\x1f]")
_TEXT_SUFFIXES = (".txt", ".csv", ".tsv", ".json", ".jsonl", ".ts", ".arff")


def is_web_page(name: str, content_type: str, head: bytes) -> bool:
    """The declared type alone does not decide, because some servers call every file HTML."""
    if name.lower().endswith((".html", ".htm")):
        return False
    if _PAGE.match(head):
        return True
    if "html" not in content_type.lower() or _CONTROL_BYTES.search(head):
        return False
    return head.lstrip().startswith(b"<") or not name.lower().endswith(_TEXT_SUFFIXES)


def check_size(name: str, info: DownloadInfo, size: int) -> None:
    """A declared size stands in for a missing checksum. Where there is a checksum, that decides."""
    if not info.pin and info.size not in (None, size):
        raise ChecksumMismatch(
            f"{name} has {size} bytes, and the recipe declares {info.size}",
            "it may be cut short or another release; if you trust it, pass --skip-checksum",
        )


def ends_properly(path: Path) -> bool | None:
    """Whether an archive or a compressed file reads to its end; None for a format that cannot tell."""
    try:
        stream = open_joined([path])
        if compression_of(stream.peek(8)):
            with reading(str(path)), decompressed(stream) as content:
                while content.read(1 << 20):
                    pass
        elif is_archive(path) and not stream.peek(8).startswith((b"Rar!", b"7z", b"\x28\xb5")):
            for _ in members(path):
                pass
        else:
            return None
    except SourceError:
        return False
    return True
