"""Copies one file and checks it, through errors, throttling and silence, for as long as it gets further."""

import hashlib
import multiprocessing
import queue
import random
import threading
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, suppress
from itertools import count
from typing import BinaryIO

from sdcore.errors import SdError
from sdcore.features.base import StoredFile
from sdcore.store.files.hashing import WrongFile
from sdcore.store.files.stopping import STOP, check_stopped

Source = Callable[[], Iterator[bytes]]
# Bytes can go wrong on the way. An object that is wrong this often is damaged.
_TRIES_WHEN_WRONG = 3
_POLL_SECONDS = 0.1
_LONGEST_PAUSE = 5


class Interrupted(Exception):
    """Its text says what kept the bytes away."""


class Patience:
    """For one file. It runs out after `seconds` in which the copy has got no further than before."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        # How long a source may be silent before it is asked anew.
        self.silence = seconds / 16
        self._furthest, self._since = 0, time.monotonic()

    def reached(self, size: int) -> None:
        if size > self._furthest:
            self._furthest, self._since = size, time.monotonic()

    @property
    def left(self) -> float:
        return self._since + self.seconds - time.monotonic()


def download(source: Source, file: StoredFile, out: BinaryIO, patience: Patience) -> None:
    """Raises `WrongFile`, or the last `Interrupted`. Never writes more than the file's size."""
    wrong, silence = 0, patience.silence
    for attempt in count():
        try:
            with closing(
                _unless_silent(source, min(silence, max(patience.left, patience.silence)))
            ) as chunks:
                return _copy(chunks, file, out, patience)
        except WrongFile:
            if (wrong := wrong + 1) == _TRIES_WHEN_WRONG:
                raise
        except Interrupted:
            if patience.left <= 0:
                raise
            silence *= 2
            # By chance, so that the ranks which a server has throttled do not all come back at once.
            longest = min(0.1 * 2 ** min(attempt, 10), _LONGEST_PAUSE, patience.left)
            pause(random.SystemRandom().uniform(0.5, 1) * longest)


def pause(seconds: float) -> None:
    (STOP.get() or threading.Event()).wait(seconds)
    _check_wanted()


def _check_wanted() -> None:
    """A DataLoader's worker looks for its job only between batches, and would outlive a killed one."""
    check_stopped()
    job = multiprocessing.parent_process()
    if job and multiprocessing.current_process().daemon and not job.is_alive():
        raise SdError("the job that this worker reads for has ended")


def _copy(chunks: Iterator[bytes], file: StoredFile, out: BinaryIO, patience: Patience) -> None:
    digest, size = hashlib.sha256(), out.seek(0)
    for chunk in chunks:
        if (size := size + len(chunk)) > file.size:
            raise WrongFile(f"has more than its {file.size} bytes")
        digest.update(chunk)
        out.write(chunk)
        # Or a fork would inherit bytes to write.
        out.flush()
        patience.reached(size)
    if size < file.size:
        raise WrongFile(f"has {size} bytes instead of {file.size}")
    if digest.hexdigest() != file.sha256:
        raise WrongFile("does not match its SHA-256")


def _unless_silent(source: Source, seconds: float) -> Generator[bytes]:
    """A thread reads, and is left behind if it hangs. Nothing can interrupt a read from a dead mount."""
    arrived: queue.Queue[bytes | Exception | None] = queue.Queue(4)
    stop = threading.Event()

    def hand_over(item: bytes | Exception | None) -> None:
        while not stop.is_set():
            with suppress(queue.Full):
                return arrived.put(item, timeout=_POLL_SECONDS)

    def read() -> None:
        STOP.set(stop)
        try:
            for chunk in source():
                hand_over(chunk)
                check_stopped()
            hand_over(None)
        except Exception as error:
            hand_over(error)

    def received() -> bytes | Exception | None:
        # Counted in polls, so that time in which the job was suspended is not the server's silence.
        for _ in range(int(seconds / _POLL_SECONDS) + 1):
            _check_wanted()
            with suppress(queue.Empty):
                return arrived.get(timeout=_POLL_SECONDS)
        return Interrupted("nothing arrived, so the server is silent, failing or out of reach")

    threading.Thread(target=read, name="sd-download", daemon=True).start()
    try:
        while (item := received()) is not None:
            if isinstance(item, Exception):
                raise _meaning(item) from None
            yield item
    finally:
        stop.set()


def _meaning(error: Exception) -> Exception:
    if isinstance(error, FileNotFoundError | NotADirectoryError):
        return WrongFile("is missing")
    if isinstance(error, PermissionError):
        return SdError(f"cannot read {error.filename}: {error.strerror}", "ask its owner for the right to")
    if isinstance(error, SdError):
        return Interrupted(error.message.rpartition(": ")[2])
    return Interrupted(error.strerror) if isinstance(error, OSError) else error
