"""Writes a new recipe and its test, to be edited into a real one."""

import keyword
import os
import re
import sys
from importlib.util import find_spec
from pathlib import Path
from string import Template

from sdcore.errors import SdError, UsageError
from sdcore.store.address import check_name

_TEMPLATES = Path(__file__).parent


def new(name: str, folder: str | os.PathLike[str] = Path()) -> list[Path]:
    """Return the paths of the recipe and the test. If either exists, neither is written."""
    name = check_name(name, "name")
    module = _module_name(name)
    class_name = "".join(word.capitalize() for word in module.split("_"))
    if not class_name.isidentifier():
        raise UsageError(f"{name!r} cannot name a Python class", "use letters, digits, - and _")
    files = {
        Path(folder) / f"{module}.py": "recipe.py.template",
        Path(folder) / f"test_{module}.py": "test_recipe.py.template",
    }
    written: list[Path] = []
    try:
        Path(folder).mkdir(parents=True, exist_ok=True)
        for path, template in files.items():
            text = Template((_TEMPLATES / template).read_text(encoding="utf-8"))
            with path.open("x", encoding="utf-8") as file:
                written.append(path)
                file.write(text.substitute(name=name, module=module, class_name=f"{class_name}Recipe"))
    except OSError as error:
        for path in written:
            path.unlink()
        if isinstance(error, FileExistsError):
            raise SdError(f"{error.filename} already exists", "choose another name, or move it") from error
        raise SdError(f"cannot write in {folder}: {error.strerror}", "run it in another folder") from error
    return written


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
