"""The README of an export: a header from which `datasets` takes the splits, and a page for people."""

import re

import yaml

from sdcore.events import first_few
from sdcore.operations.export.rows import split_word
from sdcore.recipes.own.exported.description import Description

_PATTERNS = {"parquet": "data/{}-*.parquet", "webdataset": "{}-*.tar", "folder": "{}/**"}


def card(description: Description) -> str:
    about, pattern = description.about, _PATTERNS[description.to]
    files = [{"split": word, "path": pattern.format(word)} for word in map(split_word, description.splits)]
    header = {"pretty_name": description.name, "configs": [{"config_name": "default", "data_files": files}]}
    lines = ["---", yaml.safe_dump(header, sort_keys=False, allow_unicode=True) + "---", ""]
    lines += [f"# {_text(description.name)}", ""]
    for title, text in {
        "": about.description,
        "Homepage: ": about.homepage,
        "License: ": about.license,
    }.items():
        lines += [title + _text(text), ""] if text else []
    lines += ["| Split | Rows |", "| --- | --- |"]
    lines += [
        f"| {_text(split)} | {sum(s.rows for s in shards):,} |"
        for split, shards in description.splits.items()
    ]
    lines += ["", "| Column | Type | Classes |", "| --- | --- | --- |"]
    for name, form in description.table.forms.items():
        classes = first_few(getattr(form.feature, "names", None) or (), 20)
        lines.append(
            f"| {_text(name)} | {getattr(form.feature, 'dtype', form.feature.kind)} | {_text(classes)} |"
        )
    if any(form.feature.kind == "Objects" for form in description.table.forms.values()):
        lines += ["", "Each `bbox` is x, y, width and height in pixels, on the picture turned upright."]
    if about.citation:
        lines += ["", "## Citation", "", *(f"    {line}" for line in about.citation.splitlines())]
    lines += ["", "`sd export` wrote this copy. `sd-export.json` has every class name and exact type."]
    return "\n".join(lines) + "\n"


def _text(text: str) -> str:
    """On one line, and with no markup."""
    return re.sub(r"[\\`*_\[\]<>|&#]", r"\\\g<0>", "".join(c if c.isprintable() else " " for c in text))
