"""What the manual names exists: the targets of its links, and the commands and flags that no test can run."""

import re
import subprocess
import tomllib

import pytest
import typer

from sdcli.main import app
from support.environment import PROJECT
from support.manual import NOT_RUN, PAGES, blocks, foreign_places

each_page = pytest.mark.parametrize("name", PAGES)


@each_page
def test_links(name):
    page = PAGES[name]
    for file, anchor in re.findall(r"\]\((?!<?\w+:)([^)#\s]*)(?:#([^)]+))?\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            prose = re.sub(r"(?s)```.*?```", "", target.read_text())
            headings = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]


def unknown_words(code):
    """The `sd` commands and flags, `make` targets and extras that `code` names and the project lacks."""
    sd = typer.main.get_command(app)
    unknown = []
    for name, rest in re.findall(r"(?<![\w/-])sd(?: ([a-z]+))?((?: [^#\n]*)?)", code):
        if command := sd.commands.get(name) if name else sd:
            flags = {flag for parameter in command.params for flag in parameter.opts} | {"--help"}
            unknown += [flag for flag in re.findall(r"--[a-z-]+", rest) if flag not in flags]
        else:
            unknown.append(name)
    targets = re.findall(r"^(\w+):", (PROJECT / "Makefile").read_text(), re.MULTILINE)
    extras = tomllib.loads((PROJECT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    unknown += [target for target in re.findall(r"^make (\w+)", code, re.MULTILINE) if target not in targets]
    return unknown + [extra for extra in re.findall(r"\.\[(\w+)\]", code) if extra not in extras]


def test_unknown_words_are_noticed():
    code = 'srun sd pull a --quick --quik\nsd fetch a\nsd --version\nmake tset\npip install ".[hiec]" .[ray]'
    assert unknown_words(code) == ["--quik", "fetch", "tset", "hiec"]


@each_page
def test_commands_in_blocks_and_in_sentences(name):
    prose = re.sub(r"(?s)```.*?```", "", PAGES[name].read_text())
    commands = [block.code for block in blocks(name) if block.is_code and block.language != "python"]
    assert unknown_words("\n".join(commands + re.findall(r"`([^`]+)`", prose))) == []


@pytest.mark.parametrize(("name", "start"), NOT_RUN)
def test_a_block_that_cannot_run_is_well_formed(name, start):
    (block,) = [block for block in blocks(name) if block.code.startswith(start)]
    subprocess.run(["bash", "-n"], input=block.code, text=True, check=True)


def test_a_command_that_would_leave_the_test_is_noticed(tmp_path):
    ours = (
        f"SD_MIRROR=http://127.0.0.1:80 sd push ./a ~/b {tmp_path}/c s3://d/e --ray 127.0.0.1:1 --ray local"
    )
    assert foreign_places(ours, tmp_path) == []
    others = "SD_MIRROR=https://a.example sd pull /data --ray auto --ray=head:1"
    assert foreign_places(others, tmp_path) == ["https://a.example", "/data", "auto", "head:1"]
