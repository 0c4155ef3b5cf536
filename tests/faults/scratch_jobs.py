"""Jobs that share a scratch folder and come to harm. Each is a fork of this script, which is cheaper."""

import itertools
import multiprocessing
import os
import select
import signal
import sys
import time
import traceback
import warnings
from contextlib import suppress
from pathlib import Path

import numpy as np

import sdcore
from sdcore.store.files.disk import Disk
from sdcore.store.scratch.folder import ScratchFolder
from support.streaming import ROWS, checked_ids, disk_use, noise

ROOT, SCRATCH = map(Path, sys.argv[2:])
# Three files.
SIZE = 125_000
_CHANGES = {"open", "os.rename", "os.remove", "os.truncate", "os.utime", "fcntl.lockf"}


def load(**options):
    options = {"scratch_size": SIZE, **options}
    return sdcore.load("noise", "train", cache_dir=ROOT, scratch_dir=SCRATCH, **options)


def fork(work, *arguments):
    if pid := os.fork():
        return pid
    try:
        work(*arguments)
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


def exit_code(pid):
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def killed():
    """Before each change to the folder in turn, while a reader and its threads fetch and push out files."""
    ds, folder = load(fetch_timeout=3600), ScratchFolder(SCRATCH)

    def until(step, rows):
        steps = itertools.count()

        def count(event, _):
            if event in _CHANGES and next(steps) == step:
                os.kill(os.getpid(), signal.SIGKILL)

        sys.addaudithook(count)
        checked_ids(rows.batches(16))

    assert len(checked_ids(ds[-200:].batches(16))) == 200
    for step in range(0, 60, 1 if os.environ.get("SD_SOAK") else 3):
        rows = ds[step % 2 * 500 :][:200]
        assert exit_code(fork(until, step, rows)) == -signal.SIGKILL
        assert disk_use(SCRATCH) <= SIZE and not any(map(folder.in_use, folder.entries()))
        assert [row["noise"] for row in rows.__getitems__(range(0, 200, 16))] == [
            noise(step % 2 * 500 + n) for n in range(0, 200, 16)
        ]


def racing():
    """Four jobs read all over the cache, in room for three files."""

    def read(seed):
        ds = load()
        rows = np.random.default_rng(seed).integers(0, ROWS // 8, (40, 2))
        kept = [row for pair in rows for row in ds.__getitems__(pair)]
        assert [row["noise"] for row in kept] == [noise(n) for n in rows.ravel()]

    load()
    jobs, most = {fork(read, seed) for seed in range(4)}, 0
    while jobs:
        most = max(most, disk_use(SCRATCH))
        time.sleep(0.002)
        pid, status = os.waitpid(-1, os.WNOHANG)
        assert status == 0
        jobs.discard(pid)
    assert SIZE / 2 < most <= SIZE


def sharing():
    """Four jobs read in one order, with room for all. A fetch leaves a line."""
    chunks, log = Disk.chunks, os.open(SCRATCH.with_name("log"), os.O_RDWR | os.O_CREAT | os.O_APPEND)
    Disk.chunks = lambda self, path: os.write(log, f"{path.name}\n".encode()) and chunks(self, path)
    ds = load(scratch_size="1GB")[:500]
    assert not any([*map(exit_code, [fork(checked_ids, ds.batches(16)) for _ in range(4)])])
    shards = [name for name in os.pread(log, 1 << 20, 0).split() if name.startswith(b"shard")]
    assert len(shards) == len(set(shards)) > 10


def suspended():
    """A job is stopped halfway through a fetch, and another needs that file."""
    ds = load(fetch_timeout=16)

    def stop_in_a_fetch():
        chunks = Disk.chunks

        def stop_once(*arguments):
            Disk.chunks = chunks
            os.kill(os.getpid(), signal.SIGSTOP)
            return chunks(*arguments)

        Disk.chunks = stop_once
        assert ds[0]["noise"] == noise(0)

    os.waitpid(pid := fork(stop_in_a_fetch), os.WUNTRACED)
    try:
        assert ds[1]["noise"] == noise(1)
    finally:
        os.kill(pid, signal.SIGCONT)
    assert exit_code(pid) == 0 and len(ScratchFolder(SCRATCH).entries()) == 1


def orphaned():
    """A job is killed while its worker waits for a folder that hangs."""
    ds, (reading, writing) = load(fetch_timeout=3600), os.pipe()

    def job():
        Disk.chunks = lambda *_: os.kill(os.getppid(), signal.SIGKILL) or time.sleep(3600)
        worker = multiprocessing.get_context("fork").Process(target=read_quietly, daemon=True)
        worker.start()
        worker.join()

    def read_quietly():
        with suppress(sdcore.SdError):
            ds[0]

    assert exit_code(fork(job)) == -signal.SIGKILL
    os.close(writing)
    # The pipe ends with the worker.
    assert select.select([reading], [], [], 60)[0] and not ScratchFolder(SCRATCH).entries()


def ending():
    """A job ends in the middle of a pass."""
    next(batches := iter(load(scratch_size="1MB").batches(16, "blocks", threads=2)))
    sdcore.kept_to_the_end = batches


warnings.simplefilter("ignore")
globals()[sys.argv[1]]()
