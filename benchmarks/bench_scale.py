"""Generated images, yielded one by one: memory, commands at ten times the size, hashing, cold reads.

Memory is the most anonymous memory in any one process, sampled every 10 ms. Hashing is from the page cache,
with `sd verify` as a whole process. Before a cold read the files are dropped from the page cache with
`posix_fadvise`; a virtual disk may still be cached by its host, so those rates describe this machine only.
"""

import hashlib
import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

import sdcore
from benchmarks.harness import PROJECT, Row, median_seconds, peak_private_mb, sd, sd_command

RECIPE = PROJECT / "benchmarks" / "filler.py"
SMALL, LARGE = "220x1024", "2200x1024"


def run(scratch: Path) -> Iterator[Row]:
    root = scratch / "root"
    yield from _memory(scratch / "memory")
    small, large = (_command_seconds(root, config) for config in (SMALL, LARGE))
    yield _hashing(root)
    yield from _cold_reads(root, scratch)
    for config, seconds in ((SMALL, small), (LARGE, large)):
        seconds["purge"] = _seconds(lambda config=config: sd(root, "purge", f"filler:{config}", "--yes"))
    for command in small:
        detail = f"{large[command]:.2f} s for 2.3 GB; {small[command]:.2f} s for 230 MB"
        yield Row(f"`sd {command}` at ten times the size", large[command] / small[command], None, detail)


def _seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def _memory(root: Path) -> Iterator[Row]:
    for layout, configs, what in [
        ("arrow", ("60000x28", "600000x28"), "600,000 rows of 784 B"),
        ("arrow", (SMALL, LARGE), "2,200 rows of 1 MiB"),
        ("lance", (SMALL, LARGE), "2,200 rows of 1 MiB"),
    ]:
        tenth, whole = (
            peak_private_mb(sd_command(root, "prepare", f"{RECIPE}:{c}", "--format", layout)) for c in configs
        )
        sd(root, "purge", "--all", "--yes")
        work = f"peak memory of `sd prepare`, {what}, {layout}"
        yield Row(work, whole, 1000, f"{tenth:.0f} MB for a tenth of the rows", "MB", lower_is_better=True)


def _command_seconds(root: Path, config: str) -> dict[str, float]:
    address = f"filler:{config}"
    commands = {
        "prepare": ("prepare", f"{RECIPE}:{config}"),
        "prepare (up to date)": ("prepare", f"{RECIPE}:{config}"),
        "inspect": ("inspect", address),
        "verify": ("verify", address),
        "convert": ("convert", address, "--to", "lance"),
    }
    return {name: _seconds(lambda words=words: sd(root, *words)) for name, words in commands.items()}


def _data_files(root: Path, variant: str) -> list[Path]:
    (cache,) = sdcore.inspect(f"filler:{LARGE}@{variant}", cache_dir=root).caches
    return sorted(Path(cache.build_path).rglob(f"*.{variant}"))


def _hashing(root: Path) -> Row:
    files = _data_files(root, "arrow")

    def one_thread() -> None:
        for path in files:
            with path.open("rb") as file:
                hashlib.file_digest(file, "sha256")

    ours, theirs = median_seconds(lambda: sd(root, "verify", f"filler:{LARGE}@arrow"), one_thread)
    work = f"`sd verify` on 2.3 GB in {len(files)} files, against one thread of `hashlib`"
    return Row(work, theirs / ours, 1.3, f"{ours:.2f} s; {theirs:.2f} s")


def _cold_reads(root: Path, scratch: Path) -> Iterator[Row]:
    """The peer reads the same rows in the same order from one `.npy` file, memory-mapped."""
    train = sdcore.load(f"filler:{LARGE}", "train", cache_dir=root)
    array = np.lib.format.open_memmap(
        plain := scratch / "plain.npy", "w+", np.uint8, (len(train), 1024, 1024)
    )
    for number, batch in enumerate(train.batches(100)):
        array[100 * number : 100 * number + 100] = batch["image"]
    array.flush()
    order = np.array(list(train.make_sampler("random")))
    # Pages that are mapped cannot be dropped.
    del array, train

    def cold(files: list[Path], epoch: Callable[[], object]) -> float:
        for path in files:
            with path.open("rb") as file:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        return _seconds(epoch)

    def mapped() -> None:
        rows = np.load(plain, mmap_mode="r")
        for start in range(0, len(order), 32):
            rows[order[start : start + 32]]

    theirs = cold([plain], mapped)
    for variant in ("arrow", "lance"):

        def epoch(variant: str = variant) -> None:
            for _ in sdcore.load(f"filler:{LARGE}@{variant}", "train", cache_dir=root).batches(
                32, shuffle=True
            ):
                pass

        sdcore.load(f"filler:{SMALL}@{variant}", "train", cache_dir=root)[0]
        ours = cold(_data_files(root, variant), epoch)
        work = f"cold shuffled epoch of 1 MiB rows, {variant}, against a memory-mapped `.npy`"
        yield Row(work, theirs / ours, None, f"{2307 / ours:,.0f} MB/s; {2307 / theirs:,.0f} MB/s")
