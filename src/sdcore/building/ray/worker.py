"""What runs on a Ray node: the check that it can take part in a build, and a task."""

import os
import pickle
import socket
import sys
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import sdcore
from sdcore.errors import SdError

SHARING_HINT = (
    "every node needs the same release of sd, and the root and the sources at the same paths, "
    "on a shared file system"
)


@dataclass(frozen=True)
class Driver:
    """What a local worker inherits from the command that starts it, and a Ray worker has to be told."""

    version: str
    # Files that the driver wrote into the builds' folders. A folder of the same name on a node's own disk
    # lacks them, and so does a build that has ended.
    tokens: list[Path]
    inputs: list[Path]
    working_folder: Path
    module_folders: list[str]
    umask: int


def node_problem(driver: Driver) -> str | None:
    """Why this node cannot build, as the rest of a sentence about it, or None."""
    if sdcore.__version__ != driver.version:
        return f"has sd {sdcore.__version__}, and this is {driver.version}"
    for token in driver.tokens:
        build_folder = token.parents[1]
        if not os.access(token, os.R_OK):
            return f"cannot see {build_folder}"
        try:
            tempfile.TemporaryFile(dir=token.parent).close()
        except OSError as error:
            return f"cannot write to {build_folder}: {error.strerror}"
    return next((f"cannot read {path}" for path in driver.inputs if not os.access(path, os.R_OK)), None)


_checked: list[Driver] = []


def run_task(driver: Driver, call: bytes) -> Any:
    """`call` is pickled by our cloudpickle: Ray's own copy does not know which modules go by value."""
    # A node may have joined since the driver checked them all.
    if driver not in _checked:
        if problem := node_problem(driver):
            raise SdError(f"the Ray node {socket.gethostname()} {problem}", SHARING_HINT)
        _checked.append(driver)
    os.umask(driver.umask)
    with suppress(OSError):
        os.chdir(driver.working_folder)
    sys.path += [folder for folder in driver.module_folders if folder not in sys.path]
    task, arguments = pickle.loads(call)
    return task(*arguments)
