"""A streaming reader stays alive in its own environment, and forks a fresh job for each line of JSON.

So no job inherits a connection, a thread or a file from an earlier one, and none pays for imports.
"""

import gc
import importlib
import json
import os
import pickle
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

BATCH, CORES = 256, len(os.sched_getaffinity(0))


def serve(loader: Callable[..., Any], settings: list[str], write: Callable[..., None] | None = None) -> None:
    """`loader(setting, source, scratch, size)` gives batches of `image` and `sample_idx`."""
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    # Progress bars must not mix with the answers.
    os.dup2(2, 1)
    print(json.dumps(settings), file=answers)
    for job in map(json.loads, sys.stdin):
        # A collection in the child would copy every page that holds an object.
        gc.freeze()
        receiving, sending = os.pipe()
        if not (child := os.fork()):
            answer = write(_photos(job.pop("photos")), **job) if "photos" in job else _read(loader, **job)
            with os.fdopen(sending, "w") as pipe:
                print(json.dumps([answer, list(sys.modules)]), file=pipe)
            # Not `os._exit`: the peers free their shared memory in exit handlers.
            sys.exit()
        os.close(sending)
        with os.fdopen(receiving) as pipe:
            answer, modules = json.loads(pipe.readline())
        os.waitpid(child, 0)
        # What this job imported on its way, the next finds imported.
        for name in [name for name in modules if name not in sys.modules]:
            with suppress(ImportError):
                importlib.import_module(name)
        print(json.dumps(answer), file=answers)


def _photos(folder: str) -> Iterator[dict[str, Any]]:
    for number, path in enumerate(sorted(Path(folder).glob("*/*.jpg"))):
        yield {"image": path.read_bytes(), "label": int(path.parent.name), "sample_idx": number}


def _read(
    make_loader: Callable[..., Any],
    steps: int | None = None,
    save: tuple[int, str] | None = None,
    resume: str | None = None,
    node: tuple[int, int] | None = None,
    **where: Any,
) -> dict[str, Any]:
    """The seconds from opening the dataset to the last batch, and the rows that came.

    `save` is a step and a file for the state after it. `node` is a rank and a world size, at one rank a node.
    """
    if node:
        rank, nodes = map(str, node)
        os.environ.update(RANK=rank, GLOBAL_RANK=rank, WORLD_SIZE=nodes, NNODES=nodes, LOCAL_WORLD_SIZE="1")
    start, rows = time.perf_counter(), []
    loader = make_loader(**where)
    if resume:
        loader.load_state_dict(pickle.loads(Path(resume).read_bytes()))
    for step, batch in enumerate(loader, 1):
        seconds = time.perf_counter() - start
        assert sorted(batch["image"].shape[1:]) == [3, 224, 224] and batch["image"].dtype.itemsize == 1
        rows += batch["sample_idx"].tolist()
        if save and step == save[0]:
            Path(save[1]).write_bytes(pickle.dumps(loader.state_dict()))
        if step == steps:
            break
    return {"seconds": seconds, "rows": rows}
