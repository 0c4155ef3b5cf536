"""`sd inspect` for a bucket. It lists the objects, and fetches only manifests and lists of skipped inputs."""

from collections import Counter, defaultdict
from contextlib import suppress
from itertools import islice

from sdcore.errors import CacheDamaged, FormatTooNew
from sdcore.operations.inspect.command import (
    MAX_SKIPPED_SHOWN,
    CacheEntry,
    Inspection,
    Usage,
    describe,
    entry_of,
)
from sdcore.operations.transfer.bucket import CACHES, Bucket, as_folder, build_key
from sdcore.operations.transfer.cargo import Cargo
from sdcore.store.address import Address, split_rank
from sdcore.store.manifest import MAX_MANIFEST_BYTES, Manifest
from sdcore.store.root import BUILDS, MANIFEST, NO_CONFIG
from sdcore.store.side_files import SkippedInput, parse_skipped

# The steps of a split's key: those of CACHES, then name, config, variant and split.
_SPLIT_DEPTH = CACHES.count("/") + 5


def inspect_bucket(url: str, address: Address | None) -> Inspection:
    bucket = Bucket(url)
    splits: dict[str, dict[str, int]] = defaultdict(dict)
    usage: Counter[str] = Counter(caches=0)
    if address:
        splits.update({key: bucket.objects.sizes(key) for key in bucket.split_keys(address)})
    else:
        for key, size in bucket.objects.sizes("").items():
            *steps, within = key.split("/", _SPLIT_DEPTH)
            if key.startswith(f"{CACHES}/") and len(steps) == _SPLIT_DEPTH:
                splits["/".join(steps)][within] = size
            else:
                usage["other"] += size
    entries = [_survey(bucket, key, sizes, usage, bool(address)) for key, sizes in splits.items()]
    caches = sorted(filter(None, entries), key=lambda e: (e.address, split_rank(e.split)))
    if address and not caches:
        raise bucket.not_found(address)
    return Inspection(
        bucket.location, str(address) if address else None, caches, Usage(**usage, total=usage.total())
    )


def _survey(
    bucket: Bucket, key: str, sizes: dict[str, int], usage: Counter[str], detailed: bool
) -> CacheEntry | None:
    """Add a split's objects to `usage`, and describe it unless it was never published."""
    where = f"{bucket.location}/{key}"
    try:
        manifest = bucket.read_manifest(key)
    except FileNotFoundError:
        usage["unfinished"] += sum(sizes.values())
        return None
    except (CacheDamaged, FormatTooNew) as error:
        usage["caches"] += (size := sum(sizes.values()))
        name, config, variant, split = key.split("/")[-4:]
        address, warning = as_folder(key).keyed_address, f"{error.message}; {error.hint}"
        named = None if config == NO_CONFIG else config
        return CacheEntry(name, named, variant, split, "unknown", 0, size, where, address, warning=warning)
    live, kinds = f"{BUILDS}/{manifest.build}", Counter[str]()
    for path, size in sizes.items():
        build = "/".join(path.split("/")[:2])
        if build in (live, MANIFEST):
            kinds["caches"] += size
        elif build.startswith(f"{BUILDS}/"):
            kinds["superseded" if f"{build}/{MANIFEST}" in sizes else "unfinished"] += size
        else:
            kinds["other"] += size
    usage.update(kinds)
    wrong = next((file for file in manifest.files if sizes.get(f"{live}/{file.path}") != file.size), None)
    return entry_of(
        manifest,
        kinds["caches"],
        where,
        f"{bucket.location}/{build_key(manifest)}",
        f"{wrong.path} is missing or has the wrong size; run `sd verify`" if wrong else None,
        describe(manifest, _skipped_inputs(bucket, manifest), None) if detailed else None,
    )


def _skipped_inputs(bucket: Bucket, manifest: Manifest) -> list[SkippedInput]:
    with suppress(CacheDamaged, ValueError, TypeError, OSError):
        cargo = Cargo(bucket, manifest)
        listings = (file for file in manifest.files_of("skipped") if file.size <= MAX_MANIFEST_BYTES)
        skipped = (each for listing in listings for each in parse_skipped(cargo.read(listing)))
        return list(islice(skipped, MAX_SKIPPED_SHOWN))
    return []
