"""Compares the files of builds with their manifests, on all cores."""

import os
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass

from sdcore.events import Progress, Report
from sdcore.store.build import Build
from sdcore.store.files.stopping import WAITING_THREADS, in_parallel


@dataclass(frozen=True)
class Fault:
    build: Build
    path: str
    problem: str
    # The file is as it was written, but what it holds does not decode.
    in_content: bool = False


def find_faults(
    builds: Sequence[Build], *, hashed: bool, report: Report, threads: int | None = None
) -> list[Fault]:
    total, done, faults = sum(build.manifest.num_bytes for build in builds), 0, []
    files = ((build, file) for build in builds for file in build.every_file())
    # hashlib releases the GIL, so threads hash in parallel. From a bucket they mostly wait.
    local = all(build.files.is_local for build in builds)
    threads = min(32, 2 * (os.cpu_count() or 1)) if local else threads or WAITING_THREADS
    with closing(
        in_parallel(lambda each: each[0].problem(each[1], hashed=hashed), files, threads)
    ) as results:
        for (build, file), problem in results:
            if problem:
                faults.append(Fault(build, file.path, problem))
            done += file.size
            report(Progress("checking", done, total))
    return sorted(faults, key=lambda fault: (fault.build.folder, fault.path))


def require_intact(builds: Sequence[Build], report: Report) -> None:
    for fault in find_faults(builds, hashed=True, report=report):
        raise fault.build.damage(fault.path, fault.problem)
