"""Which data files make up which split of which config."""

import json
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sdcore.errors import SourceError, UsageError
from sdcore.events import Caution, first_few
from sdcore.recipes.own.hf.card import DEFAULT, Card, Config, matching, read_card
from sdcore.recipes.own.hf.files import DataFile
from sdcore.recipes.own.hf.hub_cache import linked_name, snapshot_folder
from sdcore.recipes.own.names import is_just_split, split_named
from sdcore.recipes.own.scan import Scan
from sdcore.store.address import name_key

_SHARD = re.compile(r"(?P<start>(?:.*/)?(?P<stem>[^/]*))-(?P<number>\d{5})-of-(?P<count>\d{5})[^/]*")
_SPLIT = re.compile(r"\w+(\.\w+)*")
# The hub's own conversion to Parquet: SPLIT/0000.parquet, or partial-SPLIT where it stopped early.
_CONVERTED = re.compile(r"(.*/)(0\d{3})\.parquet")
_PARTIAL = re.compile(r"(?:^|(?<=/))partial-(?=[^/]*/)")
_SERIAL = re.compile(r"(?<![a-z])[0-9a-f-]{8,}(?![a-z])|[\W\d_]")
_DESCRIPTIONS = ("README.md", "state.json", "dataset_dict.json", "dataset_info.json", "dataset_infos.json")

Splits = dict[str, list[str]]


@dataclass
class Layout:
    """`config` is None where there is nothing to choose. `described` overrides what the files record."""

    top: Path
    splits: Splits
    card: Card = field(default_factory=Card)
    config: str | None = None
    default_config: str | None = None
    described: dict[str, Any] = field(default_factory=dict)
    notes: list[str | Caution] = field(default_factory=list)
    stated_rows: dict[str, int] = field(default_factory=dict)

    def files(self, split: str) -> list[DataFile]:
        return [DataFile(self.top, name) for name in self.splits[split]]


def is_description(name: str) -> bool:
    return posixpath.basename(name) in _DESCRIPTIONS


def is_data(name: str) -> bool:
    return name.lower().endswith((".parquet", ".arrow"))


def data_files(scan: Scan) -> list[DataFile]:
    """Those on the disk. Beside its own, `datasets` keeps the results of `map` as cache-*.arrow."""
    if scan.source.is_file():
        file = DataFile(*linked_name(scan.source))
        return [file] if is_data(file.name) else []
    paths = (scan.source / name for name in scan.others.names if is_data(name))
    return [
        DataFile(scan.source, path.relative_to(scan.source).as_posix())
        for path in paths
        if path.is_file() and not path.match("cache-*.arrow")
    ]


def find_layout(scan: Scan, wanted: str | None) -> Layout:
    top, files = snapshot_folder(scan.source), data_files(scan)
    if scan.source.is_file() and files:
        top = files[0].top
    names = sorted(file.path.relative_to(top).as_posix() for file in files if file.path.is_relative_to(top))
    if not names:
        packed = any(map(is_data, scan.others.names))
        raise SourceError(
            f"{scan.source} holds no Parquet or Arrow file{' outside an archive' * packed}",
            "unpack it, and prepare the folder" if packed else "leave out --read-as",
        )
    card = read_card(top) if scan.source.is_dir() else Card()
    notes: list[str | Caution] = []
    configs = {config.config_name: _listed_splits(config, names) for config in card.listed_configs}
    if not any(found for splits in configs.values() for found in splits.values()):
        if configs:
            notes.append(Caution("README.md lists none of the data files, so their names give the splits"))
        saved = _saved_splits(top) if scan.source.is_dir() else {}
        configs = {DEFAULT: saved} if saved else _configs_by_folder(top, names)
    used = {name for splits in configs.values() for found in splits.values() for name in found}
    if unused := [name for name in names if name not in used]:
        notes.append(Caution(f"these data files belong to no split, and are left out: {first_few(unused)}"))
    marked = (config.config_name for config in card.listed_configs if config.is_default)
    default = next(marked, DEFAULT if DEFAULT in configs else None)
    chosen = _choose(scan.source, configs, wanted, default)
    if absent := [split for split, found in configs[chosen].items() if not found]:
        notes.append(Caution(f"README.md lists splits that have no file here: {first_few(absent)}"))
    splits = {split: found for split, found in configs[chosen].items() if found}
    if len({*map(name_key, splits)}) < len(splits):
        raise SourceError(
            f"two of these splits differ only in case, - or _: {', '.join(splits)}", "rename one"
        )
    is_listed = any(config.config_name == chosen and config.data_files for config in card.listed_configs)
    for split, found in splits.items():
        notes += _doubts(split, found, is_listed)
    if len(configs) > 1:
        notes.append(f"config {chosen}; --config chooses among {first_few(list(configs))}")
    described = card.features(chosen) or _features_in_json(top, chosen if scan.source.is_dir() else None)
    config = chosen if len(configs) > 1 else None
    return Layout(top, splits, card, config, default, described, notes, card.row_counts(chosen))


def missing_shards(names: list[str]) -> list[str]:
    """What names such as train-00001-of-00003 show to be absent, as after a download that broke off."""
    present: dict[tuple[str, int], set[int]] = defaultdict(set)
    for shard in filter(None, map(_SHARD.fullmatch, names)):
        present[shard["start"], int(shard["count"])].add(int(shard["number"]))
    return [
        f"{start}-{number:05}-of-{count:05}"
        for (start, count), numbers in present.items()
        # Some count from 1.
        for number in (range(1, count + 1) if count in numbers else range(count))
        if number not in numbers
    ]


def rival_shards(names: list[str]) -> tuple[str, str] | None:
    """Two files that cannot be of one upload, as when a new one was downloaded over the old."""
    of_series: dict[str, re.Match[str]] = {}
    of_place: dict[tuple[str, str], str] = {}
    for shard in filter(None, map(_SHARD.fullmatch, names)):
        first = of_series.setdefault(shard["start"], shard)
        twin = of_place.setdefault((shard["start"], shard["number"]), shard.string)
        if twin != shard.string or first["count"] != shard["count"]:
            return twin if twin != shard.string else first.string, shard.string
    return None


def _doubts(split: str, names: list[str], is_listed: bool) -> Iterator[Caution]:
    """What the names of a split's files show beyond the split."""
    if any(map(_PARTIAL.search, names)):
        yield Caution(f"{split} is only the start of that split: the hub converted it in part")
    numbered = {(found[1], int(found[2])) for found in map(_CONVERTED.fullmatch, names) if found}
    # Some count from 1.
    if gaps := sorted({(folder, n - 1) for folder, n in numbered if n > 1} - numbered):
        yield Caution(f"{split} has a gap among its numbered files, at {gaps[0][0]}{gaps[0][1]:04}.parquet")
    kinds = {_SERIAL.sub("", name.lower()): name for name in reversed(names)}
    if len(kinds) > 1 and not is_listed:
        yield Caution(
            f"{split} joins files of unlike names, and no column tells them apart: "
            f"{first_few(sorted(kinds.values()))}"
        )


def _choose(source: Path, configs: dict[str, Splits], wanted: str | None, default: str | None) -> str:
    here = [name for name, splits in configs.items() if any(splits.values())]
    hint = f"pass --config with one of {first_few(here, 40)}"
    if wanted is not None:
        for name in sorted(here, key=lambda name: name != wanted):
            if name_key(name) == name_key(wanted):
                return name
        raise UsageError(f"{source} has no files of a config {wanted!r}", hint)
    if default in here or len(here) == 1:
        return str(default) if default in here else here[0]
    raise UsageError(f"{source} has {len(here)} configs", hint)


def _listed_splits(config: Config, names: list[str]) -> Splits:
    folder = posixpath.normpath(config.data_dir or ".")
    prefix = "" if folder == "." else f"{folder}/"
    inside = [name.removeprefix(prefix) for name in names if name.startswith(prefix)]
    splits = {
        split: list(dict.fromkeys(name for pattern in patterns for name in matching(pattern, inside)))
        for split, patterns in config.patterns().items()
    }
    return {split: [prefix + name for name in found] for split, found in (splits or _by_name(inside)).items()}


def _saved_splits(top: Path) -> Splits:
    """Of `save_to_disk`, which lists its files: saving over an earlier copy can leave others behind."""

    def files(folder: str) -> list[str]:
        return [folder + file["filename"] for file in _json(top / folder / "state.json")["_data_files"]]

    if (top / "dataset_dict.json").is_file():
        return {split: files(f"{split}/") for split in _json(top / "dataset_dict.json")["splits"]}
    if not (top / "state.json").is_file() or "_data_files" not in (state := _json(top / "state.json")):
        return {}
    if (top.parent / "dataset_dict.json").is_file():
        return {top.name: files("")}
    # Both halves of `train_test_split` record the split that they came from.
    return {split_named(top.name) or split_named(state.get("_split") or "") or "train": files("")}


def _configs_by_folder(top: Path, names: list[str]) -> dict[str, Splits]:
    """Folders that each hold splits are configs, as in `en/train-0` beside `fr/train-0`."""
    folders: dict[str, list[str]] = defaultdict(list)
    for name in names:
        folders[name.partition("/")[0] if "/" in name else ""].append(name)
    are_no_splits = all(folder and not split_named(folder) for folder in folders)
    if len(folders) > 1 and are_no_splits and all(map(_splits_named, folders.values())):
        return {folder: _by_name(inside, f"{folder}/") for folder, inside in folders.items()}
    if not _splits_named(names) and is_just_split(top.name):
        return {DEFAULT: {str(split_named(top.name)): names}}
    return {DEFAULT: _by_name(names)}


def _by_name(names: list[str], prefix: str = "") -> Splits:
    """As in `datasets`: where any file names a split, those that name none are left out."""
    named = _splits_named([name.removeprefix(prefix) for name in names])
    splits: Splits = defaultdict(list)
    for name in names:
        if split := named.get(name.removeprefix(prefix)) if named else "train":
            splits[split].append(name)
    return dict(splits)


def _splits_named(names: list[str]) -> dict[str, str]:
    shards = {name: shard["stem"] for name in names if (shard := _SHARD.fullmatch(name))}
    found = {name: next(filter(None, map(split_named, name.split("/"))), None) for name in names}
    # Beside `train` and `test`, a folder `unsupervised` is a split too.
    known = {posixpath.dirname(posixpath.dirname(n)) for n in names if split_named(_folder(n))}
    for name in names:
        if "/" in name and posixpath.dirname(posixpath.dirname(name)) in known:
            found[name] = _folder(name) if _SPLIT.fullmatch(_folder(name)) else found[name]
    meanings = Counter(map(split_named, {*shards.values()}))
    for name, stem in shards.items():
        meant = split_named(stem)
        # `beans-train` is train, but `test-clean` and `test-other` stay apart.
        is_own = is_just_split(stem) or meanings[meant] > 1 if meant else not found[name] and any(meanings)
        if is_own or (posixpath.dirname(name) == "data" and _SPLIT.fullmatch(stem)):
            found[name] = stem
    return {name: split for name, split in found.items() if split}


def _folder(name: str) -> str:
    return posixpath.basename(posixpath.dirname(_PARTIAL.sub("", name)))


def _features_in_json(top: Path, config: str | None) -> dict[str, Any]:
    """Early releases of `datasets` kept them beside the README."""
    if config is None or not (top / "dataset_infos.json").is_file():
        return {}
    infos = _json(top / "dataset_infos.json")
    return (next(iter(infos.values())) if len(infos) == 1 else infos.get(config, {})).get("features") or {}


def _json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise SourceError(f"cannot read {path}: {error}", "save or download the dataset again") from error
