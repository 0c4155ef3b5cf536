"""A root that several users share, and one that a user may only read."""

import json
import os
import shutil
import stat
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from faults.clips import LAYOUTS, PLAIN, Material, everywhere, files_in, holdings
from faults.processes import finish, step_by_step
from faults.sampling import some

pytestmark = pytest.mark.skipif(os.getuid() != 0, reason="only root can run a command as another user")

USER, GROUP = 54321, 54320


@pytest.fixture
def public():
    """Unlike pytest's own folders, one that another user can reach."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        yield Path(folder)


@pytest.fixture
def material(public, umask):
    return Material(public)


@pytest.fixture
def umask():
    before = os.umask(0o022)
    yield os.umask
    os.umask(before)


@pytest.fixture
def root(public, monkeypatch):
    monkeypatch.setenv("STABLE_DATASETS_CACHE_DIR", str(public / "root"))
    (public / "root").mkdir()
    return public / "root"


def as_second_user(root, *commands):
    """Returns the exit code and output of each command."""
    commands = [list(map(str, command)) for command in commands]
    stage = shutil.copytree(root, root.with_name("rehearsal"), dirs_exist_ok=True)
    rehearsal = [[*command, "--cache-dir", str(stage)] for command in commands]
    arguments = map(json.dumps, [USER, GROUP, 0o002, rehearsal, commands])
    script = Path(__file__).with_name("as_user.py")
    done = subprocess.run(
        [sys.executable, "-P", script, *arguments], capture_output=True, text=True, cwd=root
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


def succeed(results):
    assert [code for code, _ in results] == [0] * len(results), results
    return [output for _, output in results]


@pytest.mark.parametrize("layout", some(LAYOUTS, 1, "group"))
def test_a_second_user_in_the_group_resumes_repairs_rebuilds_and_purges(sd, root, material, umask, layout):
    layout, alone = LAYOUTS[layout], ["--workers", 1]
    os.chown(root, -1, GROUP)
    root.chmod(0o2775)
    umask(0o002)
    material.prepare(root, layout)
    next(path for path in files_in(root) if path.suffix in (".arrow", ".lance")).unlink()
    steps = step_by_step(sd, *material.command(layout, 2), "--force", *alone)
    process = next(process for process in steps if list(root.rglob("part-*.json")))
    process.kill()
    finish(process)
    steps.close()

    repaired, rebuilt, _ = succeed(
        as_second_user(
            root,
            ["verify", "--repair", *alone],
            [*material.command(layout, 2), "--force", *alone],
            ["purge", "--stale", "--older-than", "0s", "--yes"],
        )
    )
    assert "repaired" in repaired and "resuming" in rebuilt
    assert holdings(root, layout) == everywhere(2)
    assert {path.stat().st_uid for path in files_in(root)} == {0, USER}
    for path in root.rglob("*"):
        assert path.stat().st_gid == GROUP, path
        assert stat.S_IMODE(path.stat().st_mode) == (0o2775 if path.is_dir() else 0o664), path


@pytest.mark.parametrize("layout", some(LAYOUTS, 1, "reader"))
def test_a_user_who_may_only_read(root, material, layout):
    layout = LAYOUTS[layout]
    material.prepare(root, layout)
    before = {path: path.stat().st_mtime_ns for path in root.rglob("*")}
    prepare = [*material.command(layout), "--workers", 1]
    *reading, force, purge = as_second_user(
        root, ["verify", "--deep"], ["inspect"], prepare, [*prepare, "--force"], ["purge", "--all", "--yes"]
    )
    assert "up to date" in succeed(reading)[-1]
    for code, output in (force, purge):
        assert code == 1 and "Permission denied" in output and "hint:" in output
    assert {path: path.stat().st_mtime_ns for path in root.rglob("*")} == before


def test_a_cache_that_is_closed_to_a_user_does_not_stop_their_purge(root, material, umask):
    os.chown(root, -1, GROUP)
    root.chmod(0o2775)
    umask(0o002)
    material.prepare(root, PLAIN)
    umask(0o077)
    material.prepare(root, LAYOUTS["arrow"])
    (output,) = succeed(as_second_user(root, ["purge", "--all", "--yes"]))
    assert "arrowpath: this user may not read it" in output
    assert holdings(root, PLAIN) == everywhere("absent")
    assert holdings(root, LAYOUTS["arrow"]) == everywhere(1)
