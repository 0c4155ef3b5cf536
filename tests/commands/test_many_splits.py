"""The work of a command grows in step with the number of splits."""

import cProfile
import pstats

import pytest

import sdcore
from sdcore import DatasetInfo, Features, Split, Value

USES = {
    "inspect": lambda root: sdcore.inspect("many", cache_dir=root),
    "inspect the root": lambda root: sdcore.inspect(root),
    "verify": lambda root: sdcore.verify("many", deep=True, cache_dir=root),
    "load": lambda root: sdcore.load("many", cache_dir=root),
    "plan a purge": lambda root: sdcore.purge(max_size=0, dry_run=True, cache_dir=root),
}


@pytest.fixture(scope="module")
def roots(tmp_path_factory):
    roots = []
    for count in (5, 50):

        class Many(sdcore.BaseDatasetBuilder):
            SPLITS = {f"s{number}": Split() for number in range(count)}

            def _info(self):
                return DatasetInfo(Features(n=Value("int64")))

            def _generate_examples(self, data_path, split):
                yield 0, {"n": 1}

        roots.append(tmp_path_factory.mktemp("splits"))
        sdcore.prepare(Many, workers=1, cache_dir=roots[-1])
    return roots


def calls(use, root):
    with cProfile.Profile() as profile:
        use(root)
    # The methods of a dataclass are compiled from a string.
    counts = pstats.Stats(profile).stats.items()
    return sum(count[1] for (file, *_), count in counts if "sdcore" in file or file == "<string>")


@pytest.mark.parametrize("use", USES)
def test_ten_times_the_splits_take_ten_times_the_calls(roots, use):
    USES[use](roots[0])
    few, many = (calls(USES[use], root) for root in roots)
    assert many < 12 * few


def test_each_split_has_its_own_line_of_python(roots):
    for cache in sdcore.inspect("many", cache_dir=roots[0]).caches:
        assert (
            cache.details.python == f'sdcore.load("many", split="{cache.split}", cache_dir={str(roots[0])!r})'
        )
