import fcntl
import hashlib
import pickle
import subprocess
from pathlib import Path

import pytest
from against_torchvision.cases import questions

from support.environment import PROJECT, need_path


@pytest.fixture(scope="session")
def torchvision(tmp_path_factory):
    """Its answers to `cases.questions`. They are kept beside it, so that all workers and runs ask once."""
    home, oracle = PROJECT / ".tools/torchvision", Path(__file__).with_name("oracle.py")
    python = need_path(home / "bin/python", "the Python with torchvision that .ci/run installs")
    asked = pickle.dumps(questions(), 4)
    installed = (home / "conda-meta/history").read_bytes()
    kept = home / f"answers-{hashlib.sha256(asked + oracle.read_bytes() + installed).hexdigest()[:16]}"
    with (home / "asking").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not kept.exists():
            file = tmp_path_factory.mktemp("torchvision") / "questions"
            file.write_bytes(asked)
            subprocess.run([python, "-I", oracle, file, home / "answering"], check=True, timeout=600)
            for older in home.glob("answers-*"):
                older.unlink()
            (home / "answering").rename(kept)
        return pickle.loads(kept.read_bytes())
