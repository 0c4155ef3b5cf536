"""Divides a view's rows between training and testing."""

import hashlib
import warnings
from typing import Any

import numpy as np

from sdcore.errors import UsageError
from sdcore.loader.view import View


class LeakWarning(UserWarning):
    """Rows that are nearly the same lie on both sides of a split."""


def split(
    view: View, test_size: float, seed: int | None, stratify: str | None, group: str | None, key: str | None
) -> tuple[np.ndarray, np.ndarray]:
    """The positions of the training rows and of the test rows, each shuffled."""
    size = len(view)
    if view.reader.backend.changes_by_epoch:
        raise UsageError(
            "a mix has other rows in each epoch, so no test row would stay out", "split its sources"
        )
    cut = size - test_size if isinstance(test_size, int) else int(size * (1 - test_size))
    if not 0 < cut < size:
        raise UsageError(f"test_size={test_size} leaves one side of {size} rows empty")
    random = np.random.RandomState(seed)
    order = random.permutation(size)
    if stratify is group is key is None:
        is_test = np.zeros(size, bool)
        is_test[order[cut:]] = True
    elif key is not None:
        is_test = _by_key(view, test_size, seed, stratify, group, key)
    else:
        classes = np.zeros(size, np.int64) if stratify is None else _classes(view, stratify)
        wanted = _shares(np.bincount(classes), size - cut, random)
        is_test = (
            _by_class(classes, wanted, order)
            if group is None
            else _by_group(view.groups(group, "group")[1], classes, wanted, random)
        )
    if is_test.all() or not is_test.any():
        by = f"key={key!r}" if key else f"group={group!r}"
        raise UsageError(f"with {by}, test_size={test_size} leaves one side empty", "it has too few values")
    if group is None and view.reader.holds_windows:
        _warn_of_shared_videos(view, is_test)
    return order[~is_test[order]], order[is_test[order]]


def _classes(view: View, name: str) -> np.ndarray:
    values, classes = view.groups(name, "stratify")
    if len(values) == len(classes):
        raise UsageError(f"stratify={name!r} has another value in every row", "name a column of classes")
    return classes


def _shares(counts: np.ndarray, total: int, random: np.random.RandomState) -> np.ndarray:
    """Of each class, in proportion and to within one row."""
    shares, rests = np.divmod(counts * total, counts.sum())
    shares[np.lexsort((random.permutation(len(counts)), -rests))[: total - shares.sum()]] += 1
    return shares


def _by_class(classes: np.ndarray, wanted: np.ndarray, order: np.ndarray) -> np.ndarray:
    rows = order[classes[order].argsort(kind="stable")]
    own = classes[rows]
    is_test = np.empty(len(rows), bool)
    is_test[rows] = np.arange(len(rows)) - own.searchsorted(own) < wanted[own]
    return is_test


def _by_group(
    groups: np.ndarray, classes: np.ndarray, wanted: np.ndarray, random: np.random.RandomState
) -> np.ndarray:
    """In random order, each group joins the test side if that brings its classes nearer to `wanted`."""
    pairs, counts = np.unique(groups * len(wanted) + classes, return_counts=True)
    count = groups.max() + 1
    starts, own = (pairs // len(wanted)).searchsorted(np.arange(count + 1)), pairs % len(wanted)
    lacking, chosen = wanted.copy(), np.zeros(count, bool)
    for group in random.permutation(count).tolist():
        part = slice(starts[group], starts[group + 1])
        if counts[part] @ (2 * lacking[own[part]] - counts[part]) > 0:
            chosen[group] = True
            lacking[own[part]] -= counts[part]
    if not chosen.any():
        # Each is more than twice what was asked for.
        sizes = np.bincount(groups)
        chosen[random.choice(np.flatnonzero(sizes == sizes.min()))] = True
    return chosen[groups]


def _by_key(
    view: View, test_size: float, seed: int | None, stratify: str | None, group: str | None, key: str
) -> np.ndarray:
    if stratify is not None or group not in (None, key) or isinstance(test_size, int) or seed is None:
        raise UsageError(
            "with key=, a row's side follows from its own value, the seed and a fraction alone",
            "give a seed and a fraction, and neither stratify nor group; rows with one key stay together",
        )
    values, numbers = view.groups(key, "key")
    if None in values:
        raise UsageError(f"key={key!r} is missing in some rows", "name a column that tells every row")
    # A class's number changes when another class is added, and its name does not.
    names = view.feature(key, "key").class_names
    marks = [_mark(seed, names[value] if names and value >= 0 else value) for value in values]
    # By chance, the marks would keep to so narrow a range less than once in a million splits.
    if len(marks) * (max(marks) - min(marks)) ** (len(marks) - 1) < 1e-6:
        raise UsageError(
            f"these rows are one side of a split with key={key!r} and seed={seed} already",
            "give this split another seed",
        )
    return (np.array(marks) < test_size)[numbers]


def _mark(seed: int, value: Any) -> float:
    """From 0 to 1, and the same in every release."""
    content = value if isinstance(value, bytes) else str(value).encode()
    return int.from_bytes(hashlib.sha256(b"%d:%b" % (seed, content)).digest()[:6]) / (1 << 48)


def _warn_of_shared_videos(view: View, is_test: np.ndarray) -> None:
    videos = view.reader.backend.column(view.selection.indices(np.arange(len(view))), "video_idx")
    if shared := len(np.intersect1d(np.asarray(videos)[is_test], np.asarray(videos)[~is_test])):
        warnings.warn(
            f"{shared:,} videos have windows on both sides of this split, so the test rows were as good as "
            'seen in training. Pass group="video_idx" to keep each video on one side.',
            LeakWarning,
            stacklevel=4,
        )
