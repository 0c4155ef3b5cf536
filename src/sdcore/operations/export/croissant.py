"""The Croissant 1.0 description of a Parquet export."""

import json
import re
from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from sdcore.operations.export.rows import split_word
from sdcore.recipes.own.exported.description import Description
from sdcore.recipes.own.exported.forms import Type

_PARQUET = "application/x-parquet"
_TERMS = (
    "citeAs column equivalentProperty extract field fileProperty fileObject fileSet format includes "
    "isLiveDataset jsonPath key md5 parentField path recordSet references regex repeated replace "
    "samplingRate separator source subField transform"
)
_CONTEXT = {
    "@language": "en",
    "@vocab": "https://schema.org/",
    "sc": "https://schema.org/",
    "cr": "http://mlcommons.org/croissant/",
    "rai": "http://mlcommons.org/croissant/RAI/",
    "dct": "http://purl.org/dc/terms/",
    "conformsTo": "dct:conformsTo",
    "data": {"@id": "cr:data", "@type": "@json"},
    "dataType": {"@id": "cr:dataType", "@type": "@vocab"},
    "examples": {"@id": "cr:examples", "@type": "@json"},
    **{term: f"cr:{term}" for term in _TERMS.split()},
}
_MEDIA = {"Image": "sc:ImageObject", "Audio": "sc:AudioObject", "Video": "sc:VideoObject"}


def croissant(description: Description, types: Mapping[str, Type], version: str) -> str:
    about = description.about
    files: list[dict[str, Any]] = []
    record_sets = []
    for split, shards in description.splits.items():
        word = split_word(split)
        files += [
            {
                "@type": "cr:FileObject",
                "@id": shard.path,
                "contentUrl": shard.path,
                "contentSize": f"{shard.size} B",
                "encodingFormat": _PARQUET,
                "sha256": shard.sha256,
            }
            for shard in shards
        ]
        file_set = {"@id": f"{word}-files"}
        files.append(
            {
                "@type": "cr:FileSet",
                **file_set,
                "encodingFormat": _PARQUET,
                "includes": f"data/{word}-*.parquet",
            }
        )
        fields = [
            _field(
                f"{word}/{key}",
                kind.arrow,
                kind.described,
                {"fileSet": file_set, "extract": {"column": name}},
            )
            for (name, kind), key in zip(types.items(), _keys(list(types)), strict=True)
        ]
        record_sets.append({"@type": "cr:RecordSet", "@id": word, "name": word, "field": fields})
    optional = {"url": about.homepage, "license": about.license, "citeAs": about.citation}
    document = {
        "@context": _CONTEXT,
        "@type": "sc:Dataset",
        "conformsTo": "http://mlcommons.org/croissant/1.0",
        "name": description.name,
        "description": about.description or description.name,
        "version": version,
        **{key: value for key, value in optional.items() if value},
        "distribution": files,
        "recordSet": record_sets,
    }
    return json.dumps(document, indent=1, ensure_ascii=False) + "\n"


def _keys(names: list[str]) -> list[str]:
    """An id has no spaces. The place sets apart names that would otherwise be alike."""
    return [n if re.fullmatch(r"\w+", n, re.ASCII) else f"column-{at}" for at, n in enumerate(names)]


def _field(
    key: str, kind: pa.DataType, described: Any, source: dict[str, Any], path: str = ""
) -> dict[str, Any]:
    field: dict[str, Any] = {"@type": "cr:Field", "@id": key}
    while pa.types.is_list(kind) or pa.types.is_fixed_size_list(kind):
        field["repeated"], kind = True, kind.value_type
        described = described[0] if isinstance(described, list) else described.get("feature", {})
    said = described.get("_type") if isinstance(described.get("_type"), str) else None
    if pa.types.is_struct(kind) and said not in _MEDIA:
        # mlcroissant fails on a record that has fields at a third level, such as an object's mask.
        flat = [child for child in kind if "struct<" not in str(child.type)] or list(kind)
        if deeper := [child.name for child in kind if child not in flat]:
            field["description"] = f"The files also hold {', '.join(deeper)}."
        children = zip(flat, _keys([child.name for child in flat]), strict=True)
        return field | {
            "subField": [
                _field(f"{key}/{own}", child.type, described[child.name], source, path + _step(child.name))
                for child, own in children
            ]
        }
    if said == "ClassLabel":
        field["description"] = ", ".join(f"{index}: {name}" for index, name in enumerate(described["names"]))
    path += ".bytes" * (said in _MEDIA)
    transform = {"transform": {"jsonPath": path[1:]}} if path else {}
    return field | {"dataType": _MEDIA.get(str(said)) or _data_type(kind), "source": source | transform}


def _step(name: str) -> str:
    """Of a JSONPath."""
    return f".{name if name.isascii() and name.isidentifier() else json.dumps(name, ensure_ascii=False)}"


def _data_type(kind: pa.DataType) -> str:
    if pa.types.is_boolean(kind):
        return "sc:Boolean"
    return (
        "sc:Integer" if pa.types.is_integer(kind) else "sc:Float" if pa.types.is_floating(kind) else "sc:Text"
    )
