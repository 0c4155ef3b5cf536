"""A disk that fills up fails the command. It is never taken for a bad input, even with --on-error skip."""

import resource
import shutil

import pytest

from faults.clips import LAYOUTS, files_in
from faults.mounts import tmpfs
from faults.operations import OPERATIONS
from faults.sampling import SOAK, chance, crossed, some

PAGE = 4096
WRITING = [name for name in OPERATIONS if name != "purge"]


@pytest.fixture
def leave_free(root):
    """Makes the root a small file system of its own. Returns a function that sets how many pages are free."""
    with tmpfs(root) as remount:
        yield lambda pages: remount(f"size={max(shutil.disk_usage(root).used + pages * PAGE, PAGE)}")


@pytest.mark.parametrize("trial", range(4 if SOAK else 1))
@pytest.mark.parametrize(("name", "layout"), some(crossed(WRITING, LAYOUTS), 3, "disk"))
def test_a_full_disk(sd, root, material, leave_free, name, layout, trial):
    operation, rng = OPERATIONS[name](material, layout), chance("disk", name, layout, trial)
    operation.set_up(root)
    # Fewer pages than the finished cache has files. A repair links most of its files.
    pages = rng.randrange(3 if name == "repair" else len(files_in(material.built(operation.layout))))
    leave_free(pages)
    done = sd(*operation.command(rng.choice([1, 2]) if SOAK else 1), code=1)
    assert "free some space" in done.stderr
    leave_free(10_000)
    operation.check_recovery(root)


def test_purge_works_on_a_disk_that_is_full(sd, root, material, leave_free):
    operation = OPERATIONS["purge"](material, "frames")
    operation.set_up(root)
    leave_free(0)
    sd(*operation.command())
    assert files_in(root) == []


@pytest.mark.parametrize(("limit", "layout"), crossed([200, 1500, 3000][: 3 if SOAK else 1], LAYOUTS))
def test_a_limit_on_file_size(sd, root, material, limit, layout):
    operation = OPERATIONS["force"](material, layout)
    operation.set_up(root)
    done = sd(
        *operation.command(),
        code=1,
        env={"PYTHONDONTWRITEBYTECODE": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
    )
    assert "File too large" in done.stderr
    operation.check_recovery(root)
