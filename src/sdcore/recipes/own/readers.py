"""The table of readers, and the choice among them."""

import pkgutil
from dataclasses import replace
from pathlib import Path

from sdcore.arguments import choice
from sdcore.errors import SourceError, UsageError
from sdcore.recipes.own.reader import Reader
from sdcore.recipes.own.scan import Scan, scan
from sdcore.store.manifest import Reading

# Each value of --read-as, with its class in this package.
READERS = {
    "classes": "classes:ClassFolders",
    "webdataset": "webdataset:Shards",
}


def reader_class(name: str) -> type[Reader]:
    cls: type[Reader] = pkgutil.resolve_name(f"{__package__}.{READERS[name]}")
    return cls


def open_reader(path: Path, reading: Reading) -> Reader:
    """The reader that was asked for, else the only one that claims the source, else class folders."""
    if reading.read_as is not None:
        choice("--read-as", reading.read_as, tuple(READERS))
    found = scan(path)
    name = reading.read_as or _claimant(found)
    cls = reader_class(name)
    for flag in reading.given:
        if flag not in ("read_as", *cls.FLAGS):
            takers = [other for other in READERS if flag in reader_class(other).FLAGS]
            raise UsageError(
                f"{path} is read as {name}, which takes no --{flag}",
                f"leave it out, or pass --read-as {' or '.join(takers)}",
            )
    return cls(found, replace(reading, reader=name))


def _claimant(found: Scan) -> str:
    claims = {name: sign for name in READERS if (sign := reader_class(name).claims(found))}
    best = [name for name in claims if not claims.keys() & reader_class(name).YIELDS_TO]
    if len(best) > 1:
        raise SourceError(
            f"{found.source} can be read as {' or as '.join(f'{name} ({claims[name]})' for name in best)}",
            f"choose with {' or '.join(f'--read-as {name}' for name in best)}",
        )
    return best[0] if best else "classes"
