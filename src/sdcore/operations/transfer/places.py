"""Where a cache can be copied from or to: a root on a file system, or a prefix of an S3 bucket."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Protocol

from sdcore.errors import CacheDamaged, CacheNotFound, UsageError
from sdcore.store.address import Address
from sdcore.store.manifest import Manifest
from sdcore.store.resolving import resolve_variant
from sdcore.store.root import BUILDS, PathLike, Root, absolute

# Small enough to stay in the processor's cache from the read, through the hash, to the write.
_CHUNK_BYTES = 512 << 10
# A `Path` keeps only one of the two slashes.
_URL = re.compile(r"([A-Za-z][A-Za-z0-9+]*):/(/?)")


class Place(Protocol):
    location: str

    def variant(self, address: Address) -> list[Manifest]:
        """The splits of the one variant that the address opens there."""

    def where(self, manifest: Manifest, path: str) -> str:
        """The full name of a file of a build."""

    def chunks(self, manifest: Manifest, path: str) -> Iterator[bytes]:
        """A file's content, unchecked. A missing file raises FileNotFoundError."""


class Folder:
    def __init__(self, root: Root) -> None:
        self.root = root
        self.location = str(root.path)
        self._folders: dict[tuple[str | None, ...], str] = {}

    def variant(self, address: Address) -> list[Manifest]:
        try:
            manifests = [split.live().manifest for split in resolve_variant(self.root, address)]
        except CacheDamaged as error:
            command = self.root.command("verify", address, "--repair")
            raise CacheDamaged(error.message, f"mend it first: {command}") from error
        return sorted(manifests, key=lambda manifest: manifest.split_order)

    def where(self, manifest: Manifest, path: str) -> str:
        # Worked out once: for a small file, it would cost as much as the copy.
        key = (manifest.name, manifest.config, manifest.variant, manifest.split, manifest.build)
        if key not in self._folders:
            split = self.root.split_folder(manifest.address, manifest.split)
            self._folders[key] = str(split / BUILDS / manifest.build)
        return f"{self._folders[key]}/{path}"

    def chunks(self, manifest: Manifest, path: str) -> Iterator[bytes]:
        file = Path(self.where(manifest, path))
        # Opening a pipe would wait for ever.
        if not file.is_file():
            raise FileNotFoundError(file)
        with file.open("rb", buffering=0) as opened:
            while chunk := opened.read(_CHUNK_BYTES):
                yield chunk


def bucket_url(place: PathLike | None) -> str | None:
    """The `s3://` URL that `place` is, or None for a path. Any other URL is refused, and never repeated."""
    text = os.fspath(place or "")
    if not (url := _URL.match(text)):
        return None
    if url[1].lower() != "s3":
        raise UsageError(f"{url[1]}:// is not supported", "give a folder or s3://bucket/prefix")
    return f"s3://{text[url.end() :]}"


def root_at(place: PathLike) -> Root:
    """The root at a path, which may also be a folder that was given to --processed-cache-dir."""
    if not os.fspath(place):
        raise UsageError("the other root is an empty string", "give a folder or s3://bucket/prefix")
    root, path = Root.locate(place), absolute(place)
    if not root.caches.is_dir() and (path / root.caches.name).is_dir():
        return Root.locate(path, processed_cache_dir=path)
    return root


def open_source(place: PathLike) -> Place:
    if url := bucket_url(place):
        from sdcore.operations.transfer.bucket import Bucket

        return Bucket(url)
    root = root_at(place)
    if not root.path.is_dir():
        raise CacheNotFound(f"{root.path} is not a folder", "give a cache root or s3://bucket/prefix")
    return Folder(root)
