"""Reaches a bucket from a forked process, such as a DataLoader's worker.

obstore's threads do not survive a fork, and each request in the child would wait for them for ever. So the
child has fresh Python processes make its requests. They end with it, however it ends.
"""

import os
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection, Pipe
from typing import Any

from sdcore.errors import SdError
from sdcore.store.files.objects import Objects
from sdcore.store.files.stopping import check_stopped

_POLL_SECONDS = 0.1
# The process that started obstore's threads.
_first_user: int | None = None


class ForkSafeObjects:
    """Stands for `Objects`."""

    def __init__(self, url: str) -> None:
        global _first_user
        _first_user = _first_user or os.getpid()
        self._own = Objects(url)
        self.url = self._own.url
        self._environment = dict(os.environ)
        # By the process that started them, since that may fork again.
        self._idle: dict[int, list[_Relay]] = {}

    def __getattr__(self, method: str) -> Any:
        if os.getpid() == _first_user:
            return getattr(self._own, method)
        if method == "put":
            raise SdError(
                f"cannot write to {self.url} in a fork of a process that has used a bucket",
                'start this process with the method "spawn", or run the sd command',
            )
        return partial(self._answers if method == "chunks" else self._answer, method)

    def _answer(self, method: str, *arguments: Any) -> Any:
        (answer,) = self._answers(method, *arguments)
        return answer

    def _answers(self, method: str, *arguments: Any) -> Iterator[Any]:
        idle = self._idle.setdefault(os.getpid(), [])
        try:
            relay = idle.pop()
        except IndexError:
            relay = _Relay(self.url, self._environment)
        try:
            relay.connection.send((method, arguments))
            while (message := relay.receive())[0]:
                yield message[1]
        except BaseException as error:
            relay.end()
            if isinstance(error, EOFError | ConnectionError):
                raise SdError(f"the process that read {self.url} for this one has ended") from None
            raise
        idle.append(relay)
        if message[1]:
            raise message[1]


class _Relay:
    def __init__(self, url: str, environment: dict[str, str]) -> None:
        self.connection, other = Pipe()
        with other:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, url, str(other.fileno())],
                env=environment | {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=[other.fileno()],
                # Ctrl-C is for the job.
                start_new_session=True,
            )

    def receive(self) -> tuple[bool, Any]:
        """True and an answer; or at the end False, and the error if there was one."""
        while not self.connection.poll(_POLL_SECONDS):
            check_stopped()
        message: tuple[bool, Any] = self.connection.recv()
        return message

    def end(self) -> None:
        self._process.kill()
        self._process.wait()
        self.connection.close()


def _serve(url: str, connection: Connection) -> None:
    opened: list[Objects] = []

    def answer(method: str, arguments: tuple[Any, ...]) -> None:
        with suppress(ConnectionError):
            try:
                opened[:] = opened or [Objects(url)]
                result = getattr(opened[0], method)(*arguments)
                for each in map(bytes, result) if method == "chunks" else [result]:
                    connection.send((True, each))
                connection.send((False, None))
            except Exception as error:
                connection.send((False, error))

    # This thread only listens, so that it sees the job's end even while the server is silent.
    with suppress(EOFError, ConnectionError):
        while True:
            threading.Thread(target=answer, args=connection.recv(), daemon=True).start()
    os._exit(0)


if __name__ == "__main__":
    _serve(sys.argv[1], Connection(int(sys.argv[2])))
