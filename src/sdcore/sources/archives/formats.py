"""The readers of tar, zip and RAR. Each lists what a stream holds, in stored order."""

import io
import shutil
import stat
import tarfile
import zipfile
from collections.abc import Iterator
from functools import partial
from typing import Any, BinaryIO, Self, cast

from sdcore.errors import MissingExtra, SourceError
from sdcore.extras import require
from sdcore.sources.archives.names import LeftOut, Omission, Seeking, Stored, is_visible, plain_name
from sdcore.sources.archives.streams import DAMAGE_HINT, decompressed, spool

UNPACK_HINT = "unpack it with another tool and pass the folder to --source"
MAX_TAR_HEADER_BYTES = 16 << 20
_TAR_EXTENSIONS = (tarfile.GNUTYPE_LONGNAME, tarfile.GNUTYPE_LONGLINK, tarfile.XHDTYPE, tarfile.XGLTYPE)
_ZIP_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)
_ZIP_ENCRYPTED, _ZIP_UTF8, _ZIP_MADE_ON_UNIX = 0x1, 0x800, 3


class _StrictHeader(tarfile.TarInfo):
    """tarfile takes a missing or garbled header for the end of the archive; this accepts only the marker."""

    @classmethod
    def fromtarfile(cls, archive: tarfile.TarFile) -> Self:
        try:
            return super().fromtarfile(archive)
        except tarfile.HeaderError as error:
            if type(error).__name__ == "EOFHeaderError":
                raise
            raise tarfile.ReadError(f"it breaks off at byte {archive.offset} ({error})") from None

    def _proc_member(self, archive: tarfile.TarFile) -> Any:
        if self.size < 0 or (self.type in _TAR_EXTENSIONS and self.size > MAX_TAR_HEADER_BYTES):
            raise tarfile.ReadError(f"the header at byte {archive.offset} claims {self.size} bytes")
        return super()._proc_member(archive)  # type: ignore[misc]


def _omission(name: str, is_link: bool, is_regular: bool = True) -> Omission | None:
    if not is_visible(name):
        return Omission.HIDDEN
    return Omission.PACKED_LINK if is_link else None if is_regular else Omission.SPECIAL


def _tar_listing(stream: io.BufferedReader, origin: str, quick: bool) -> Iterator[Stored | LeftOut]:
    content = decompressed(stream)
    seeking: Seeking = "by byte" if quick and content is stream else "in order"
    archive = tarfile.TarFile(fileobj=content, tarinfo=_StrictHeader, encoding="utf-8")
    while (entry := archive.next()) is not None:
        # tarfile keeps every header that it has seen, which is gigabytes for a large dataset.
        archive.members.clear()  # type: ignore[attr-defined]
        if entry.isdir():
            continue
        name = plain_name(entry.name)
        if why := _omission(name, entry.islnk() or entry.issym(), entry.isreg()):
            yield LeftOut(name, why)
        elif entry.issparse():
            expand = cast(Any, partial(archive.extractfile, entry))
            yield Stored(name, expand, size=entry.size, seeking=seeking)
        else:
            start = entry.offset_data
            yield Stored(name, lambda: content, start=start, size=entry.size, seeking=seeking)
    # Reading to the end also makes a decompressor compare its checksum.
    while rest := content.read(1 << 20):
        if b"ustar" in rest:
            raise SourceError(f"{origin} has more files after its end marker", DAMAGE_HINT)


def _zip_listing(stream: io.BufferedReader, origin: str, quick: bool) -> Iterator[Stored | LeftOut]:
    # A zip's index is at its end, so one inside a compressed stream is copied out first.
    archive = zipfile.ZipFile(stream if quick else _copy_of(stream))
    for entry in archive.infolist():
        stored = _zip_name(entry)
        if stored.endswith("/"):
            continue
        name = plain_name(stored)
        if why := _omission(name, stat.S_ISLNK(entry.external_attr >> 16)):
            yield LeftOut(name, why)
        else:
            opener = partial(_open_zip_entry, archive, entry, origin)
            yield Stored(name, opener, size=entry.file_size, seeking="by member")


def _zip_name(entry: zipfile.ZipInfo) -> str:
    if entry.create_system != _ZIP_MADE_ON_UNIX:
        return entry.filename.replace("\\", "/")
    if entry.flag_bits & _ZIP_UTF8:
        return entry.filename
    # macOS and Linux store the file system's bytes without a flag, and zipfile takes those for DOS text.
    return entry.filename.encode("cp437", "replace").decode("utf-8", "surrogateescape")


def _open_zip_entry(archive: zipfile.ZipFile, entry: zipfile.ZipInfo, origin: str) -> BinaryIO:
    if entry.flag_bits & _ZIP_ENCRYPTED:
        raise SourceError(f"{entry.filename} in {origin} needs a password", UNPACK_HINT)
    if entry.compress_type not in _ZIP_METHODS:
        method = zipfile.compressor_names.get(entry.compress_type, entry.compress_type)  # type: ignore[attr-defined]
        raise SourceError(f"{entry.filename} in {origin} uses the compression {method}", UNPACK_HINT)
    return cast(BinaryIO, archive.open(entry))


def _rar_listing(stream: io.BufferedReader, origin: str, quick: bool) -> Iterator[Stored | LeftOut]:
    libarchive = _libarchive()
    # Left to guess, libarchive takes a RAR that stores a zip for that zip.
    version = "rar5" if stream.peek(7)[6:7] == b"\1" else "rar"
    content_stream = stream if quick else _copy_of(stream)
    try:
        with libarchive.stream_reader(content_stream, version, "none", block_size=1 << 16) as archive:
            for entry in archive:
                stored = entry.pathname
                if isinstance(stored, bytes):
                    stored = stored.decode("utf-8", "surrogateescape")
                if entry.isdir:
                    continue
                name = plain_name(stored)
                if why := _omission(name, entry.islnk or entry.issym, entry.isreg):
                    yield LeftOut(name, why)
                    continue
                content = _RarContent(entry, f"{name} in {origin}")
                try:
                    yield Stored(name, content.open, size=entry.size, seeking="in order")
                finally:
                    content.entry = None
    except libarchive.ArchiveError as error:
        raise SourceError(f"cannot read {origin}: {error.msg}", f"if it is whole, {UNPACK_HINT}") from error


class _RarContent:
    """libarchive hands out an entry's bytes once, and only until it moves on to the next."""

    def __init__(self, entry: Any, where: str) -> None:
        self.entry = entry
        self._where = where
        self._copy: BinaryIO | None = None

    def open(self) -> BinaryIO:
        if self._copy is None:
            if self.entry is None:
                raise SourceError(
                    f"{self._where} was asked for after later files, but RAR is read in one pass", UNPACK_HINT
                )
            entry, self.entry = self.entry, None
            copy = spool()
            try:
                for block in entry.get_blocks(1 << 20):
                    copy.write(block)
            except _libarchive().ArchiveError as error:
                hint = f"if the archive is whole, {UNPACK_HINT}"
                raise SourceError(f"cannot read {self._where}: {error.msg}", hint) from error
            self._copy = copy
        return self._copy


def _libarchive() -> Any:
    try:
        return require("libarchive", "rar")
    except (OSError, AttributeError, TypeError) as error:
        # The binding fails in these ways when it finds no shared library.
        raise MissingExtra(
            "reading RAR needs the system's libarchive, which did not load",
            f"install it (Debian: libarchive13), or {UNPACK_HINT}",
        ) from error


def _copy_of(stream: BinaryIO) -> BinaryIO:
    copy = spool()
    shutil.copyfileobj(stream, copy, 1 << 20)
    copy.seek(0)
    return copy


def listing(kind: str, stream: io.BufferedReader, origin: str, quick: bool) -> Iterator[Stored | LeftOut]:
    """`kind` is what `archive_kind` says of the stream, and `quick` whether seeking in it is cheap."""
    readers = {"tar": _tar_listing, "zip": _zip_listing, "rar": _rar_listing}
    if kind == "damaged":
        raise SourceError(f"{origin} is not the archive that its name says", DAMAGE_HINT)
    if kind not in readers:
        raise SourceError(f"{origin} is in the {kind} format, which sd does not read", UNPACK_HINT)
    return readers[kind](stream, origin, quick)
