"""`sd push` and `sd pull`: a checked copy of one variant, to or from another root or a bucket."""

from collections.abc import Iterable
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Literal

from sdcore.building.commit import publish, settle
from sdcore.errors import CacheDamaged, UsageError
from sdcore.events import Report, silent
from sdcore.operations.prepare.results import load_line
from sdcore.operations.requests import choose_splits
from sdcore.operations.transfer.cargo import Cargo, Moved, same_build
from sdcore.operations.transfer.destination import check_arrival, counterpart, first_built_there
from sdcore.operations.transfer.places import Folder, Place, bucket_url, open_source, root_at
from sdcore.operations.transfer.to_folder import Landing
from sdcore.store.address import Address, is_path
from sdcore.store.build import Build
from sdcore.store.checking import find_faults
from sdcore.store.locks import locked
from sdcore.store.manifest import Manifest
from sdcore.store.root import PathLike, Root
from sdcore.store.splits import SplitFolder, published_splits


@dataclass(frozen=True)
class SplitTransfer:
    split: str
    status: Literal["copied", "up to date"]
    num_rows: int
    bytes: int
    # The split's folder at the destination.
    path: Path | str
    copied_files: int
    copied_bytes: int
    # Files that a copy found at the destination, from an earlier build or an interrupted copy.
    kept_files: int


@dataclass(frozen=True)
class TransferResult:
    address: str
    source: str
    destination: str
    splits: list[SplitTransfer]
    # The line of Python that opens the copy. A bucket has none: pull from it first.
    python: str | None


def push(
    address: str,
    dest: PathLike,
    *,
    split: str | Iterable[str] | None = None,
    workers: int | None = None,
    quick: bool = False,
    force: bool = False,
    cache_dir: PathLike | None = None,
    processed_cache_dir: PathLike | None = None,
    report: Report = silent,
) -> TransferResult:
    """Copy the variant that `address` opens to another root or to `s3://bucket/prefix`."""
    wanted = _address(address, "sd push ADDRESS DEST")
    source = Folder(Root.locate(cache_dir, None, processed_cache_dir))
    url = bucket_url(dest)
    transfer = _Transfer(source, wanted, split, workers, force, report)
    return transfer.to_bucket(url) if url else transfer.to_root(root_at(dest), quick)


def pull(
    source: PathLike,
    address: str,
    *,
    split: str | Iterable[str] | None = None,
    workers: int | None = None,
    quick: bool = False,
    force: bool = False,
    cache_dir: PathLike | None = None,
    processed_cache_dir: PathLike | None = None,
    report: Report = silent,
) -> TransferResult:
    """Copy the variant that `address` opens under another root, or under `s3://bucket/prefix`, to this root.

    A copy that is here already is hashed, and mended if need be; with `quick` its sizes are enough.
    """
    wanted = _address(address, "sd pull SOURCE ADDRESS")
    root = Root.locate(cache_dir, None, processed_cache_dir)
    return _Transfer(open_source(source), wanted, split, workers, force, report).to_root(root, quick)


def _address(text: PathLike, usage: str) -> Address:
    if not isinstance(text, str) or is_path(text):
        raise UsageError("ADDRESS is a path, and not a name such as cifar10@lance", f"the order is: {usage}")
    return Address.parse(text)


class _Transfer:
    def __init__(
        self,
        source: Place,
        address: Address,
        splits: str | Iterable[str] | None,
        workers: int | None,
        force: bool,
        report: Report,
    ) -> None:
        if workers is not None and workers < 1:
            raise UsageError(f"--workers is {workers}", "give a number of 1 or more")
        self.source = source
        self.workers = workers
        self.force = force
        self.report = report
        variant = source.variant(address)
        self.address = variant[0].address
        chosen = choose_splits(splits, [manifest.split for manifest in variant], self.address)
        self.manifests = [manifest for manifest in variant if manifest.split in chosen]

    def to_root(self, root: Root, quick: bool) -> TransferResult:
        folders = [SplitFolder(root.split_folder(self.address, each.split)) for each in self.manifests]
        # Hashed outside the lock, so that ranks do not take turns at it.
        wanted = []
        for manifest, folder in zip(self.manifests, folders, strict=True):
            found = _copy_of(manifest, folder)
            if not found or find_faults([found], hashed=not quick, report=self.report):
                wanted.append((manifest, folder, found.folder if found else None))
            else:
                settle(found)
        moved = self._land(root, wanted) if wanted else {}
        splits = [
            _outcome(manifest, folder.path, moved.get(manifest.split))
            for manifest, folder in zip(self.manifests, folders, strict=True)
        ]
        python = load_line(root, self.manifests[0])
        return TransferResult(str(self.address), self.source.location, str(root.path), splits, python)

    def _land(self, root: Root, wanted: list[tuple[Manifest, SplitFolder, Path | None]]) -> dict[str, Moved]:
        """Each entry ends with the copy that was found to be damaged, if there was one."""

        def overtaken(manifest: Manifest, folder: SplitFolder, damaged: Path | None) -> bool:
            """Whether another process has published this split since we looked. It checked every hash."""
            found = _copy_of(manifest, folder)
            return found is not None and found.folder != damaged

        with locked(root.lock_file(self.address), self.report, str(self.address)), ExitStack() as stack:
            present = manifests_named(root, self.address)
            check_arrival(self.manifests, present, str(root.path), self.force, self.report)
            first_built = first_built_there(self.manifests[0], present)
            landed = []
            for entry in wanted:
                if not overtaken(*entry):
                    manifest, cargo = replace(entry[0], first_built=first_built), Cargo(self.source, entry[0])
                    landing = stack.enter_context(Landing(entry[1]))
                    landed.append((entry, landing, landing.fill(manifest, cargo, self.workers, self.report)))
            moved = {}
            # All are whole before any is published, so that the splits change together or nearly so.
            for entry, landing, build in landed:
                # Where locks do nothing, several processes get this far.
                if overtaken(*entry):
                    landing.abandon()
                else:
                    publish(build)
                    moved[build.manifest.split] = landing.moved
            return moved

    def to_bucket(self, url: str) -> TransferResult:
        from sdcore.operations.transfer.bucket import Bucket, split_key
        from sdcore.operations.transfer.to_bucket import publish_upload, upload_files

        bucket = Bucket(url)
        present = bucket.manifests(Address(self.address.name), passing_damage=True)
        check_arrival(self.manifests, present, bucket.location, self.force, self.report)
        first_built = first_built_there(self.manifests[0], present)
        splits, unpublished = [], []
        for manifest in self.manifests:
            there = counterpart(manifest, present)
            # A new build keeps its folder's name, by which a rerun finds what was sent.
            copy = (
                there if there and same_build(there, manifest) else replace(manifest, first_built=first_built)
            )
            moved = upload_files(bucket, copy, Cargo(self.source, manifest), self.workers, self.report)
            if copy is not there:
                unpublished.append(copy)
            changed = copy is not there or moved.copied_files
            splits.append(_outcome(copy, f"{bucket.location}/{split_key(copy)}", moved if changed else None))
        for copy in unpublished:
            publish_upload(bucket, copy)
        return TransferResult(str(self.address), self.source.location, bucket.location, splits, None)


def manifests_named(root: Root, address: Address) -> list[Manifest]:
    """Of every config and variant with this address's name."""
    splits = published_splits(root, Address(address.name))
    return [build.manifest for split in splits if (build := split.salvage())]


def _copy_of(manifest: Manifest, folder: SplitFolder) -> Build | None:
    """The split's live build, if both its manifests say that it is this one."""
    with suppress(CacheDamaged):
        live = folder.live()
        if same_build(live.manifest, manifest) and Build(live.folder).manifest == live.manifest:
            return live
    return None


def _outcome(manifest: Manifest, path: Path | str, moved: Moved | None) -> SplitTransfer:
    status: Literal["copied", "up to date"] = "copied" if moved else "up to date"
    counts = asdict(moved or Moved())
    return SplitTransfer(manifest.split, status, manifest.num_rows, manifest.num_bytes, path, **counts)
