"""Warns of class folders that may be views of the same scenes, as `A` and `B` are in change detection.

It cannot stop a build: `real` and `fake` with the same frames are true classes.
"""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress

import numpy as np

from sdcore.errors import BadInput
from sdcore.events import Caution
from sdcore.features.image.decoding import load_picture
from sdcore.recipes.own.listing import as_text, content
from sdcore.recipes.own.scan import Scan

_FEWEST_PAIRS, _MOST_PAIRS = 6, 12
_COUNTER = re.compile(r"\D*\d+\D*")


def same_scene_cautions(scan: Scan, pairs: Mapping[str, tuple[str, str]]) -> Iterator[Caution]:
    """`pairs` has the files of two classes, by the stem that they share."""
    if scan.kind != "image" or len(pairs) < _FEWEST_PAIRS:
        return
    sample = [pairs[stem] for stem in sorted(pairs)[:: len(pairs) // _MOST_PAIRS or 1][:_MOST_PAIRS]]
    # Classes that each count from 1 have the same names too.
    if not all(map(_COUNTER.fullmatch, pairs)) or _resemble(scan, sample):
        yield Caution(
            f"files such as {' and '.join(map(as_text, sample[0]))} may be the parts of one example, but are "
            "rows of two classes: list the pairs for --read-as table, or confirm with --read-as "
            "classes or captions"
        )


def _resemble(scan: Scan, pairs: list[tuple[str, str]]) -> bool:
    """Whether most pictures are more like their namesake than like any other of its class."""
    thumbnails = {}
    for entry in scan.open(sorted(name for pair in pairs for name in pair)):
        # The build meets a bad one again, and reports it by name.
        with suppress(BadInput):
            if isinstance(data := content(entry, "image"), bytes):
                grey = np.asarray(load_picture(data).convert("RGB").resize((16, 16)), float).mean(2).ravel()
                thumbnails[entry.name] = (grey - grey.mean()) / (grey.std() or 1)
    whole = np.array([[thumbnails[name] for name in pair] for pair in pairs if thumbnails.keys() >= {*pair}])
    if len(whole) < _FEWEST_PAIRS:
        return False
    nearest = np.abs(whole[:, 0] @ whole[:, 1].T).argmax(1)
    return bool(2 * np.sum(nearest == np.arange(len(whole))) > len(whole))
