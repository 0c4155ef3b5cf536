"""Writes a new recipe, its test and a tiny sample, to be edited into a real one."""

import io
import keyword
import os
import re
import sys
import zipfile
from importlib.util import find_spec
from pathlib import Path
from string import Template

import numpy as np

from sdcore.errors import SdError, UsageError
from sdcore.features.image.encoding import png
from sdcore.store.address import check_name

_TEMPLATES = Path(__file__).parent


def new(name: str, folder: str | os.PathLike[str] = Path()) -> list[Path]:
    """Return the paths of the recipe, the test and the sample. If any exists, none is written."""
    name = check_name(name, "name")
    module = _module_name(name)
    class_name = "".join(word.capitalize() for word in module.split("_"))
    if not class_name.isidentifier():
        raise UsageError(f"{name!r} cannot name a Python class", "use letters, digits, - and _")
    names = {"name": name, "module": module, "class_name": f"{class_name}Recipe"}
    files = {
        Path(folder) / f"{module}.py": _filled("recipe.py.template", names),
        Path(folder) / f"test_{module}.py": _filled("test_recipe.py.template", names),
        Path(folder) / f"{module}_sample.zip": _sample_archive(),
    }
    written: list[Path] = []
    try:
        Path(folder).mkdir(parents=True, exist_ok=True)
        for path, content in files.items():
            with path.open("xb") as file:
                written.append(path)
                file.write(content)
    except OSError as error:
        for path in written:
            path.unlink()
        if isinstance(error, FileExistsError):
            raise SdError(f"{error.filename} already exists", "choose another name, or move it") from error
        raise SdError(f"cannot write in {folder}: {error.strerror}", "run it in another folder") from error
    return written


def _filled(template: str, names: dict[str, str]) -> bytes:
    return Template((_TEMPLATES / template).read_text(encoding="utf-8")).substitute(names).encode()


def _sample_archive() -> bytes:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for number, folder in enumerate(["train/cat", "train/dog", "test/cat", "test/dog"]):
            archive.writestr(f"{folder}/{number}.png", png(np.full((32, 32, 3), 60 * number, np.uint8)))
    return content.getvalue()


def _module_name(name: str) -> str:
    """A file called `random.py` or `torch.py` would hide that module from any program run beside it."""
    module = re.sub(r"[-_]+", "_", name.lower()).strip("_")
    if module[0].isdigit() or module.startswith("test_") or module in ("conftest", "setup"):
        return f"recipe_{module}"
    if keyword.iskeyword(module) or module in sys.stdlib_module_names or _is_installed(module):
        return f"{module}_recipe"
    return module


def _is_installed(module: str) -> bool:
    """Not counting the recipe of an earlier run, which may be importable from the current folder."""
    spec = find_spec(module)
    return bool(spec and spec.origin and Path(spec.origin).parent != Path.cwd())
