"""Calls into a user's functions, whose errors must never pass for the end of the data."""

from collections.abc import Callable
from typing import Any


def call(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """`map` and a DataLoader take a StopIteration for their last row, so it becomes a RuntimeError."""
    try:
        return function(*args, **kwargs)
    except StopIteration as error:
        name = getattr(function, "__name__", type(function).__name__)
        raise RuntimeError(f"{name} raised StopIteration, as next() does when nothing is left") from error


def not_the_end(position: int, error: IndexError) -> RuntimeError:
    """`reversed`, and `for` over a wrapper such as torch's Subset, take an IndexError for the last row."""
    return RuntimeError(f"row {position} exists, but reading it raised IndexError: {error}")
