"""Builds on machines unlike ours: many cores, little memory, no hard links, a broken library."""

import subprocess
import sys

import pytest

import sdcore
from support.catalogue import clip, png, write_archive
from support.environment import need_program
from support.own_data import write_files

RECIPE = """
import os, psutil
from sdcore import *

class Two(BaseDatasetBuilder):
    def _info(self):
        return DatasetInfo(Features({"workers": Value("int64")}))

    def _parts(self, data_path, split):
        return range(2)

    def _generate_part(self, data_path, split, part):
        exec(os.environ.get("IN_PART", ""))
        siblings = psutil.Process().parent().children()
        yield part, {"workers": sum("popen_loky" in " ".join(each.cmdline()) for each in siblings)}
"""


def test_no_more_workers_start_than_there_are_parts(sd, tmp_path):
    sd("prepare", write_files(tmp_path, {"two.py": RECIPE}) / "two.py", "--workers", 12)
    assert max(sdcore.load("two", split="train")["workers"]) == 2


@pytest.mark.parametrize(
    ("death", "said"),
    [
        ("os.kill(os.getpid(), 9)", ["it got SIGKILL", "memory ran out", "lower --workers"]),
        ("import faulthandler; faulthandler.disable(); os.kill(os.getpid(), 11)", ["SIGSEGV", "crashed"]),
        ("os._exit(7)", ["it exited with status 7"]),
    ],
)
def test_a_dead_worker_is_explained(sd, tmp_path, death, said):
    recipe = write_files(tmp_path, {"two.py": RECIPE}) / "two.py"
    done = sd("prepare", recipe, "--workers", 2, env={"IN_PART": death}, code=1, cwd=tmp_path)
    assert all(words in done.stderr for words in ["a worker process died", *said]), done.stderr


NO_LINKS = """#include <errno.h>
int link(const char *a, const char *b) { errno = EPERM; return -1; }
int linkat(int x, const char *a, int y, const char *b, int f) { errno = EPERM; return -1; }
"""


def test_lance_builds_on_a_mount_without_hard_links(sd, tmp_path):
    compiler = [need_program("gcc"), "-shared", "-fPIC", "-x", "c", "-", "-o", tmp_path / "nolink.so"]
    subprocess.run(compiler, input=NO_LINKS, text=True, check=True)
    mount = {"LD_PRELOAD": str(tmp_path / "nolink.so")}
    assert subprocess.run([need_program("ln"), "nolink.so", "again"], cwd=tmp_path, env=mount).returncode
    sd("prepare", "demo-video", "--format", "lance", "--limit", 2, "--workers", 1, env=mount)
    sd("convert", "demo-video@lance-limit2", "--to", "frames", "--workers", 1, env=mount)
    assert [cache["status"] for cache in sd.json("verify", "--deep", env=mount)["caches"]] == ["ok"] * 4


def broken(tmp_path, target):
    """The environment of a machine where a library's function no longer takes our arguments."""
    module = target.rpartition(".")[0]
    code = f"import {module}\ndef changed(*a, **k): raise TypeError('unexpected keyword')\n{target} = changed"
    return {"PYTHONPATH": str(write_files(tmp_path / "site-packages", {"sitecustomize.py": code}))}


@pytest.mark.parametrize(
    ("source", "function"),
    [("./clips", "av.open"), ("./data.tar.gz", "isal.igzip.IGzipFile"), ("./data.tar.gz", "PIL.Image.open")],
)
def test_a_librarys_failure_is_not_bad_input(sd, tmp_path, source, function):
    write_archive(tmp_path / "data.tar.gz", {"1.png": png(0)})
    write_files(tmp_path, {"clips/1.mp4": clip(0)})
    options = {"env": broken(tmp_path, function), "cwd": tmp_path, "code": 1}
    said = sd("prepare", source, "--on-error", "skip", "--workers", 1, **options).stderr
    assert "a library failed" in said and "TypeError: unexpected keyword" in said, said
    assert not any(words in said for words in ("damaged", "corrupt", "are bad", "its source files"))


def test_a_job_that_is_out_of_descriptors_does_not_call_a_video_damaged(tmp_path):
    sdcore.prepare(write_files(tmp_path / "clips", {"1.mp4": clip(0)}), video="path", workers=1)
    job = """
import resource, sdcore
config = sdcore.VideoDecodeConfig(2, decoder="av", output="numpy")
clips = sdcore.load("clips", "train").set_video_decode(config)
clips[0]
resource.setrlimit(resource.RLIMIT_NOFILE, (3, 3))
clips[0]
"""
    last_line = subprocess.run(
        [sys.executable, "-c", job], capture_output=True, text=True
    ).stderr.splitlines()[-1]
    assert "Too many open files" in last_line and "CacheDamaged" not in last_line
