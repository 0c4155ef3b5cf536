"""What the argument of `inspect` and `verify` points at: a root or a bucket, or an address within one."""

from sdcore.errors import CacheNotFound
from sdcore.store.address import Address, is_path
from sdcore.store.hints import not_found
from sdcore.store.root import PathLike, Root, absolute, open_root
from sdcore.store.splits import SplitFolder, lost_splits, published_splits


def find_target(
    target: PathLike | None,
    cache_dir: PathLike | None,
    download_dir: PathLike | None,
    processed: PathLike | None,
    *,
    needed: bool = True,
) -> tuple[Root, Address | None, list[SplitFolder]]:
    """The root, the address if it is one, and the splits that are published there or should be.

    An address with no splits is an error if they are `needed`.
    """
    address = Address.parse(target) if isinstance(target, str) and not is_path(target) else None
    place = cache_dir if address else target or cache_dir
    root = open_root(place, download_dir, processed)
    within = root.caches
    if target is not None and not address and root.files.is_local:
        if not (path := absolute(target)).is_dir():
            raise CacheNotFound(f"{path} is not a folder", "give a cache root, or an address such as cifar10")
        # A folder within our part of a root, such as a `path` from `inspect`, means what lies there.
        for folder in (path / within.name, path, *path.parents):
            if folder.name == within.name and folder.is_dir():
                root, within = Root.locate(folder.parent.parent, download_dir, folder.parent), path
                break
    splits = published_splits(root, address)
    if address and not splits and needed:
        raise not_found(root, address)
    splits = sorted(splits + lost_splits(splits), key=lambda split: split.path)
    return (
        root,
        address,
        [s for s in splits if s.path.is_relative_to(within) or within.is_relative_to(s.path)],
    )
