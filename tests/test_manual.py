"""The examples in the README and the manual run as they stand, and the manual's links lead somewhere."""

import re
import shlex

import pytest

import sdcore
from support.environment import PROJECT

PAGES = [PROJECT / "README.md", *sorted((PROJECT / "docs").glob("*.md"))]


def run_examples(page, sd):
    names = {}
    for language, code in re.findall(r"```(sh|python)\n(.*?)```", page.read_text(), re.DOTALL):
        if language == "python":
            exec(code, names)
        for line in code.splitlines() if language == "sh" else ():
            program, *arguments = shlex.split(line)
            assert program == "sd"
            sd(*arguments)
    return names


def test_the_readme(sd, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = run_examples(PROJECT / "README.md", sd)
    assert names["ds"][0]["label"] == 0 and names["batch"]["image"].shape[1:] == (32, 32, 3)
    assert len(names["windows"][0]["video"]) == 16 and (tmp_path / "demo.png").exists()


def test_the_page_on_loading(sd):
    sdcore.prepare("demo")
    names = run_examples(PROJECT / "docs" / "loading.md", sd)
    assert names["resumed"].epoch == 2 and next(iter(names["loader"]))["image"].shape == (256, 3, 32, 32)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for file, anchor in re.findall(r"\]\((?!<?\w+:)([^)#\s]*)(?:#([^)]+))?\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]
