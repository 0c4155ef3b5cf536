"""Lets values that cannot be stacked pass through a stock `DataLoader`."""

import sys
from collections.abc import Callable
from typing import Any


def collate_as_list(kind: type) -> None:
    collate_with(kind, _as_list)


def collate_with(kind: type, function: Callable[..., Any]) -> None:
    """Have torch's default collate hand values of `kind` to `function`. It never imports torch."""
    collate = sys.modules.get("torch.utils.data._utils.collate")
    # The map is torch's documented hook. It is absent while another thread is still importing torch.
    getattr(collate, "default_collate_fn_map", {}).setdefault(kind, function)


def _as_list(batch: Any, *, collate_fn_map: Any = None) -> list[Any]:
    return list(batch)
