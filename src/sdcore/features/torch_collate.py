"""Lets values that cannot be stacked pass through a stock `DataLoader`."""

import sys
from typing import Any


def collate_as_list(kind: type) -> None:
    """Have torch's default collate leave values of `kind` in a list. It never imports torch."""
    collate = sys.modules.get("torch.utils.data._utils.collate")
    # The map is torch's documented hook. It is absent while another thread is still importing torch.
    getattr(collate, "default_collate_fn_map", {}).setdefault(kind, _as_list)


def _as_list(batch: Any, *, collate_fn_map: Any = None) -> list[Any]:
    return list(batch)
