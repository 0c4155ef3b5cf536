"""What the YAML header of a dataset's README says: its configs, their files and their features."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
import yaml

from sdcore.errors import SourceError
from sdcore.sources.archives.member import LooseFile

DEFAULT = "default"
_HEADER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)
_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
_MEDIA = ("image", "audio", "video")


@dataclass
class SplitFiles:
    split: str
    path: str | list[str]


@dataclass
class Config:
    config_name: str = DEFAULT
    data_dir: str = ""
    data_files: str | list[str | SplitFiles] | dict[str, str | list[str]] | None = None
    default: str = ""

    @property
    def is_default(self) -> bool:
        return self.default.lower() in ("true", "yes")

    def patterns(self) -> dict[str, list[str]]:
        """By split. Empty where the files' names are to tell."""
        given = self.data_files or {}
        if isinstance(given, dict):
            return {split: _listed(paths) for split, paths in given.items()}
        found: dict[str, list[str]] = {}
        for entry in _listed(given):
            files = SplitFiles("train", entry) if isinstance(entry, str) else entry
            found.setdefault(files.split, []).extend(_listed(files.path))
        return found


@dataclass
class Info:
    config_name: str = DEFAULT
    features: list[dict[str, Any]] = field(default_factory=list)
    splits: Any = None


@dataclass
class Card:
    configs: list[Config | str] = field(default_factory=list)
    dataset_info: Info | list[Info] = field(default_factory=list)
    license: str | list[str] = ""
    pretty_name: str = ""

    @property
    def listed_configs(self) -> list[Config]:
        # Cards from before data files could be listed have bare names here.
        return [config for config in self.configs if isinstance(config, Config)]

    def features(self, config: str) -> dict[str, Any]:
        """In the JSON form that the data files have."""
        infos = [info for info in _listed(self.dataset_info) if info.config_name == config]
        return _described(infos[0].features) if infos else {}

    def row_counts(self, config: str) -> dict[str, int]:
        """By split. They only serve as a check, so one that is not a number is passed over."""
        infos = [info for info in _listed(self.dataset_info) if info.config_name == config]
        return {
            str(split.get("name")): int(split["num_examples"])
            for info in infos
            for split in _listed(info.splits)
            if isinstance(split, dict) and str(split.get("num_examples")).isdecimal()
        }


def read_card(folder: Path) -> Card:
    path = folder / "README.md"
    header = path.is_file() and _HEADER.match(LooseFile(path.name, str(folder), str(path)).text())
    if not header:
        return Card()
    try:
        # Every scalar stays text, so that the class `no` is not False, nor `007` the number 7.
        fields = yaml.load("\n" * header.string.count("\n", 0, header.start(1)) + header[1], yaml.BaseLoader)
        card = msgspec.convert({k: v for k, v in msgspec.convert(fields or {}, dict).items() if v}, Card)
        for info in _listed(card.dataset_info):
            card.features(info.config_name)
    except (yaml.YAMLError, ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else " ".join(str(error).split())
        raise SourceError(f"the header of {path} is not usable: {cause}", "mend it, or remove it") from error
    return card


def matching(pattern: str, names: list[str]) -> list[str]:
    pieces = re.findall(r"\*\*/|\*\*|\[[^]]+\]|.", pattern.removeprefix("./"))
    regex = "".join(
        _WILDCARDS.get(p) or (p.replace("[!", "[^") if len(p) > 1 else re.escape(p)) for p in pieces
    )
    return list(filter(re.compile(regex).fullmatch, names))


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _described(entry: Any) -> Any:
    if isinstance(entry, list):
        return {each["name"]: _described(each) for each in entry}
    if isinstance(entry, str):
        return {"_type": entry.title()} if entry in _MEDIA else {}
    for key, inner in entry.items():
        if key in ("dtype", "struct"):
            return _described(inner)
        if key in ("sequence", "list", "large_list"):
            return {"_type": "Sequence", "feature": _described(inner)}
        if key == "class_label":
            names = inner["names"]
            if isinstance(names, dict):
                names = [names[str(index)] for index in range(len(names))]
            return {"_type": "ClassLabel", "names": msgspec.convert(names, list[str])}
        if key in _MEDIA:
            return {"_type": key.title(), **(inner or {})}
        if re.fullmatch(r"array[2-5]_?d", key):
            return {"_type": "Array", "shape": [int(s) if s.isdecimal() else None for s in inner["shape"]]}
    return {}
