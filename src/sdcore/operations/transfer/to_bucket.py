"""Copies a build into a bucket. An object appears whole, and only once its content has passed its hash."""

from collections.abc import Collection

from sdcore.building.bucket_commit import Push, as_bucket
from sdcore.errors import SdError
from sdcore.features.base import StoredFile
from sdcore.operations.transfer.copying import Copier
from sdcore.store.build import Build
from sdcore.store.checking import find_faults
from sdcore.store.manifest import Manifest
from sdcore.store.root import BUILDS, Root


def build_in(root: Root, manifest: Manifest) -> Build:
    """A build keeps its folder's name in a bucket, by which a rerun finds what was sent."""
    folder = root.split_folder(manifest.address, manifest.split) / BUILDS / manifest.build
    return Build(folder, manifest=manifest, files=root.files)


def upload_files(copy: Build, copier: Copier, damaged: Collection[str] = ()) -> None:
    """Send the files that the copy lacks, and those known to be `damaged` there."""

    def send(file: StoredFile) -> bool:
        if needed := file.path in damaged or bool(copy.problem(file, hashed=False)):
            as_bucket(copy.files).put(copy.folder / file.path, copier.source.chunks(file), file.size)
        return needed

    copier.copy_all(send, copier.source)


def mend_in_bucket(root: Root, manifest: Manifest, damaged: Collection[str] | None, copier: Copier) -> None:
    """An object is replaced whole, and by what its manifest always said, so no reader is disturbed.

    `damaged` are the paths of the bad files, or None if they could not be checked for lack of a manifest.
    """
    if manifest.files != copier.source.manifest.files:
        raise SdError("it has these rows in other files", "send that build with `sd push`")
    with Push(root.files) as push:
        push.begin(copy := build_in(root, manifest))
        if damaged is None:
            damaged = {fault.path for fault in find_faults([copy], hashed=True, report=copier.report)}
        upload_files(copy, copier, damaged)
        push.publish()
