"""Compares the files of builds with their manifests, on all cores."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice

from sdcore.events import Progress, Report
from sdcore.store.build import Build, file_problem

# How many files are queued at once: a cache can have millions of staged videos.
_QUEUE = 4096


@dataclass(frozen=True)
class Fault:
    build: Build
    path: str
    problem: str
    # The file is as it was written, but what it holds does not decode.
    in_content: bool = False


def find_faults(builds: Sequence[Build], *, hashed: bool, report: Report) -> list[Fault]:
    total, done = sum(build.manifest.num_bytes for build in builds), 0
    files = ((build, file) for build in builds for file in build.every_file())
    faults = []
    # hashlib releases the GIL, so threads hash in parallel.
    threads = ThreadPoolExecutor(min(32, 2 * (os.cpu_count() or 1)))
    try:
        while queue := list(islice(files, _QUEUE)):
            problems = threads.map(
                lambda entry: file_problem(entry[0].folder, entry[1], hashed=hashed), queue
            )
            for (build, file), problem in zip(queue, problems, strict=True):
                if problem:
                    faults.append(Fault(build, file.path, problem))
                done += file.size
                report(Progress("checking", done, total))
    finally:
        threads.shutdown(cancel_futures=True)
    return faults


def require_intact(builds: Sequence[Build], report: Report) -> None:
    for fault in find_faults(builds, hashed=True, report=report):
        raise fault.build.damage(fault.path, fault.problem)
