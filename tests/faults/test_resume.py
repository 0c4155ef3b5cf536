"""Parts that a build kept are used again only where that gives the rows of a clean build."""

import pytest

import sdcore
from faults.clips import PLAIN, builds_in, everywhere, holdings
from sdcore.store.splits import BUILDING, marker

ROWS = 1000


class Streamed(sdcore.BaseDatasetBuilder):
    """Its order is not its own, as when a recipe walks a set. Parts of series have 256 rows."""

    order = range(ROWS)
    fail_after = None

    def _info(self):
        return sdcore.DatasetInfo({"series": sdcore.Series("int64")})

    def _generate_examples(self, data_path, split):
        return self.examples(self.order)

    def examples(self, numbers):
        for number in numbers:
            if number == self.fail_after:
                raise sdcore.SourceError("the source went away")
            yield number, {"series": [number]}


class InParts(Streamed):
    def _parts(self, data_path, split):
        return [self.order[start : start + 250] for start in range(0, ROWS, 250)]

    def _generate_part(self, data_path, split, part):
        return self.examples(part)


@pytest.mark.parametrize("recipe", [Streamed, InParts])
@pytest.mark.parametrize(("order", "kept"), [(range(ROWS), 2), (range(ROWS)[::-1], 0)])
def test_a_recipe_that_changes_its_order_starts_over(root, monkeypatch, recipe, order, kept):
    monkeypatch.setattr(recipe, "fail_after", 600)
    with pytest.raises(sdcore.SourceError, match="the source went away"):
        sdcore.prepare(recipe, workers=1)
    monkeypatch.setattr(recipe, "fail_after", None)
    monkeypatch.setattr(recipe, "order", order)
    result = sdcore.prepare(recipe, workers=1)
    assert [row["series"].item() for row in sdcore.load(result.address, "train")] == list(order)
    assert result.splits[0].kept_parts == kept
    assert len(builds_in(root)) == 1


def test_a_rerun_completes_a_commit_that_a_crash_cut_short(root, material):
    material.copy(PLAIN, root)
    for build in builds_in(root):
        marker(build, BUILDING).mkdir()
    material.prepare(root, PLAIN)
    for build in builds_in(root):
        (build.parents[1] / "manifest.json").unlink()
    assert sdcore.verify(repair=True, workers=1).ok
    assert holdings(root, PLAIN) == everywhere(1)
