"""A row as folders and tars hold it: some files, and a JSON record of the rest."""

import re
from collections.abc import Collection, Mapping
from typing import Any

from sdcore.errors import BadInput
from sdcore.features.rows import followed, main_picture
from sdcore.recipes.own.exported.forms import File, form_of
from sdcore.schema import Features


class Table:
    """`main` is the column whose file is named after the row alone, and `label` that of its class."""

    def __init__(self, features: Features, label: str | None) -> None:
        self.features = features
        self.forms = forms = {name: form_of(feature) for name, feature in features.items()}
        files = [name for name, form in forms.items() if form.is_file]
        picture, self._pictures = main_picture(features), followed(features)
        self.main = min(files, key=lambda name: (not forms[name].is_media, name != picture), default=None)
        classes = [name for name, feature in features.items() if feature.class_names]
        self.label = min(classes, key=lambda name: (name != label, name != "label"), default=None)
        # For each column of files, a word that is safe in a path, and that `webdataset` leaves as it is.
        self.words: dict[str, str] = {}
        for name in files:
            word = re.sub(r"[^a-z0-9]+", "_", name.lower()).strip("_")[:40] or "file"
            self.words[name] = _free(word, self.words.values())
        self.path_keys = {
            n: "file_name" if n == self.main else f"{w}_file_name" for n, w in self.words.items()
        }
        # The record's key for each other column, and for the names of videos.
        self.keys: dict[str, str] = {}
        for name in (name for name, form in forms.items() if not form.is_file or form.keeps_name):
            key = f"{name}_name" if name in files else name
            # `datasets` takes every key of this kind for a path.
            key = re.sub(r"(^|_)file_name(s?)$", r"\1original_name\2", key)
            self.keys[name] = _free(key, {*self.keys.values(), *features} - {name})

    def split(self, row: Mapping[str, Any]) -> tuple[dict[str, File], dict[str, Any]]:
        files = {name: self.forms[name].file(row[name]) for name in self.words if row[name] is not None}
        record: dict[str, Any] = {}
        for name, key in self.keys.items():
            value = row[name]
            record[key] = (
                files[name].name if name in files else None if value is None else self.forms[name].cell(value)
            )
        for name, picture in self._pictures.items():
            if name in self.keys and row[name] is not None and row[picture] is not None:
                # The picture tells it, and other tools take every list here for one entry an object.
                del record[self.keys[name]]["size"]
        return files, record

    def join(self, files: Mapping[str, File], record: Mapping[str, Any]) -> dict[str, Any] | BadInput:
        if unknown := record.keys() - self.keys.values():
            return BadInput(
                f"the export has no column {min(unknown)!r}", "to read it, pass another --read-as"
            )
        row: dict[str, Any] = {}
        for name, form in self.forms.items():
            cell = record.get(self.keys.get(name, ""))
            try:
                if name in files:
                    row[name] = form.value_of_file(files[name]._replace(name=str(cell or "")))
                else:
                    row[name] = None if cell is None or form.is_file else form.value_of_json(cell)
            except BadInput as error:
                return BadInput(f"field {name!r}: {error.message}", error.hint)
            except OSError as error:
                return BadInput(f"field {name!r}: cannot read {error.filename}: {error.strerror}")
        return row


def _free(name: str, taken: Collection[str]) -> str:
    return _free(f"{name}_", taken) if name in taken else name
