"""Starts `sd` with a fault planned, and makes sure that nothing of it is left."""

import json
import os
import signal
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

# Only a process that hangs meets this.
PATIENCE = 600
_PATHS = [str(Path(__file__).with_name("injected")), os.environ.get("PYTHONPATH")]
INJECTED = {"PYTHONPATH": os.pathsep.join(filter(None, _PATHS))}
NO_LOCKS = {**INJECTED, "FAULT_NO_LOCKS": "1"}


def fault(number, step, delay=0, to="command"):
    return {**INJECTED, "FAULT_PLAN": json.dumps({"signal": number, "step": step, "delay": delay, "to": to})}


def family_of(process):
    """The living processes in the session that `Sd.start` gave to this one."""
    found = []
    for each in psutil.process_iter():
        with suppress(OSError, psutil.Error):
            if os.getsid(each.pid) == process.pid and each.status() != psutil.STATUS_ZOMBIE:
                found.append(each)
    return found


@contextmanager
def running(sd, *arguments, env=None):
    with sd.start(*arguments, env=env) as process:
        try:
            yield process
        finally:
            for each in family_of(process):
                with suppress(psutil.Error):
                    each.kill()


def finish(process):
    """The exit code and stderr, once the command and all its processes have ended by themselves."""
    _, errors = process.communicate(timeout=PATIENCE)
    deadline = time.monotonic() + PATIENCE
    while orphans := family_of(process):
        assert time.monotonic() < deadline, f"left behind: {orphans}"
        time.sleep(0.05)
    return process.returncode, errors


def run(sd, *arguments, env=None):
    with running(sd, *arguments, env=env) as process:
        return finish(process)


def halts(process):
    """Waits until the process is stopped or has ended, and says whether it is stopped."""
    return os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT).si_code == os.CLD_STOPPED


def step_by_step(sd, *arguments, env=None):
    """Runs a command that must succeed, and yields its process each time that it stands before a step."""
    with running(sd, *arguments, env={**(env or {}), **fault(signal.SIGSTOP, None)}) as process:
        while halts(process):
            yield process
            process.send_signal(signal.SIGCONT)
        code, errors = finish(process)
    assert code == 0, errors
