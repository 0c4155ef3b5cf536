"""Reaches a bucket from a forked process, such as a DataLoader's worker.

obstore's threads do not survive a fork, and each request in the child would wait for them for ever. So the
child has a fresh Python process make its requests, which ends with it, however it ends.
"""

import os
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, partial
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
        # By process, since a child may fork again.
        self._relays: dict[int, _Relay] = {}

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
        relay = self._relays.setdefault(os.getpid(), _Relay(self.url, self._environment))
        try:
            with relay.connect() as connection:
                connection.send((method, arguments))
                # True and an answer; or at the end False, and the error if there was one.
                while (message := _received(connection))[0]:
                    yield message[1]
        except (EOFError, ConnectionError):
            raise SdError(f"cannot read {self.url}: the helper process has ended") from None
        if message[1]:
            raise message[1]


def _received(connection: Connection) -> Any:
    while not connection.poll(_POLL_SECONDS):
        check_stopped()
    return connection.recv()


class _Relay:
    """It is handed a connection for each request, and ends when nobody can hand it another."""

    def __init__(self, url: str, environment: dict[str, str]) -> None:
        self._url, self._environment, self._turn = url, environment, threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None

    def connect(self) -> Connection:
        ours, theirs = Pipe()
        with self._turn, theirs:
            if not self._process or self._process.poll() is not None:
                self._start()
            socket.send_fds(self._control, [b"."], [theirs.fileno()])
        return ours

    def _start(self) -> None:
        self._control, other = socket.socketpair()
        with other:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, self._url],
                env=self._environment
                | {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"},
                stdin=other.fileno(),
                stdout=subprocess.DEVNULL,
                # Ctrl-C is for the job.
                start_new_session=True,
            )


def _serve(url: str) -> None:
    opened, turn = cache(partial(Objects, url)), threading.Lock()

    def answer(connection: Connection) -> None:
        with connection, suppress(EOFError, ConnectionError):
            method, arguments = connection.recv()
            try:
                with turn:
                    objects = opened()
                result = getattr(objects, method)(*arguments)
                for each in map(bytes, result) if method == "chunks" else [result]:
                    connection.send((True, each))
                connection.send((False, None))
            except Exception as error:
                connection.send((False, error))

    # This thread only listens, so that it sees the job's end even while the server is silent.
    control = socket.socket(fileno=0)
    with suppress(ConnectionError):
        while descriptors := socket.recv_fds(control, 1, 1)[1]:
            threading.Thread(target=answer, args=[Connection(descriptors[0])], daemon=True).start()
    os._exit(0)


if __name__ == "__main__":
    _serve(sys.argv[1])
