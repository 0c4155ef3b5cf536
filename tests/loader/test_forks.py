"""What a parent has opened or begun works in a forked child, or raises there. It never hangs."""

import subprocess
import sys

import pytest

from support.numbers import LAYOUTS

PROGRAM = """
import os, signal, sys, sdcore

def in_child(work):
    if not (pid := os.fork()):
        signal.alarm(60)
        try:
            print(work(), flush=True)
        except sdcore.UsageError as error:
            print(error.message, flush=True)
        os._exit(0)
    return os.waitpid(pid, 0)[1]

def rows(batches):
    return sum(len(batch["id"]) for batch in batches)

def opened():
    return sdcore.load("numbers", "train", storage_format=sys.argv[1], cache_dir=sys.argv[2])

ds = opened()
threaded, plain, unbegun = (iter(ds.batches(8, threads=threads)) for threads in (2, 0, 2))
next(threaded), next(plain)
in_child(lambda: rows(threaded))
in_child(threaded.close)
in_child(lambda: (rows(plain), rows(unbegun), rows(ds.batches(8, threads=2)), len(opened().table)))
in_child(lambda: (ds[1]["id"], in_child(lambda: ds[150]["id"])))
print(rows(threaded))
"""


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_child_and_a_grandchild_of_a_reader(shared_root, layout):
    output = subprocess.check_output([sys.executable, "-c", PROGRAM, layout, shared_root], text=True)
    refusal, *rest = output.splitlines()
    assert "before a fork" in refusal
    assert rest == ["None", "(192, 200, 200, 200)", "150", "(1, 0)", "192"]
