"""Runs parts as Ray tasks. Ray places them, and those whose worker or node is lost run again."""

import os
import secrets
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import cloudpickle

import sdcore
from sdcore.building.ray.connection import LOCAL, connected
from sdcore.building.ray.retries import RETRIES, RetriedTask
from sdcore.building.ray.worker import SHARING_HINT, Driver, node_problem, run_task
from sdcore.building.settings import RunSettings
from sdcore.errors import SdError
from sdcore.events import Notice
from sdcore.store.durable import write_whole
from sdcore.store.manifest import Manifest
from sdcore.store.root import SCRATCH

_CHECK_SECONDS = 300
_CANCEL_SECONDS = 60
_RECOUNT_SECONDS = 10
_PROBLEMS_SHOWN = 5


class RayExecutor:
    """Every node must be able to write to the builds' `folders` and to read their `inputs`."""

    def __init__(self, settings: RunSettings, folders: Sequence[Path], inputs: Sequence[Path] = ()) -> None:
        assert settings.ray is not None
        self._settings = settings
        self._running: dict[Future[Any], RetriedTask] = {}
        self._cpus, self._counted = 0, -float("inf")
        # A local cluster has as many cores as --workers says. On any other, this has to hold back.
        self._most_running = None if settings.ray == LOCAL else settings.workers
        with ExitStack() as stack:
            self._ray = stack.enter_context(connected(settings.ray, settings.workers))
            self._driver = _describe_driver(folders, inputs)
            self._check_nodes()
            self._task = self._ray.remote(num_cpus=1, max_retries=0)(run_task)
            self._connection = stack.pop_all()

    @property
    def slots(self) -> int:
        # Nodes come and go during a long build.
        if time.monotonic() - self._counted > _RECOUNT_SECONDS:
            self._cpus, self._counted = int(self._ray.cluster_resources().get("CPU", 0)), time.monotonic()
        return self._settings.workers or max(self._cpus, 1)

    def submit(self, task: Callable[..., Any], *args: Any) -> Future[Any]:
        if self._most_running and len(self._unfinished()) >= self._most_running:
            wait(self._running, return_when=FIRST_COMPLETED)
        arguments = self._driver, cloudpickle.dumps((task, args))
        started = RetriedTask(self._ray, self._task, arguments, self._node_cores)
        self._running = {**self._unfinished(), started.future: started}
        return started.future

    def explain(self, error: BaseException, part: str) -> BaseException:
        errors = self._ray.exceptions
        if isinstance(error, errors.RayTaskError):
            cause: BaseException = error.cause
            return cause
        if not isinstance(error, errors.RayError):
            return error
        if isinstance(error, errors.OutOfMemoryError):
            return SdError(
                f"Ray killed {part} because its node ran out of memory; it was tried {1 + RETRIES} times",
                "free memory on the nodes, use larger ones, or raise their RAY_memory_usage_threshold\n"
                "finished parts are kept for when you run the command again",
            )
        return SdError(
            f"Ray could not finish {part}: {type(error).__name__}: {_first_line(error)}",
            "finished parts are kept, so run the command again; if memory ran out, lower --workers",
        )

    def close(self) -> None:
        with self._connection:
            for started in self._unfinished().values():
                started.cancel()
            # A task that is cancelled by force is reported once its worker is dead.
            wait(self._running, _CANCEL_SECONDS)

    def _unfinished(self) -> dict[Future[Any], RetriedTask]:
        self._running = {future: each for future, each in self._running.items() if not future.done()}
        return self._running

    def _working_nodes(self) -> list[dict[str, Any]]:
        return [node for node in self._ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]

    def _node_cores(self) -> int:
        """Of the smallest node, so that any node can run a task that asks for them."""
        return max(1, min((int(node["Resources"]["CPU"]) for node in self._working_nodes()), default=1))

    def _check_nodes(self) -> None:
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        nodes = self._working_nodes()
        # With no core reserved, a node that is busy with other work still answers.
        check = self._ray.remote(num_cpus=0, max_retries=0)(node_problem)
        placements = [NodeAffinitySchedulingStrategy(node["NodeID"], soft=False) for node in nodes]
        answers = [check.options(scheduling_strategy=on).remote(self._driver).future() for on in placements]
        wait(answers, _CHECK_SECONDS)
        # A node that died meanwhile will be given no work, so it stands in nobody's way.
        alive = {node["NodeID"] for node in self._working_nodes()}
        problems = [
            f"the Ray node {node['NodeManagerHostname']} ({node['NodeManagerAddress']}) {problem}"
            for node, answer in zip(nodes, answers, strict=True)
            if node["NodeID"] in alive and (problem := self._problem_in(answer))
        ]
        if problems:
            more = len(problems) - _PROBLEMS_SHOWN
            lines = problems[:_PROBLEMS_SHOWN] + [f"and {more} more"] * (more > 0)
            raise SdError("\n".join(lines), SHARING_HINT)
        self._settings.report(
            Notice(
                f"building on Ray: {len(alive)} node{'s' * (len(alive) != 1)}, {self.slots} at a time"
                if alive
                else "waiting for a node with cores to join the Ray cluster"
            )
        )

    def _problem_in(self, answer: Future[str | None]) -> str | None:
        if not answer.done():
            return f"did not answer within {_CHECK_SECONDS} seconds"
        if (error := answer.exception()) is None:
            return answer.result()
        if isinstance(error, self._ray.exceptions.RayTaskError):
            return f"cannot run sd: {str(self.explain(error, 'the check')).strip().splitlines()[-1]}"
        # Ray is slow to count a lost node as dead. Should this one live, it checks itself at its first part.
        return None


def raw_inputs(drafts: Sequence[Manifest]) -> list[Path]:
    """The files and folders outside the root's caches that the parts of these builds may read."""
    paths = []
    for provenance in (draft.provenance for draft in drafts if not draft.provenance.converted_from):
        paths += [record.path for record in provenance.sources]
        paths += [provenance.origin.location] * (provenance.origin.kind in ("folder", "foreign"))
    return list(map(Path, dict.fromkeys(paths)))


def _describe_driver(folders: Sequence[Path], inputs: Sequence[Path]) -> Driver:
    tokens = [folder / SCRATCH / f"ray-{secrets.token_hex(8)}" for folder in folders]
    for token in tokens:
        write_whole(token, b"")
    # The only way to read the umask is to set it.
    os.umask(umask := os.umask(0o077))
    return Driver(sdcore.__version__, tokens, list(inputs), Path.cwd(), list(sys.path), umask)


def _first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0]
