"""Finds the code blocks of the README and the manual, and runs a page's blocks in order, as a reader would.

| Block | Is run as |
| --- | --- |
| `python` | Python; the blocks of a page share their names. Only saved, if its first line is `# NAME.py` |
| `sh`, `bash` | a script, with the real `sd` |
| `console` | its `$ ` lines; each other line must be in what they print |
| `toml` | parsed, and saved where its first line is `# NAME.toml` |
| `text`, or no language | nothing: it is data or a drawing |

A block in any other language, or one that is only indented, must be named in `NOT_RUN`.
"""

import re
import subprocess
import tomllib
from pathlib import Path
from typing import NamedTuple

from support.environment import PROJECT

PAGES = {path.name: path for path in [PROJECT / "README.md", *sorted((PROJECT / "docs").glob("*.md"))]}

# A page, and words that one of its blocks starts with: why that block cannot run.
NOT_RUN = {
    ("README.md", "pip install ."): "it installs packages and runs these tests",
    ("clusters.md", "#!/bin/bash\n#SBATCH"): "it needs Slurm",
    ("clusters.md", "srun sd pull"): "it needs Slurm",
    ("commands.md", "sd prepare RECIPE..."): "a synopsis",
    ("commands.md", "sd inspect [ROOT"): "a synopsis",
    ("commands.md", "sd verify [ROOT"): "a synopsis",
    ("commands.md", "sd convert ADDRESS"): "a synopsis",
    ("commands.md", "sd purge [ADDRESS"): "a synopsis",
}

_BLOCK = re.compile(
    r"^(?P<margin> *)```(?P<language>\w*)\n(?P<fenced>(?s:.*?))^ *```$"
    r"|(?<=\n\n)(?P<indented>(?: {4}(?! *```).*\n)+)",
    re.MULTILINE,
)
_COMMAND = re.compile(r"^(\$|sd|pip|make|python|import|from) ", re.MULTILINE)
# A URL, an IP address, a Ray cluster, or an absolute path. Buckets go to the endpoint that the test sets.
_PLACE = re.compile(r"\b(?!s3:)\w+://\S+|\b\d+(?:\.\d+){3}\S*|(?<=--ray[ =])\S+|(?<![^\s=\"'(])/\w\S*")


class Block(NamedTuple):
    page: str
    language: str
    code: str

    @property
    def excused(self):
        return any(page == self.page and self.code.startswith(start) for page, start in NOT_RUN)

    @property
    def is_code(self):
        return self.language != "text" and bool(self.language or _COMMAND.search(self.code))


def blocks(page):
    found = []
    for match in _BLOCK.finditer(PAGES[page].read_text(encoding="utf-8")):
        margin, code = (" " * 4, match["indented"]) if match["indented"] else match.group("margin", "fenced")
        found.append(Block(page, match["language"] or "", re.sub(rf"(?m)^{margin}", "", code)))
    return found


def foreign_places(code, folder):
    """What `code` names that is neither on loopback nor in `folder`."""
    ours = ("127.0.0.1:", "http://127.0.0.1:", str(folder))
    return [place for place in _PLACE.findall(code) if place != "local" and not place.startswith(ours)]


class Reader:
    """Works through one page in the current folder."""

    def __init__(self, page, folder):
        self.page, self.folder = page, folder
        self.waiting = [block for block in blocks(page) if block.is_code and not block.excused]
        self.names, self.printed, self._stand_ins = {"__name__": "manual"}, "", {}

    def __getitem__(self, name):
        return self.names[name]

    def block(self, words):
        """The code of the one block that has these words."""
        (code,) = [block.code for block in blocks(self.page) if words in block.code]
        return code

    def stand_in(self, words, replacement):
        """Commands get `replacement` for a place or a file that a test cannot have."""
        assert any(words in block.code for block in self.waiting), f"{self.page} no longer has {words!r}"
        self._stand_ins[words] = str(replacement)

    def run(self, until=None):
        """Run the blocks that are left, or those before the one that has the words `until`."""
        while self.waiting and not (until and until in self.waiting[0].code):
            _, language, code = self.waiting.pop(0)
            runners = {"python": self._python, "toml": self._toml, "console": self._console}
            runners |= {"sh": self._shell, "bash": self._shell}
            assert language in runners, (
                f"give this block a language that runs, or name it in NOT_RUN:\n{code}"
            )
            runners[language](code)
        assert self.waiting or not until, f"{self.page} no longer has {until!r}"

    def _python(self, code):
        if named := re.match(r"# (\w+\.py)\n", code):
            Path(named[1]).write_text(code)
        else:
            exec(compile(code, f"<a block of {self.page}>", "exec"), self.names)

    def _toml(self, code):
        assert tomllib.loads(code)
        if named := re.match(r"# (\w+\.toml)\n", code):
            Path(named[1]).write_text(code)

    def _console(self, code):
        lines = code.splitlines()
        printed = self._shell("\n".join(line[2:] for line in lines if line.startswith("$ ")))
        assert [line for line in lines if not line.startswith("$ ") and line not in printed] == [], printed

    def _shell(self, code):
        code = re.sub(r"(?m)(^| +)# .*", "", code)
        for words, replacement in self._stand_ins.items():
            code = code.replace(words, replacement)
        assert foreign_places(code, self.folder) == [], "give these a stand-in"
        assert not re.search(r"\b(pip|make|curl|wget|ray|aws) ", code.replace("--ray", "")), (
            "name it in NOT_RUN"
        )
        done = subprocess.run(
            ["bash", "-euxo", "pipefail", "-c", code],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=300,
        )
        assert done.returncode == 0 and "Traceback" not in done.stdout, done.stdout
        # Without bash's echo of each command, or a check could pass on the command's own words.
        printed = re.sub(r"(?m)^\+ .*\n", "", done.stdout)
        self.printed += printed
        return printed
