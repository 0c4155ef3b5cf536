"""Digests of raw files, and their comparison with a recipe's pin."""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path

from sdcore.errors import ChecksumMismatch, RecipeError
from sdcore.events import Progress, Report, silent
from sdcore.schema import DownloadInfo
from sdcore.sources.archives.streams import reading

_PIECE_BYTES = 1 << 20


class Hashes:
    """Several digests of one run of bytes."""

    def __init__(self, algorithms: Iterable[str]) -> None:
        try:
            # Nodes in FIPS mode refuse MD5 unless told that it guards no secret.
            self._hashes = {name: hashlib.new(name, usedforsecurity=False) for name in algorithms}
        except ValueError as error:
            hint = 'write it as "sha256:HEX" or "md5:HEX"'
            raise RecipeError(f"a checksum has an {error}", hint) from error

    def update(self, piece: bytes) -> None:
        for state in self._hashes.values():
            state.update(piece)

    def update_from(self, path: Path, report: Report) -> None:
        with reading(str(path)):
            file = path.open("rb")
        with file:
            done, total = 0, os.fstat(file.fileno()).st_size
            while True:
                with reading(str(path)):
                    piece = file.read(_PIECE_BYTES)
                if not piece:
                    return
                self.update(piece)
                done += len(piece)
                report(Progress(f"check {path.name}", done, total))

    def result(self) -> dict[str, str]:
        return {name: state.hexdigest() for name, state in self._hashes.items()}


def digests(path: Path, algorithms: Iterable[str], report: Report = silent) -> dict[str, str]:
    """The file's hex digest by algorithm, from one pass."""
    hashes = Hashes(algorithms)
    hashes.update_from(path, report)
    return hashes.result()


def algorithms_for(info: DownloadInfo) -> list[str]:
    """SHA-256, which manifests record, and that of the pin."""
    return list(dict.fromkeys(["sha256", (info.pin or "sha256").partition(":")[0]]))


def meets_pin(info: DownloadInfo, seen: dict[str, str]) -> bool:
    """False also where there is no pin."""
    algorithm, _, expected = (info.pin or "").partition(":")
    return seen.get(algorithm) == expected


def check_pin(name: str, info: DownloadInfo, seen: dict[str, str]) -> None:
    if info.pin and not meets_pin(info, seen):
        algorithm = info.pin.partition(":")[0]
        raise ChecksumMismatch(
            f"{name} is not the file that the recipe pins\n"
            f"  expected {info.pin}\n"
            f"  found    {algorithm}:{seen[algorithm]}",
            "it may be damaged, repacked or another release; if you trust it, pass --skip-checksum",
        )
