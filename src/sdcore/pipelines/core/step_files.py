"""A pipeline as the list `steps` of a TOML or JSON file."""

import json
import os
import reprlib
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from sdcore.arguments import closest
from sdcore.errors import UsageError
from sdcore.events import Caution, silent

MAX_FILE_BYTES = 1 << 20
_SHAPE = {
    ".toml": 'give each step as a [[steps]] table with a line such as type = "Resize"',
    ".json": 'write it as {"steps": [{"type": "Resize", "size": 256}]}',
}


class StepList(list[Any]):
    """Steps, with the `draws` that their file or their `Compose` asks for."""

    def __init__(self, steps: Iterable[Any], draws: Any) -> None:
        super().__init__(steps)
        self.draws = draws


def read_steps(steps: str | os.PathLike[str] | Iterable[Any]) -> list[Any]:
    """The steps of a file. A list of steps is passed through."""
    if isinstance(steps, str | os.PathLike):
        return _read_file(Path(steps).expanduser())
    if isinstance(steps, Mapping) or not isinstance(steps, Iterable):
        raise UsageError(
            f"a pipeline cannot be {reprlib.repr(steps)}",
            'give a list such as [dict(type="Resize", size=256)], or the path of a TOML or JSON file',
        )
    return StepList(steps, getattr(steps, "draws", None))


def _read_file(path: Path) -> list[Any]:
    suffix = path.suffix.lower()
    if suffix not in _SHAPE:
        raise UsageError(f"the pipeline {path} is not a .toml or .json file", "name it by its format")
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise UsageError(f"the pipeline {path} is over {MAX_FILE_BYTES:,} bytes", "check the path")
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise UsageError(f"the pipeline {path} cannot be read: {error.strerror}", "check the path") from error
    except UnicodeError as error:
        raise UsageError(f"the pipeline {path} is not UTF-8 text", "save it as UTF-8") from error
    try:
        document = tomllib.loads(text) if suffix == ".toml" else json.loads(text)
    except (ValueError, RecursionError) as error:
        message = f"the pipeline {path} is not valid {suffix[1:].upper()}: {error}"
        raise UsageError(message, _SHAPE[suffix]) from error
    steps = document.get("steps") if isinstance(document, dict) else document
    if not steps or not isinstance(steps, list) or not all(isinstance(step, dict) for step in steps):
        raise UsageError(f"the pipeline {path} has no list `steps` of one or more steps", _SHAPE[suffix])
    settings = document if isinstance(document, dict) else {}
    # Files of the first release may hold keys of their owners'.
    if slip := closest("draws", settings.keys() - {"draws"}, cutoff=0.8):
        silent(Caution(f"the pipeline {path} has the key {slip!r}, which is ignored; did you mean draws?"))
    return StepList(steps, settings.get("draws"))
