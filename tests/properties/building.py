"""Caches of rows that a test holds in memory."""

import sdcore


def prepare_rows(root, features, rows, **options):
    """Returns the cache's address."""

    class Rows(sdcore.BaseDatasetBuilder):
        def _info(self):
            return sdcore.DatasetInfo(features)

        def _generate_examples(self, data_path, split):
            yield from enumerate(rows)

    return sdcore.prepare(Rows, cache_dir=root, workers=1, **options).address
