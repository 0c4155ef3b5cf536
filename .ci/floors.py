"""Prints pip constraints that hold each dependency, and each extra's, at its declared floor."""

import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text())["project"]
extras = project["optional-dependencies"]
for_users = [need for extra, needs in extras.items() if extra not in ("test", "dev") for need in needs]
for requirement in project["dependencies"] + for_users:
    name, floor = requirement.partition(";")[0].split(">=")
    print(f"{name.partition('[')[0]}=={floor}")
