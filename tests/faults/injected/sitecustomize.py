"""Faults for the `sd` process that has this folder on its PYTHONPATH. The product has no hooks for them.

A step is one change to the cache root that Python is about to make, as its audit events tell.

FAULT_NO_LOCKS  makes `flock` do nothing, as some cluster mounts do.
FAULT_PLAN      is JSON: `signal`, sent at `step` or `delay` seconds after it (null: at every step), `to` the
                "command", its process "group", or a "worker", which then counts its own steps.
"""

import atexit
import fcntl
import itertools
import json
import os
import sys
import threading

_CHANGES = {"os.mkdir", "os.rename", "os.remove", "os.rmdir", "os.link"}


def _is_step(event, arguments, root):
    if event not in _CHANGES and not (event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)):
        return False
    # `rmtree` names files relative to an open folder.
    within_a_folder = event in ("os.remove", "os.rmdir") and arguments[1] not in (None, -1)
    return within_a_folder or any(str(path).startswith(root) for path in arguments[:2])


def _inject(signal, step, delay, to):
    root, steps, unsent = os.environ["STABLE_DATASETS_CACHE_DIR"], itertools.count(), [True]

    def send():
        os.kill(0 if to == "group" else os.getpid(), signal)

    def send_once():
        if unsent and unsent.pop():
            send()

    def on_event(event, arguments):
        if not _is_step(event, arguments, root):
            return
        number = next(steps)
        if step is None:
            send()
        elif number == step and delay:
            timer = threading.Timer(delay, send_once)
            timer.daemon = True
            timer.start()
        elif number >= step:
            # At the next step at the latest, so that the fault lands however fast the machine is.
            send_once()

    sys.addaudithook(on_event)
    if step is not None and to != "worker" and signal == 9:
        atexit.register(send_once)


if os.environ.get("FAULT_NO_LOCKS"):
    fcntl.flock = lambda *_: None

if plan := json.loads(os.environ.get("FAULT_PLAN", "null")):
    is_command = os.environ.setdefault("FAULT_COMMAND_PID", str(os.getpid())) == str(os.getpid())
    if is_command != (plan["to"] == "worker"):
        _inject(**plan)
