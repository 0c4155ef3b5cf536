"""Builders, purges and jobs on one cache at once."""

import os
import pickle
import signal
import time
from contextlib import ExitStack

import pytest

import sdcore
from faults.clips import LAYOUTS, PLAIN, builds_in, edition_in, everywhere, files_in, holdings, open_split
from faults.operations import OPERATIONS
from faults.processes import NO_LOCKS, fault, finish, halts, running, step_by_step
from faults.sampling import SOAK, chance, crossed, some


def purge_stale(root):
    return sdcore.purge(stale=True, older_than="0s", cache_dir=root)


@pytest.mark.parametrize(("locks", "layout"), crossed(["locks", "no locks"], LAYOUTS))
def test_four_builders_leave_one_valid_cache(sd, root, material, locks, layout):
    layout = LAYOUTS[layout]
    # All four stand before their first step, so that they really start together.
    env = {**(NO_LOCKS if locks == "no locks" else {}), **fault(signal.SIGSTOP, 0)}
    with ExitStack() as stack:
        command = [*material.command(layout), "--workers", 1]
        builders = [stack.enter_context(running(sd, *command, env=env)) for _ in range(4)]
        assert all(map(halts, builders))
        for builder in builders:
            builder.send_signal(signal.SIGCONT)
        endings = [finish(builder) for builder in builders]
    assert [code for code, _ in endings] == [0] * 4, endings
    assert any("waiting for another process" in errors for _, errors in endings) == (locks == "locks")
    assert (len(builds_in(root)) == 2) == (locks == "locks")
    purge_stale(root)
    assert holdings(root, layout) == everywhere(1)
    assert len(builds_in(root)) == 2


@pytest.mark.parametrize(("name", "layout"), crossed(["prepare", "force"][: 1 + SOAK], LAYOUTS))
def test_a_second_builder_without_locks_can_cut_in_at_any_step(sd, root, material, name, layout):
    operation, rng = OPERATIONS[name](material, layout), chance("cut in", name, layout)
    operation.set_up(root)
    for _ in step_by_step(sd, *operation.command(), env=NO_LOCKS):
        if rng.random() < (1 if SOAK else 0.08):
            material.prepare(root, operation.layout, operation.after, force=True)
            purge_stale(root)
            operation.check_done(root)
    purge_stale(root)
    operation.check_done(root)
    assert len(builds_in(root)) == 2


@pytest.mark.parametrize(
    ("name", "layout"), some(crossed([name for name in OPERATIONS if name != "purge"], LAYOUTS), 2, "stale")
)
def test_purge_stale_before_every_step_of_a_build(sd, root, material, name, layout):
    operation, spared = OPERATIONS[name](material, layout), set()
    operation.set_up(root)
    for _ in step_by_step(sd, *operation.command()):
        spared |= {each.reason for each in purge_stale(root).spared}
    assert "this build is running" in spared
    operation.check_done(root)


def test_purge_all_spares_a_running_build(sd, root, material):
    for _ in step_by_step(sd, *material.command(PLAIN), "--workers", 1):
        if not list(root.glob("processed/*/*/*/*/*/manifest.json")):
            sdcore.purge(all=True)
    assert holdings(root, PLAIN) == everywhere(1)


def test_two_purges_at_once(sd, root, material):
    material.copy(LAYOUTS["arrow"], root)
    cut_in = chance("purges").randrange(5, 30)
    for step, _ in enumerate(step_by_step(sd, "purge", "--all", "--yes")):
        if step == cut_in:
            assert sdcore.purge(all=True).deleted
    assert step >= cut_in, "the second purge never ran"
    assert files_in(root) == []


def test_a_plan_that_has_waited_spares_what_was_built_since(root, material):
    material.copy(PLAIN, root)
    sdcore.purge("clips", confirm=lambda plan: bool(material.prepare(root, PLAIN, edition=2)))
    assert holdings(root, PLAIN) == everywhere(2)


@pytest.mark.parametrize("layout", some(LAYOUTS, 1, "reading"))
def test_force_under_a_job_that_is_reading(sd, root, material, layout):
    operation = OPERATIONS["force"](material, layout)
    operation.set_up(root)
    job, unread = (open_split(root, operation.layout, "train") for _ in range(2))
    pickled, seen_by_new_jobs = pickle.dumps(job), []
    for _ in step_by_step(sd, *operation.command()):
        assert edition_in(job, "train") == 1
        seen_by_new_jobs.append(edition_in(open_split(root, operation.layout, "train"), "train"))
    assert seen_by_new_jobs == sorted(seen_by_new_jobs) and set(seen_by_new_jobs) == {1, 2}

    assert not sdcore.purge(stale=True).items
    assert edition_in(unread, "train") == edition_in(pickle.loads(pickled), "train") == 1
    purge_stale(root)
    with pytest.raises(sdcore.CachePurged, match="was purged"):
        pickle.loads(pickled)[0]


def test_a_build_on_another_machine_runs_until_its_heartbeat_is_old(sd, root, material):
    """The build that is then taken for dead fails in plain words, and the live one stays."""
    material.copy(PLAIN, root)
    command = [*material.command(PLAIN, 2), "--workers", 1]
    with running(sd, *command, env=fault(signal.SIGSTOP, 30)) as builder:
        assert halts(builder)
        beats = [
            path.rename(path.with_suffix(".running-0123456789ab-1"))
            for path in list(root.rglob("*.running-*"))
        ]
        assert not purge_stale(root).items
        for beat in beats:
            os.utime(beat, (time.time() - 3600,) * 2)
        assert [item.kind for item in purge_stale(root).items] == ["unfinished build"] * 2
        builder.send_signal(signal.SIGCONT)
        code, errors = finish(builder)
    assert code == 1 and "Traceback" not in errors and "unexpected" not in errors
    assert holdings(root, PLAIN) == everywhere(1)


def test_a_folder_that_a_late_worker_makes_again_is_no_cache(root, material):
    material.copy(PLAIN, root)
    build = builds_in(root)[0]
    sdcore.purge(all=True)
    (build / "data").mkdir(parents=True)
    (build / "data" / "late.lance").write_bytes(b"late")
    assert holdings(root, PLAIN) == everywhere("absent")
    purge_stale(root)
    assert files_in(root) == []
