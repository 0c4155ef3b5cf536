"""SPLIT/CLASS/FILE, and the other columns in SPLIT/metadata.jsonl, which no spreadsheet evaluates."""

import posixpath
import re
import shutil
import unicodedata
from pathlib import Path
from typing import Any

from sdcore.operations.export.rows import Job
from sdcore.recipes.own.exported.description import METADATA, Shard
from sdcore.recipes.own.exported.forms import File, to_json
from sdcore.recipes.own.listing import digest

_MOST_NAME_BYTES = 200


class _Names:
    """Makes a name safe as one step of a path, and unlike those before it even where case is ignored."""

    def __init__(self, *taken: str) -> None:
        self._taken = set(map(digest, taken))

    def __call__(self, wanted: str, number: int, within: str = "") -> str:
        # No name starts with a mark: it could be hidden, or be taken for a flag or a formula.
        text = re.sub(r'[/\\:*?"<>|]', "_", unicodedata.normalize("NFC", wanted))
        text = re.sub(r"^[\W_]+", "", "".join(c if c.isprintable() else "_" for c in text))
        name = text.encode()[:_MOST_NAME_BYTES].decode(errors="ignore").rstrip(". ") or f"{number:09}"
        while (key := digest(within + name.casefold())) in self._taken:
            name = f"{name}-{number}"
        self._taken.add(key)
        return name


def write(job: Job) -> list[Shard]:
    table, folder = job.table, job.folder / job.split
    folder.mkdir()
    classes = table.features[table.label].class_names if table.label else []
    class_name = _Names(METADATA, "lost+found", "system volume information")
    class_folders = [f"{class_name(name, index)}/" for index, name in enumerate(classes)]
    # A name that two classes share cannot stand for either.
    is_named = len({*classes}) == len(classes)
    stems, count = _Names("metadata"), 0
    with (folder / METADATA).open("xb") as metadata:
        for count, row in enumerate(job.rows(), 1):
            files, record = table.split(row)
            label = int(row[table.label]) if table.label else -1
            if table.label and is_named:
                record[table.keys[table.label]] = classes[label] if label >= 0 else None
            within = class_folders[label] if label >= 0 else ""
            stem = within + stems(_own_stem(row, files), count - 1, within)
            paths: dict[str, str | None] = dict.fromkeys(table.path_keys.values())
            for name, file in files.items():
                column = f"{table.words[name]}/" if len(table.words) > 1 else ""
                paths[table.path_keys[name]] = path = column + stem + file.suffix
                _write_file(folder / path, file)
            metadata.write(to_json(paths | record) + b"\n")
    return [job.shard(folder / METADATA, count)]


def _own_stem(row: dict[str, Any], files: dict[str, File]) -> str:
    given = row.get("file_name")
    name = given if isinstance(given, str) else next((file.name for file in files.values()), "")
    return posixpath.splitext(posixpath.basename(name))[0]


def _write_file(path: Path, file: File) -> None:
    if not path.parent.is_dir():
        path.parent.mkdir(parents=True)
    with path.open("xb") as written:
        if isinstance(file.content, Path):
            with file.content.open("rb") as source:
                shutil.copyfileobj(source, written)
        else:
            written.write(file.content)
