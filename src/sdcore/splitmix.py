"""SplitMix64's finaliser, a quick hash of 64-bit numbers. Draws and orders rest on it: it never changes."""

from collections.abc import Iterable
from typing import Any

_ALL = (1 << 64) - 1
STRIDE = 0x9E3779B97F4A7C15


def mixed(bits: Any) -> Any:
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9 & _ALL
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB & _ALL
    return bits ^ bits >> 31


def key_of(parts: Iterable[Any], key: Any = 0) -> Any:
    """Each part is an integer, or an array of uint64 with one for each row."""
    for part in parts:
        key = mixed(((key + STRIDE & _ALL) ^ (part & _ALL)) * STRIDE & _ALL)
    return key
