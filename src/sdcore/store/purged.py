"""Tells a build that was deleted under its reader from one that is damaged."""

from contextlib import suppress
from pathlib import Path

from sdcore.errors import CacheDamaged, CachePurged, FormatTooNew
from sdcore.store.manifest import read_manifest
from sdcore.store.root import MANIFEST, RETIRED, marker


def purged(folder: Path) -> CachePurged | None:
    """The error to raise, if this build has been purged or a purge is deleting it now."""
    if (folder / MANIFEST).exists() or (folder.exists() and not marker(folder, RETIRED).exists()):
        return None
    live = None
    with suppress(CacheDamaged, FormatTooNew):
        live = read_manifest(folder.parents[1] / MANIFEST)
    if live is None:
        return CachePurged(
            f"the cache at {folder.parents[1]} was purged or moved after it was opened",
            "prepare or pull it again, then open it again with sdcore.load",
        )
    if live.build == folder.name:
        return None
    return CachePurged(
        f"{live.address} {live.split} was built again after it was opened, and {folder} was purged",
        "open the new build with sdcore.load",
    )
