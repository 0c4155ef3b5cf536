"""Preparing a folder of a million tiny files: the time a file against a tenth as many, and the memory.

Each file is a different 8 x 8 PNG, in class folders of 1,000, and a metadata.csv has a row for each. The
`sd prepare` command runs once at each size. Its CPU time is compared, since the wall time, given beside it,
depends on how many of the files the page cache holds. Memory is the most private memory that the command and
its workers held together. The inputs take about 4.5 GB of disk blocks, and are kept between runs.
"""

import io
import resource
import shutil
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import psutil
from PIL import Image

import sdcore
from benchmarks.harness import KEPT, Row, sd_command

FEW, MANY = 100_000, 1_000_000
FILES_IN_A_CLASS = 1000


def tiny_files(count: int) -> Path:
    folder = KEPT / f"tiny-files-{count}"
    if not folder.exists():
        unfinished = folder.with_suffix(".partial")
        unfinished.mkdir(parents=True, exist_ok=True)
        with (unfinished / "metadata.csv").open("w") as table:
            table.write("file_name,number\n")
            for number in range(count):
                name = f"{number // FILES_IN_A_CLASS:04}/{number:07}.png"
                if number % FILES_IN_A_CLASS == 0:
                    (unfinished / name).parent.mkdir(exist_ok=True)
                file = io.BytesIO()
                Image.frombytes("L", (8, 8), number.to_bytes(4) * 16).save(file, "PNG")
                (unfinished / name).write_bytes(file.getvalue())
                table.write(f"{name},{number}\n")
        unfinished.rename(folder)
    return folder


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_mb: float


def cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def prepare(count: int, root: Path) -> Cost:
    command = sd_command(root, "prepare", tiny_files(count), "--name", "tiny")
    start, cpu_before, peak = time.perf_counter(), cpu_of_children(), 0
    process = psutil.Popen(command, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        try:
            usages = [member.memory_info() for member in [process, *process.children(recursive=True)]]
        except psutil.NoSuchProcess:
            continue
        peak = max(peak, sum(usage.rss - usage.shared for usage in usages))
        time.sleep(0.1)
    cost = Cost(time.perf_counter() - start, cpu_of_children() - cpu_before, peak / 1e6)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    rows = sdcore.load("tiny", split="train", cache_dir=root)
    assert (len(rows), rows[-1]["number"]) == (count, count - 1)
    shutil.rmtree(root)
    return cost


def run(scratch: Path) -> Iterator[Row]:
    few, many = (prepare(count, scratch / "root") for count in (FEW, MANY))
    yield Row(
        f"prepare {MANY:,} tiny files: CPU time a file, against that for {FEW:,}",
        (many.cpu_seconds / MANY) / (few.cpu_seconds / FEW),
        1.25,
        f"{many.cpu_seconds:.0f} s against {few.cpu_seconds:.1f} s; "
        f"wall {many.seconds:.0f} s and {few.seconds:.1f} s",
        lower_is_better=True,
    )
    yield Row(
        f"prepare {MANY:,} tiny files: peak memory of all processes together",
        many.peak_mb,
        1000,
        f"{few.peak_mb:.0f} MB for {FEW:,}",
        unit="MB",
        lower_is_better=True,
    )
