"""The commands that change a root: what each starts from, may leave when cut short, and ends with."""

import sdcore
from faults.clips import LAYOUTS, PLAIN, SPLITS, builds_in, everywhere, files_in, holdings


class Operation:
    before = "absent"
    after = 1
    has_workers = True

    def __init__(self, material, layout):
        self.material = material
        self.layout = LAYOUTS[layout]

    def set_up(self, root):
        root.mkdir(exist_ok=True)

    def command(self, workers=1):
        return [*self.arguments(), *["--workers", workers] * self.has_workers]

    def check_cut_short(self, root):
        held = holdings(root, self.layout)
        assert set(held.values()) <= {self.before, self.after}, held

    def check_done(self, root):
        assert holdings(root, self.layout) == everywhere(self.after)

    def check_recovery(self, root):
        """Each split is whole or as it was, a rerun completes it, and `purge` can get every byte back."""
        self.check_cut_short(root)
        self.rerun(root)
        sdcore.purge(stale=True, older_than="0s", cache_dir=root)
        self.check_done(root)
        assert len(builds_in(root)) == len(sdcore.verify(cache_dir=root, quick=True).caches)
        sdcore.purge(all=True, cache_dir=root)
        assert files_in(root) == []


class Prepare(Operation):
    def arguments(self):
        return self.material.command(self.layout)

    def rerun(self, root):
        self.material.prepare(root, self.layout)


class Force(Operation):
    before, after = 1, 2

    def set_up(self, root):
        self.material.copy(self.layout, root)

    def arguments(self):
        return [*self.material.command(self.layout, 2), "--force"]

    def rerun(self, root):
        self.material.prepare(root, self.layout, 2, force=True)


class Convert(Operation):
    def set_up(self, root):
        self.material.copy(PLAIN, root)

    def arguments(self):
        return ["convert", PLAIN.address, "--to", self.layout.value]

    def check_cut_short(self, root):
        super().check_cut_short(root)
        assert holdings(root, PLAIN) == everywhere(1)

    def rerun(self, root):
        sdcore.convert(PLAIN.address, self.layout.value, workers=1, cache_dir=root)


class Repair(Operation):
    before = "damaged"

    def set_up(self, root):
        self.material.copy(self.layout, root)
        train, test = (next(root.glob(f"processed/*/*/*/*/{split}")) for split in SPLITS)
        (test / "manifest.json").write_text("{")
        data = [path for path in files_in(train) if path.suffix in (".arrow", ".lance")]
        for path in data[:2]:
            path.unlink()

    def arguments(self):
        return ["verify", "--repair"]

    def rerun(self, root):
        assert sdcore.verify(repair=True, workers=1, cache_dir=root).ok


class Purge(Operation):
    """The root also has superseded builds, which must never come back to life."""

    before, after = 2, "absent"
    has_workers = False

    def set_up(self, root):
        self.material.copy(self.layout, root)
        self.material.prepare(root, self.layout, 2)

    def arguments(self):
        return ["purge", "--all", "--yes"]

    def rerun(self, root):
        sdcore.purge(all=True, cache_dir=root)


class Pull(Operation):
    has_workers = False

    def arguments(self):
        return ["pull", self.material.built(self.layout), self.layout.address]

    def rerun(self, root):
        sdcore.pull(self.material.built(self.layout), self.layout.address, cache_dir=root)


OPERATIONS = {each.__name__.lower(): each for each in (Prepare, Force, Convert, Repair, Purge, Pull)}
BUILDING = [name for name, operation in OPERATIONS.items() if operation.has_workers]
