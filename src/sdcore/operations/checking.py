"""Compares the files of builds with their manifests, on all cores."""

import os
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from sdcore.errors import CacheDamaged
from sdcore.events import Progress, Report
from sdcore.features.base import StoredFile
from sdcore.store.build import Build, file_problem
from sdcore.store.manifest import ListedFile

# How many files are queued at once: a cache can have millions of staged videos.
_QUEUE = 4096


@dataclass(frozen=True)
class Fault:
    """`part` is what has to be built again; None where committing the intact parts anew is enough."""

    build: Build
    path: str
    problem: str
    part: int | None


def every_file(build: Build) -> Iterator[tuple[ListedFile | StoredFile, int | None]]:
    """The files of a build with their parts, staged ones included where their list is intact."""
    for file in build.manifest.files:
        yield file, file.part
        if file.role == "staged":
            with suppress(CacheDamaged):
                yield from ((staged, file.part) for staged in build.staged_files(file))


def find_faults(builds: Sequence[Build], *, hashed: bool, report: Report) -> list[Fault]:
    total, done = sum(build.manifest.num_bytes for build in builds), 0
    files = ((build, file, part) for build in builds for file, part in every_file(build))
    faults = []
    stopped = threading.Event()

    def check(entry: tuple[Build, ListedFile | StoredFile, int | None]) -> str | None:
        return None if stopped.is_set() else file_problem(entry[0].folder, entry[1], hashed=hashed)

    # hashlib releases the GIL, so threads hash in parallel.
    with ThreadPoolExecutor(min(32, 2 * (os.cpu_count() or 1))) as threads:
        try:
            while queue := list(islice(files, _QUEUE)):
                for (build, file, part), problem in zip(queue, threads.map(check, queue), strict=True):
                    if problem:
                        faults.append(Fault(build, file.path, problem, part))
                    done += file.size
                    report(Progress("checking", done, total))
        finally:
            stopped.set()
    return faults


def require_intact(builds: Sequence[Build], report: Report) -> None:
    for fault in find_faults(builds, hashed=True, report=report):
        raise fault.build.damage(fault.path, fault.problem)
