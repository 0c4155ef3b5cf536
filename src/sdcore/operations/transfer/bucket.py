"""The caches in a bucket. They are laid out as in a root on disk, with no markers and no locks."""

import shlex
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from sdcore.errors import CacheDamaged, CacheNotFound
from sdcore.store.address import Address, name_key
from sdcore.store.files.s3 import Objects
from sdcore.store.manifest import MAX_MANIFEST_BYTES, Manifest, parse_manifest
from sdcore.store.root import BUILDS, MANIFEST, Root
from sdcore.store.splits import SplitFolder

_LAYOUT = Root(Path(), Path("downloads"), Path("processed"))
CACHES = _LAYOUT.caches.as_posix()


def split_key(manifest: Manifest) -> str:
    return _LAYOUT.split_folder(manifest.address, manifest.split).as_posix()


def build_key(manifest: Manifest) -> str:
    return f"{split_key(manifest)}/{BUILDS}/{manifest.build}"


def as_folder(split: str) -> SplitFolder:
    """For what a split's key alone tells."""
    return SplitFolder(Path(split))


class Bucket:
    def __init__(self, url: str) -> None:
        self.objects = Objects(url)
        self.location = self.objects.url

    def split_keys(self, address: Address | None) -> list[str]:
        """Of every split, published or not. What an address leaves open matches everything."""
        steps = (address.name, address.config, address.variant, None) if address else (None,) * 4
        keys = [CACHES]
        for step in steps:
            if step:
                keys = [f"{key}/{name_key(step)}" for key in keys]
            else:
                keys = [inner for key in keys for inner in self.objects.folders(key)]
        return keys

    def read_manifest(self, split: str, within: str = "") -> Manifest:
        """A split's manifest, or the copy in its folder `within`. A missing one raises FileNotFoundError."""
        key = f"{split}/{within}{MANIFEST}"
        where, content = f"{self.location}/{key}", bytearray()
        try:
            for chunk in self.objects.chunks(key):
                content += chunk
                if len(content) > MAX_MANIFEST_BYTES:
                    raise CacheDamaged(f"{where} is too large to be a manifest")
            manifest = parse_manifest(bytes(content), where)
            if split_key(manifest) != split:
                raise CacheDamaged(f"{where} belongs to split {manifest.split} of {manifest.address}")
        except CacheDamaged as error:
            raise CacheDamaged(error.message, "push it again from a root that has it whole") from error
        return manifest

    def manifests(self, address: Address | None, *, passing_damage: bool = False) -> list[Manifest]:
        found = []
        for key in self.split_keys(address):
            with suppress(FileNotFoundError, *[CacheDamaged] * passing_damage):
                found.append(self.read_manifest(key))
        return found

    def variant(self, address: Address) -> list[Manifest]:
        variants: dict[str, list[Manifest]] = defaultdict(list)
        for manifest in self.manifests(address):
            config_fits = address.config or not manifest.config or manifest.default_config
            if config_fits and (address.variant or not manifest.changes):
                variants[split_key(manifest).rpartition("/")[0]].append(manifest)
        if not variants:
            raise self.not_found(address)
        earliest = min(variants.values(), key=lambda splits: min(each.first_built for each in splits))
        return sorted(earliest, key=lambda manifest: manifest.split_order)

    def not_found(self, address: Address) -> CacheNotFound:
        others = {str(each.address) for each in self.manifests(Address(address.name), passing_damage=True)}
        return CacheNotFound(
            f"there is no cache {address} under {self.location}",
            f"name one that is there: {', '.join(sorted(others))}"
            if others
            else f"see what is there: {shlex.join(['sd', 'inspect', self.location])}",
        )

    def where(self, manifest: Manifest, path: str) -> str:
        return f"{self.location}/{build_key(manifest)}/{path}"

    def chunks(self, manifest: Manifest, path: str) -> Iterator[bytes]:
        return self.objects.chunks(f"{build_key(manifest)}/{path}")
