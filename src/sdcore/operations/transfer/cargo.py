"""A build that is being copied: its files, read as untrusted input and checked as they pass."""

import hashlib
import shlex
import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from queue import SimpleQueue
from typing import TypeVar

from sdcore.errors import CacheDamaged, CacheNotFound, SdError
from sdcore.events import Progress, Report
from sdcore.features.base import StoredFile
from sdcore.layouts.writer import SCRATCH
from sdcore.operations.transfer.places import Place
from sdcore.store.address import Address, name_key
from sdcore.store.files.stopping import STOP, check_stopped
from sdcore.store.manifest import MAX_MANIFEST_BYTES, ListedFile, Manifest
from sdcore.store.root import MANIFEST
from sdcore.store.side_files import parse_staged
from sdcore.store.splits import is_build_id

File = ListedFile | StoredFile
T = TypeVar("T")
# Threads mostly wait for a disk or a server, and hashlib releases the GIL.
DEFAULT_THREADS = 8


class WrongFile(CacheDamaged):
    """`problem` is the rest of a sentence about the file."""

    problem: str


@dataclass
class Moved:
    """How the files of one split got to their destination."""

    copied_files: int = 0
    copied_bytes: int = 0
    kept_files: int = 0

    def count(self, file: File, copied: bool) -> None:
        self.copied_files += copied
        self.copied_bytes += file.size * copied
        self.kept_files += not copied


@dataclass
class Cargo:
    place: Place
    manifest: Manifest

    def __post_init__(self) -> None:
        if not is_build_id(self.manifest.build):
            raise self.wrong(MANIFEST, "does not name a build")

    def wrong(self, path: str, problem: str) -> WrongFile:
        command = shlex.join(["sd", "verify", self.place.location])
        error = WrongFile(
            f"{self.place.where(self.manifest, path)} {problem}", f"run `{command}`, and mend that copy first"
        )
        error.problem = problem
        return error

    def chunks(self, file: File) -> Iterator[bytes]:
        """A file's content. This raises, at the latest in place of ending, unless it is what `file` says."""
        digest, size = hashlib.sha256(), 0
        try:
            for chunk in self.place.chunks(self.manifest, file.path):
                check_stopped()
                if (size := size + len(chunk)) > file.size:
                    raise self.wrong(file.path, f"has more than its {file.size} bytes")
                digest.update(chunk)
                yield chunk
        except FileNotFoundError:
            raise self.wrong(file.path, "is missing") from None
        if size != file.size:
            raise self.wrong(file.path, f"has {size} bytes instead of {file.size}")
        if digest.hexdigest() != file.sha256:
            raise self.wrong(file.path, "does not match its SHA-256")

    def read(self, file: ListedFile) -> bytes:
        return b"".join(self.chunks(file))

    def files(self, manifest: Manifest, read: Callable[[ListedFile], bytes | None]) -> Iterator[File]:
        """The files of `manifest`, then the staged ones, as far as `read` gives their lists."""
        seen: set[str] = set()

        def placeable(file: File) -> File:
            if file.path in seen or file.path.partition("/")[0] in (MANIFEST, SCRATCH):
                raise self.wrong(MANIFEST, f"lists {file.path!r}, which is the name of another file")
            if not isinstance(file.size, int) or not file.path.isprintable():
                raise self.wrong(MANIFEST, f"has a malformed entry for {file.path!r}")
            seen.add(file.path)
            return file

        yield from [placeable(file) for file in manifest.files]
        for listing in manifest.files_of("staged"):
            if listing.size > MAX_MANIFEST_BYTES:
                raise self.wrong(listing.path, "is too large to be a list of files")
            if (content := read(listing)) is not None:
                yield from map(placeable, parse_staged(content, self.place.where(manifest, listing.path)))

    def in_parallel(
        self, work: Callable[[File], T], files: Iterable[File], threads: int | None, report: Report, verb: str
    ) -> Generator[tuple[File, T]]:
        """Each file with its result, as they finish. However this ends, no `work` goes on after it."""
        threads = threads or DEFAULT_THREADS
        task, total = f"{verb} {self.manifest.split}", self.manifest.num_bytes
        running: dict[Future[T], File] = {}
        ready: SimpleQueue[Future[T]] = SimpleQueue()
        stop = threading.Event()
        pool, done = ThreadPoolExecutor(threads, initializer=STOP.set, initargs=(stop,)), 0

        def finished() -> Iterator[Future[T]]:
            for file in files:
                running[future := pool.submit(work, file)] = file
                future.add_done_callback(ready.put)
                if len(running) >= 4 * threads:
                    yield ready.get()
            while running:
                yield ready.get()

        try:
            for future in finished():
                file, result = running.pop(future), future.result()
                done += file.size
                report(Progress(task, done, total))
                yield file, result
        finally:
            stop.set()
            pool.shutdown(cancel_futures=True)


def same_build(first: Manifest, second: Manifest) -> bool:
    """Whether two manifests differ only in what each copy of a build has for itself."""
    own = ("build", "built", "first_built")
    names = [name for name in Manifest.__dataclass_fields__ if name not in own]
    return all(getattr(first, name) == getattr(second, name) for name in names)


def cargo_for(place: Place, address: Address, split: str, damaged: Manifest | None) -> Cargo:
    """The copy at `place` from which a damaged split can be mended."""
    copy = next((each for each in place.variant(address) if name_key(each.split) == name_key(split)), None)
    if copy is None:
        raise CacheNotFound(f"the {address} there has no split {split}", "give a copy that has it")
    if damaged and copy.content != damaged.content:
        raise SdError(f"the {copy.address} there holds other rows", "to take those instead, use `sd pull`")
    return Cargo(place, copy)
