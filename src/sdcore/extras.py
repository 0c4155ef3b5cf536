"""Optional dependencies, imported at their first use."""

import importlib
from typing import Any

from sdcore.errors import MissingExtra


def require(module: str, extra: str) -> Any:
    """Import `module`, or say which extra provides it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtra(
            f"this needs the package {module.partition('.')[0]}, which did not import: {error}",
            f'install the {extra} extra: pip install ".[{extra}]" in a checkout of sd',
        ) from error
