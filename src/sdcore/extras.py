"""Dependencies that may be absent or broken, imported at their first use."""

import importlib
from functools import cache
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


@cache
def opencv() -> Any:
    """`cv2`. OpenCV's four packages share that one folder, so installing or removing any can break it."""
    try:
        import cv2

        # What an uninstall leaves behind may still import, as an empty package.
        _ = cv2.resize
    except (ImportError, AttributeError) as error:
        raise MissingExtra(
            f"OpenCV (cv2) does not load: {error}",
            "its packages overwrite each other, and opencv-python needs libGL. Keep one: pip uninstall -y "
            "opencv-python opencv-contrib-python opencv-python-headless opencv-contrib-python-headless "
            "&& pip install opencv-python-headless",
        ) from error
    return cv2
