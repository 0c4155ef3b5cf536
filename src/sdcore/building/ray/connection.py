"""Joins a Ray cluster, or starts one that stays on this machine."""

import logging
import os
import signal
import socket
import tempfile
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest.mock import patch
from urllib.parse import urlsplit

from sdcore.errors import SdError, UsageError
from sdcore.extras import require

LOCAL = "local"
# Parts travel as files, so the object store holds next to nothing. This is about the least that Ray takes.
OBJECT_STORE_BYTES = 80 << 20
_CONNECT_SECONDS = 10
# Or Ray starts a process for each core, however few the parts.
_WORKERS_ON_DEMAND = {"RAY_enable_worker_prestart": "0", "RAY_prestart_worker_first_driver": "0"}


@contextmanager
def connected(address: str, cpus: int | None) -> Iterator[Any]:
    """Yield the `ray` module, connected. `cpus` sizes a local cluster. A caller's own connection is kept."""
    ray = require("ray", "ray")
    if ray.is_initialized():
        yield ray
        return
    with ExitStack() as stack:
        options: dict[str, Any] = {}
        if address == LOCAL:
            stack.enter_context(confined_to_loopback())
            stack.enter_context(patch.dict(os.environ, _WORKERS_ON_DEMAND))
            # Not $TMPDIR, which is often too long for the paths of Ray's sockets.
            logs = tempfile.TemporaryDirectory(prefix="sd-ray-", dir="/tmp", ignore_cleanup_errors=True)
            options = {
                "num_cpus": cpus,
                "num_gpus": 0,
                "include_dashboard": False,
                "object_store_memory": OBJECT_STORE_BYTES,
                "_temp_dir": stack.enter_context(logs),
            }
        elif address != "auto":
            _check_listening(address)
        stack.callback(ray.shutdown)
        try:
            with _keeping_sigterm_handler(), warnings.catch_warnings(action="ignore"):
                ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **options)
        except Exception as error:
            raise SdError(
                f"cannot use the Ray cluster at {address}: {error}",
                "check it with `ray status`; it needs the Python and Ray releases that this command has",
            ) from error
        yield ray


@contextmanager
def confined_to_loopback() -> Iterator[None]:
    """Ray nodes that are started within this listen on loopback only, and contact no other host.

    Ray has no public setting for either. Left alone, it finds its own address by connecting a socket to a
    public name server, and its API server asks the cloud metadata address even with usage reports off.
    """
    from ray._private import node, ray_constants

    settings = {"RAY_USAGE_STATS_ENABLED": "0", ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR: "0"}
    with (
        patch.dict(os.environ, settings),
        patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),
        patch.object(node.Node, "start_api_server"),
    ):
        yield


def _check_listening(address: str) -> None:
    """Ray itself keeps trying a dead address for many minutes."""
    try:
        parts = urlsplit(f"//{address}")
        host, port = parts.hostname, parts.port
    except ValueError:
        host = port = None
    if not host or not port:
        raise UsageError(f"--ray is {address!r}", "give HOST:PORT of the cluster's head, `auto` or `local`")
    try:
        socket.create_connection((host, port), _CONNECT_SECONDS).close()
    except (OSError, UnicodeError) as error:
        raise SdError(
            f"no Ray cluster answers at {address}: {error}",
            "give the address that `ray start --head` printed, or use --ray local",
        ) from error


@contextmanager
def _keeping_sigterm_handler() -> Iterator[None]:
    """`ray.init` installs its own, and a scheduler's SIGTERM must still end a build in good order."""
    handler = signal.getsignal(signal.SIGTERM)
    try:
        yield
    finally:
        if handler is not None and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, handler)
