"""Preparing a folder of a million tiny files: the time a file against a tenth as many, and the memory.

Each file is a different 8 x 8 PNG, in class folders of 1,000, and a metadata.csv has a row for each. Time is
that of the whole `sd prepare` command, once at each size. Memory is the most private memory that the command
and its workers held together. The inputs take about 4.5 GB of disk blocks, and are kept between runs.
"""

import io
import shutil
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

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


def prepare(count: int, root: Path) -> tuple[float, float]:
    """The seconds that it takes, and the peak in MB over all its processes."""
    command = sd_command(root, "prepare", tiny_files(count), "--name", "tiny")
    start, peak = time.perf_counter(), 0
    process = psutil.Popen(command, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        try:
            usages = [member.memory_info() for member in [process, *process.children(recursive=True)]]
        except psutil.NoSuchProcess:
            continue
        peak = max(peak, sum(usage.rss - usage.shared for usage in usages))
        time.sleep(0.1)
    seconds = time.perf_counter() - start
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    rows = sdcore.load("tiny", split="train", cache_dir=root)
    assert (len(rows), rows[-1]["number"]) == (count, count - 1)
    shutil.rmtree(root)
    return seconds, peak / 1e6


def run(scratch: Path) -> Iterator[Row]:
    few_seconds, few_peak = prepare(FEW, scratch / "root")
    seconds, peak = prepare(MANY, scratch / "root")
    yield Row(
        f"prepare {MANY:,} tiny files: time a file, against that for {FEW:,}",
        (seconds / MANY) / (few_seconds / FEW),
        1.25,
        f"{seconds:.0f} s against {few_seconds:.1f} s",
        lower_is_better=True,
    )
    yield Row(
        f"prepare {MANY:,} tiny files: peak memory of all processes together",
        peak,
        1000,
        f"{few_peak:.0f} MB for {FEW:,}",
        unit="MB",
        lower_is_better=True,
    )
