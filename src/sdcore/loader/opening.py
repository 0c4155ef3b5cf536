"""`load`: opens a cache read-only. It never downloads, builds, locks or writes."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any, overload

from sdcore.errors import UsageError
from sdcore.layouts import open_backend
from sdcore.loader.dataset import StableDataset, StableDatasetDict
from sdcore.options import LAYOUTS
from sdcore.store.address import Address, name_key
from sdcore.store.resolving import open_builds
from sdcore.store.root import PathLike, Root

if TYPE_CHECKING:
    from sdcore.features.video.decode_config import VideoDecodeConfig


@overload
def load(address: str, split: str, **options: Any) -> StableDataset: ...
@overload
def load(address: str, split: None = None, **options: Any) -> StableDatasetDict: ...
def load(
    address: str,
    split: str | None = None,
    *,
    config: str | None = None,
    storage_format: str | None = None,
    cache_dir: PathLike | None = None,
    download_dir: PathLike | None = None,
    processed_cache_dir: PathLike | None = None,
    verify: bool = False,
    decode_video: VideoDecodeConfig | None = None,
    **window_options: Any,
) -> StableDataset | StableDatasetDict:
    """Open one split of `name[:config][@variant]`, or all of them as a dict.

    `config` and `storage_format` are other ways to give the address's last two parts. With `verify`, each
    file is hashed before its first use. Window options apply to a frames variant.
    """
    root = Root.locate(cache_dir, download_dir, processed_cache_dir)
    wanted = _completed(Address.parse(address), config, storage_format)
    datasets = StableDatasetDict()
    for build in open_builds(root, wanted, [] if split is None else [split], verify=verify):
        build.check_sizes()
        datasets[build.manifest.split] = StableDataset(open_backend(build, **window_options))
    if decode_video is not None:
        datasets = datasets.set_video_decode(decode_video)
    return datasets if split is None else next(iter(datasets.values()))


def _completed(address: Address, config: str | None, storage_format: str | None) -> Address:
    if config and address.config and name_key(config) != name_key(address.config):
        raise UsageError(f"{address} contradicts config={config!r}", "give only one of the two")
    variant, wanted = name_key(address.variant or ""), name_key(storage_format or "")
    # Frames are a Lance dataset too, and `lance-path` is stored in Lance.
    agrees = variant.startswith(wanted) or variant.replace("frames", "lance").startswith(wanted)
    if variant.startswith(tuple(LAYOUTS)) and not agrees:
        raise UsageError(
            f"{address} contradicts storage_format={storage_format!r}", "give only one of the two"
        )
    return replace(address, config=address.config or config, variant=address.variant or storage_format)
