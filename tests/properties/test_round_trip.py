"""Any schema and rows survive writing, converting and reading."""

import pickle
import tempfile

from hypothesis import assume, given, strategies as st

import sdcore
from properties.building import prepare_rows
from properties.columns import comparable, tables
from properties.effort import examples


@examples(40)
@given(tables(), st.permutations(["arrow", "lance"]), st.sampled_from([1, 64, 1 << 20]), st.data())
def test_rows_survive_both_formats(table, formats, shard_size, data):
    schema, rows = table
    features = sdcore.Features({name: column.feature for name, column in schema.items()})
    try:
        features.validate()
    except sdcore.RecipeError:
        assume(False)
    expected = [{name: comparable(schema[name].reads_as(row[name])) for name in schema} for row in rows]
    picks = data.draw(st.lists(st.integers(0, len(rows) - 1), min_size=1, max_size=6))

    def seen(row):
        return {name: comparable(row[name]) for name in schema}

    with tempfile.TemporaryDirectory() as root:
        first = prepare_rows(root, features, rows, format=formats[0], shard_size=shard_size)
        second = sdcore.convert(first, formats[1], workers=1, cache_dir=root).address
        back = sdcore.convert(second, formats[0], variant="back", shard_size=256, workers=1, cache_dir=root)
        for address in (first, second, back.address):
            dataset = sdcore.load(address, "train", cache_dir=root).with_format("numpy")
            assert dataset.features == features
            assert list(map(seen, dataset)) == expected
            assert [seen(dataset[at]) for at in picks] == [expected[at] for at in picks]
            view = pickle.loads(pickle.dumps(dataset.select(picks)))
            assert list(map(seen, view)) == [expected[at] for at in picks]
            assert sum(len(batch[next(iter(schema))]) for batch in dataset.batches(3)) == len(rows)
        assert sdcore.verify(cache_dir=root, deep=True).ok
