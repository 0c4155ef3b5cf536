"""Copies a build into a bucket. An object appears whole, and only once its content has passed its hash."""

from collections.abc import Collection
from contextlib import closing

from sdcore.events import Report
from sdcore.operations.transfer.bucket import Bucket, build_key, split_key
from sdcore.operations.transfer.cargo import Cargo, File, Moved
from sdcore.store.manifest import Manifest
from sdcore.store.root import MANIFEST


def upload_files(
    bucket: Bucket,
    manifest: Manifest,
    cargo: Cargo,
    threads: int | None,
    report: Report,
    damaged: Collection[str] = (),
) -> Moved:
    """Send the files that the build's folder lacks, and those known to be `damaged` there."""
    folder, moved = build_key(manifest), Moved()
    present = bucket.objects.sizes(folder)

    def send(file: File) -> bool:
        if present.get(file.path) == file.size and file.path not in damaged:
            return False
        bucket.objects.put(f"{folder}/{file.path}", cargo.chunks(file), file.size)
        return True

    files = cargo.files(manifest, cargo.read)
    with closing(cargo.in_parallel(send, files, threads, report, "copying")) as results:
        for file, copied in results:
            moved.count(file, copied)
    return moved


def publish_upload(bucket: Bucket, manifest: Manifest) -> None:
    content = manifest.to_bytes()
    for folder in (build_key(manifest), split_key(manifest)):
        bucket.objects.put(f"{folder}/{MANIFEST}", [content], len(content))
