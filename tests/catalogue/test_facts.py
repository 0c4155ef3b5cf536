"""Each recipe's names, URLs, sizes, checksums, row counts and classes are the published ones.

A module of cases may have `DERIVED_ROWS = {"recipe": {count, ...}}` for row counts that follow from
published figures without being one of them.
"""

import csv
import re
import tomllib
from functools import cache
from urllib.parse import quote

import pytest

from sdcore.features import ClassLabel
from sdcore.recipes.finding import catalogue
from sdcore.store.address import name_key
from support.catalogue import case_modules
from support.environment import shared

# The demos are generated, so nothing is published about them.
RECIPES = [r for r in catalogue() if r.__module__.startswith("sdrecipes.") and not r.NAME.startswith("demo")]
each_recipe = pytest.mark.parametrize("recipe", RECIPES, ids=lambda recipe: recipe.NAME)


class Published:
    """What is known of one dataset."""

    def __init__(self, path):
        self.folder = path.parent
        self.text = path.read_text(encoding="utf-8")
        self.facts = tomllib.loads(self.text)
        self.problems = self.facts.get("problems", {})
        if "problems_file" in self.facts:
            table = (self.folder / self.facts["problems_file"]).read_text(encoding="utf-8")
            self.text += table
            self.problems = {row["name"]: row for row in csv.DictReader(table.splitlines())}

    def of_config(self, config):
        """The dataset's facts, overlaid with those of a config or of the one it extends (`pathmnist-64`)."""
        configs = self.facts.get("configs", {})
        for key in (config or "", re.sub(r"[-_]\d+$", "", config or "")):
            for name, facts in configs.items():
                if isinstance(facts, dict) and name_key(name) == name_key(key):
                    return self.facts | facts
        return self.facts

    def classes(self, config):
        facts = self.of_config(config)
        if name := facts.get("class_names_file") or facts.get("classes_file"):
            return (self.folder / name).read_text(encoding="utf-8").splitlines()
        return facts.get("class_names") or facts.get("classes")

    def asset(self, asset):
        for entry in self.facts["assets"]:
            urls = [entry.get("url"), *entry.get("mirrors", [])]
            if (asset.url in urls) if asset.url else (asset.name == entry["filename"]):
                return entry
        return None

    def mentions(self, url):
        template = self.facts.get("per_problem_url", "")
        return url in self.text or any(url == template.format(name=quote(name)) for name in self.problems)


@cache
def published(name):
    paths = list(shared("catalog").glob(f"*/{name}.toml"))
    assert len(paths) == 1, f"{name} is not a known dataset"
    return Published(paths[0])


def instances(recipe):
    return [recipe(config) for config in recipe.CONFIGS or [None]]


def check_asset(asset, known):
    assert [url for url in asset.urls if not known.mentions(url)] == [], asset.name
    checksums = {asset.checksum} if isinstance(asset.checksum, str) else set(asset.checksum or ())
    entry = known.asset(asset)
    if entry is None:
        assert all(checksum.partition(":")[2] in known.text for checksum in checksums), asset.name
        assert asset.size is None or str(asset.size) in known.text, asset.name
        return
    pinned = {f"{kind}:{entry[kind]}" for kind in ("sha256", "md5") if kind in entry}
    assert checksums == (pinned if entry.get("checksum_stable", True) else set()), asset.name
    assert asset.size == entry.get("size_bytes"), asset.name
    assert asset.name == entry["filename"]


@each_recipe
def test_sources(recipe):
    known = published(recipe.NAME)
    for instance in instances(recipe):
        source = instance._source()
        assert source.title
        assert source.homepage == known.facts["homepage"]
        assert bool(source.license) == ("license" in known.facts)
        assert known.facts.get("citation", {}).get("title", "") in source.citation
        assert source.access == "open" or source.access_note
        assert source.assets
        for asset in source.assets.values():
            for packaging in (asset, *asset.alternatives):
                check_asset(packaging, known)


@each_recipe
def test_row_counts(recipe):
    known = published(recipe.NAME)
    allowed = {int(number) for number in re.findall(r"\d+", re.sub(r"(?<=\d),(?=\d{3}\b)", "", known.text))}
    allowed |= {int(number) for number in re.findall(r"\d+", known.text)}
    derived = set().union(*(getattr(m, "DERIVED_ROWS", {}).get(recipe.NAME, ()) for m in case_modules()))
    for instance in instances(recipe):
        facts = known.of_config(instance.config)
        # The dataset's own counts are those of its default config; other configs may hold other rows.
        exact = instance.config == recipe.DEFAULT_CONFIG or facts.get("splits") != known.facts.get("splits")
        counts = known.problems.get(instance.config) or (facts.get("splits", {}) if exact else {})
        for name, split in instance._splits().items():
            where = f"{instance.config} {name}"
            if split.rows in derived:
                continue
            if isinstance(counts, dict) and name in counts:
                assert split.rows == int(counts[name]), where
            else:
                assert split.rows is None or split.rows in allowed, where


@each_recipe
def test_class_names(recipe):
    known = published(recipe.NAME)
    for instance in instances(recipe):
        try:
            label = instance._info().features.get("label")
        except KeyError:
            # The names come from the raw files, so the contract test checks them.
            continue
        names = known.classes(instance.config)
        if instance.config == "v0.01":
            names = [name for name in names if name not in known.facts["words_added_in_v2"]]
        if isinstance(label, ClassLabel) and names:
            assert list(label.names) == names, instance.config
