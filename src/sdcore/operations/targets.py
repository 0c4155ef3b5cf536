"""What the argument of `inspect` and `verify` points at: a root or a bucket, or an address within one."""

from sdcore.errors import CacheNotFound
from sdcore.operations.transfer.places import bucket_url
from sdcore.store.address import Address, is_path
from sdcore.store.resolving import not_found
from sdcore.store.root import PathLike, Root, absolute
from sdcore.store.splits import SplitFolder, published_splits


def find_bucket_target(
    target: PathLike | None, cache_dir: PathLike | None
) -> tuple[str, Address | None] | None:
    """The URL and the address, if the target is an `s3://` root or an address within one."""
    if isinstance(target, str) and not is_path(target):
        return (url, Address.parse(target)) if (url := bucket_url(cache_dir)) else None
    return (url, None) if (url := bucket_url(target or cache_dir)) else None


def find_target(
    target: PathLike | None,
    cache_dir: PathLike | None,
    download_dir: PathLike | None,
    processed: PathLike | None,
) -> tuple[Root, Address | None, list[SplitFolder]]:
    if isinstance(target, str) and not is_path(target):
        root, address = Root.locate(cache_dir, download_dir, processed), Address.parse(target)
        if not (splits := published_splits(root, address)):
            raise not_found(root, address)
        return root, address, splits
    root = Root.locate(target or cache_dir, download_dir, processed)
    if target is None:
        return root, None, published_splits(root)
    path = absolute(target)
    if not path.is_dir():
        raise CacheNotFound(f"{path} is not a folder", "give a cache root, or an address such as cifar10")
    # A folder within our part of a root, such as the `path` that `inspect` reports, means what lies there.
    for folder in (path, *path.parents):
        if folder.name == root.caches.name or (folder == path and (folder / root.caches.name).is_dir()):
            within = folder.parent if folder.name == root.caches.name else folder
            root = Root.locate(within.parent, download_dir, within)
            splits = published_splits(root)
            return (
                root,
                None,
                [s for s in splits if s.path.is_relative_to(path) or path.is_relative_to(s.path)],
            )
    return root, None, published_splits(root)
