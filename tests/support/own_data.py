"""Writes a user's folder, and builds and reads its cache."""

import sdcore


def write_files(folder, files):
    """`files` maps relative paths to bytes or text."""
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def prepared(source, **options):
    sdcore.prepare(source, name="data", workers=1, **options)
    return sdcore.load("data")


def rows(dataset, *columns):
    return [tuple(row[column] for column in columns) for row in dataset]
