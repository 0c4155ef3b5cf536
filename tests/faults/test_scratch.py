"""A scratch folder under kills, races and a full disk."""

import os
import shutil
import subprocess
import sys

import pytest

import sdcore
from faults.mounts import tmpfs
from faults.processes import PATIENCE
from support.environment import PROJECT
from support.streaming import ROWS, checked_ids


@pytest.mark.parametrize("trial", ["killed", "racing", "sharing", "suspended", "orphaned", "ending"])
def test_jobs_that_share_a_folder(noise_root, tmp_path, trial):
    command = [sys.executable, "-m", "faults.scratch_jobs", trial, noise_root, tmp_path / "scratch"]
    env = os.environ | {"PYTHONPATH": str(PROJECT / "tests")}
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=PATIENCE)
    assert (done.returncode, done.stderr) == (0, "")


def test_a_disk_with_less_room_than_scratch_size(noise_root, tmp_path):
    with tmpfs(disk := tmp_path / "disk") as remount:
        remount("size=200k")
        ds = sdcore.load("noise", "train", cache_dir=noise_root, scratch_dir=disk, scratch_size="1GB")
        # It keeps its files mapped, and still they give their room back.
        assert checked_ids(ds.batches(64)) == list(range(ROWS))

        sdcore.purge(cache_dir=disk, all=True)
        (disk / "other").write_bytes(bytes(shutil.disk_usage(disk).free))
        with pytest.raises(sdcore.SdError, match=r"the disk of the scratch folder .* is full"):
            list(ds.batches(64))
        (disk / "other").unlink()
        assert checked_ids(ds[:100].batches(64)) == list(range(100))
