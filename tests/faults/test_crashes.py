"""However a command ends, a split is whole or as it was, and a rerun gives the rows of a clean build."""

import shutil
import signal
import time
from itertools import pairwise

import pytest

from faults.clips import LAYOUTS, builds_in, everywhere, files_in, holdings
from faults.damage import flip_a_byte
from faults.operations import BUILDING, OPERATIONS
from faults.processes import family_of, fault, finish, run, step_by_step
from faults.sampling import SOAK, chance, crossed, some
from support.command import Sd

CASES = [(name, layout) for name in OPERATIONS for layout in LAYOUTS]


def trials(topic, quick, soak, cases=CASES):
    order = chance(topic).sample(cases, len(cases))
    return [(*order[trial % len(order)], trial) for trial in range(soak if SOAK else quick)]


@pytest.fixture(scope="session")
def rehearsals():
    return {}


@pytest.fixture
def strike(sd, root, material, tmp_path, rehearsals):
    """Runs an operation with a signal at a seeded moment. Returns the operation, exit code and stderr."""

    def gaps_between_steps(operation):
        operation.set_up(stage := tmp_path / "rehearsal")
        times = [time.monotonic() for _ in step_by_step(Sd(stage), *operation.command())]
        return [later - earlier for earlier, later in pairwise(times)]

    def strike(name, layout, trial, number, to="command"):
        operation, rng = OPERATIONS[name](material, layout), chance(name, layout, trial, number)
        workers = rng.choice([1, 1, 2]) if SOAK else 1
        if (name, layout) not in rehearsals:
            rehearsals[name, layout] = gaps_between_steps(operation)
        gaps = rehearsals[name, layout]
        if workers > 1:
            # The workers take about half of the steps away from the command.
            gaps = gaps[: len(gaps) // 2]
        step, delay = rng.randrange(len(gaps)), 0
        # Half of the moments are even over the steps, and half over time, which reaches into native code.
        if rng.random() < 0.5:
            (step,) = rng.choices(range(len(gaps)), gaps)
            delay = rng.random() * gaps[step]
        print(f"{number!r} to the {to} at step {step} + {delay:.3f} s, with {workers} workers")
        operation.set_up(root)
        return operation, *run(sd, *operation.command(workers), env=fault(number, step, delay, to))

    return strike


@pytest.mark.parametrize(("name", "layout"), crossed(list(OPERATIONS), LAYOUTS))
def test_a_crash_before_any_step(sd, root, material, tmp_path, name, layout):
    """A copy of the root while the process stands still is what a kill at that moment would leave."""
    operation = OPERATIONS[name](material, layout)
    operation.set_up(root)
    copies = {}
    for step, _ in enumerate(step_by_step(sd, *operation.command())):
        # Nothing ever reads the working files of a dead build.
        names = frozenset(path for path in root.rglob("*") if path.parent.name != "scratch")
        if names not in copies:
            copies[names] = shutil.copytree(root, tmp_path / f"step-{step}")
    states = list(copies.values())
    operation.check_done(root)
    assert len(states) > 10
    # The commit is in the last steps.
    for state in some(states[:-25], 3, name) + some(states[-25:], 5, name):
        print(state.name)
        operation.check_recovery(state)
        shutil.rmtree(state)


@pytest.mark.parametrize(("name", "layout", "trial"), trials("kill", 3, 200))
def test_sigkill(strike, root, name, layout, trial):
    operation, code, errors = strike(name, layout, trial, signal.SIGKILL)
    assert code == -signal.SIGKILL, errors
    operation.check_recovery(root)


@pytest.mark.parametrize(
    ("number", "to", "name", "layout", "trial"),
    [
        (number, to, *trial)
        # A terminal signals the whole group, `kill` only the command, and a scheduler may do either.
        for number, to, quick in [
            (signal.SIGINT, "group", 1),
            (signal.SIGTERM, "command", 1),
            (signal.SIGTERM, "group", 0),
        ]
        for trial in trials(f"{number} {to}", quick, len(CASES))
    ],
)
def test_ctrl_c_and_sigterm(strike, root, number, to, name, layout, trial):
    operation, code, errors = strike(name, layout, trial, number, to)
    assert code == 130, errors
    assert "interrupted" in errors and "Traceback" not in errors
    operation.check_recovery(root)


@pytest.mark.parametrize(
    ("name", "layout", "trial"), trials("worker", 1, 12, [case for case in CASES if case[0] in BUILDING])
)
def test_a_killed_worker(sd, root, material, name, layout, trial):
    operation = OPERATIONS[name](material, layout)
    operation.set_up(root)
    plan = fault(signal.SIGKILL, chance(name, layout, trial).randrange(4), to="worker")
    # A conversion that only copies rows would otherwise be one part, which needs no worker.
    small_parts = ["--shard-size", 4000] * (name == "convert")
    code, errors = run(sd, *operation.command(workers=2), *small_parts, env=plan)
    assert code == (3 if name == "repair" else 1), errors
    assert "Traceback" not in errors
    assert "a worker process died" in errors or name == "repair"
    operation.check_recovery(root)


@pytest.mark.parametrize(("number", "layout"), crossed([signal.SIGKILL], LAYOUTS))
def test_workers_end_with_the_command_and_their_parts_are_kept(sd, root, material, number, layout):
    layout = LAYOUTS[layout]
    steps = step_by_step(sd, *material.command(layout), "--workers", 2)
    process = next(process for process in steps if list(root.rglob("part-*.json")))
    assert len(family_of(process)) > 2
    process.send_signal(number)
    assert finish(process)[0] == -number
    steps.close()
    kept = len(list(root.rglob("part-*.json")))
    result = material.prepare(root, layout)
    assert sum(split.kept_parts for split in result.splits) == kept > 0
    assert holdings(root, layout) == everywhere(1)
    assert len(builds_in(root)) == 2


@pytest.mark.parametrize("layout", some(LAYOUTS.values(), 1, "resume"), ids=lambda layout: layout.variant)
def test_a_resume_takes_only_intact_parts_of_the_same_source(sd, root, material, tmp_path, layout):
    steps = step_by_step(sd, *material.command(layout), "--workers", 1)
    process = next(process for process in steps if len(list(root.rglob("part-*.json"))) == 3)
    process.kill()
    finish(process)
    steps.close()

    other_source = material.prepare(other := shutil.copytree(root, tmp_path / "other"), layout, edition=2)
    assert [split.kept_parts for split in other_source.splits] == [0, 0]
    assert holdings(other, layout) == everywhere(2)

    flip_a_byte(
        next(path for path in files_in(root) if path.suffix in (".arrow", ".lance")), chance("resume")
    )
    assert [split.kept_parts for split in material.prepare(root, layout).splits] == [2, 0]
    assert holdings(root, layout) == everywhere(1)
