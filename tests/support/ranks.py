"""Runs a function as the ranks of a job: forked processes, with the environment that torchrun would give."""

import gc
import multiprocessing
import os
import socket
import traceback

import pytest

_PATIENCE = 120


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def on_ranks(job, world_size=2, dies=False):
    """What `job()` returns on each rank. It starts the process group itself, or its framework does.

    Of a job that `dies`, the exit codes.
    """
    context, port = multiprocessing.get_context("fork"), free_port()
    pipes = [context.Pipe(duplex=False) for _ in range(world_size)]
    ranks = [
        context.Process(target=_rank, args=(job, rank, world_size, port, pipe[1]))
        for rank, pipe in enumerate(pipes)
    ]
    for rank in ranks:
        rank.start()
    for _, sending in pipes:
        sending.close()
    if dies:
        for rank in ranks:
            rank.join(_PATIENCE)
            rank.kill()
        return [rank.exitcode for rank in ranks]
    waiting, results = {pipe[0]: number for number, pipe in enumerate(pipes)}, [None] * world_size
    try:
        while waiting:
            ready = multiprocessing.connection.wait(list(waiting), _PATIENCE)
            assert ready, f"the ranks {list(waiting.values())} hang"
            number = waiting.pop(ready[0])
            results[number], failure = ready[0].recv()
            if failure:
                pytest.fail(f"rank {number}: {failure}", pytrace=False)
        return results
    finally:
        for rank in ranks:
            rank.join(0 if waiting else 10)
            rank.kill()


def _rank(job, rank, world_size, port, pipe):
    import torch

    torch.set_num_threads(1)
    # A DataLoader that is collected with an old Trainer waits five seconds for each of its workers.
    gc.disable()
    if world_size > 1:
        places = {"RANK": rank, "LOCAL_RANK": rank, "WORLD_SIZE": world_size, "LOCAL_WORLD_SIZE": world_size}
        wires = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port, "GLOO_SOCKET_IFNAME": "lo"}
        os.environ.update({name: str(value) for name, value in (places | wires).items()}, OMP_NUM_THREADS="1")
    try:
        pipe.send((job(), None))
    except BaseException:
        pipe.send((None, traceback.format_exc()))
