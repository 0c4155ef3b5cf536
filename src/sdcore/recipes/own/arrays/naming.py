"""What the names of arrays say: their split, their column, and which are the media and the label."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from sdcore.errors import SourceError, UsageError
from sdcore.events import first_few
from sdcore.recipes.own.arrays.stored import Stored
from sdcore.recipes.own.columns import column_name
from sdcore.recipes.own.listing import as_text
from sdcore.recipes.own.names import PICTURE_WORDS, split_named, words
from sdcore.recipes.own.tabular.table import split_of_name

MEDIA_WORDS = PICTURE_WORDS | {"x", "xs", "data", "features", "samples", "signals", "pixels"}
LABEL_WORDS = frozenset(["y", "ys", "label", "labels", "target", "targets", "class", "mask", "masks"])
_CLASS_LISTS = ("classes", "class_names", "classnames", "list_classes", "label_names", "target_names")
_SHARD_WORDS = frozenset(["part", "parts", "shard", "shards", "batch", "chunk", "of"])
_RUN_TOGETHER = re.compile(
    r"(?i)(?<![a-z])(?:([xy])(train|test|valid|val)|(train|test|valid|val)([xy]))(?![a-z])"
)

# For each split its pieces, which follow each other; and in a piece the array of each column.
Layout = dict[str, list[dict[str, Stored]]]


def lists_classes(array: Stored) -> bool:
    return array.is_text and _column(array, is_alone=False) in _CLASS_LISTS


def layout_of(arrays: Collection[Stored], is_wrapped: bool, is_asked: bool) -> Layout:
    """`is_asked` says that the user has vouched for the first axis, with `--read-as`."""
    files: dict[str, list[Stored]] = defaultdict(list)
    for array in arrays:
        files[array.file].append(array)
    found: dict[str, dict[str, list[Stored]]] = defaultdict(lambda: defaultdict(list))
    for array in arrays:
        split = split_named(_spaced(array.key)) or split_of_name(_spaced(as_text(array.file)), is_wrapped)
        found[split or "train"][_column(array, len(files[array.file]) == 1)].append(array)
    return {split: _pieces(columns, is_asked) for split, columns in found.items()}


def _pieces(columns: Mapping[str, list[Stored]], is_asked: bool) -> list[dict[str, Stored]]:
    most = max(columns.values(), key=len)
    if len(most) == 1:
        return [{name: arrays[0] for name, arrays in columns.items()}]
    hint = "give the one file that you mean as the path"
    if not is_asked and not all(_SHARD_WORDS.intersection(words(array.file)) for array in most):
        raise SourceError(
            f"{most[0].shown} and {most[1].shown} may each be one example, or many along the first axis",
            f"for many, pass --read-as arrays, or {hint}; for one, list the .npy files in a table",
        )
    pieces: dict[tuple[str, tuple[int, ...]], dict[str, Stored]] = defaultdict(dict)
    for name, arrays in columns.items():
        for array in arrays:
            # X_part1.npy goes with y_part1.npy.
            folder, _, filename = array.file.rpartition("/")
            piece = pieces[folder, tuple(map(int, re.findall("[0-9]+", filename.rpartition(".")[0])))]
            if piece.setdefault(name, array) is not array:
                raise SourceError(f"both {piece[name].shown} and {array.shown} give the column {name}", hint)
    return [pieces[key] for key in sorted(pieces)]


def _spaced(name: str) -> str:
    return _RUN_TOGETHER.sub(lambda match: "_".join(filter(None, match.groups())), name)


def _column(array: Stored, is_alone: bool) -> str:
    """`x_train` and `train/X.npy` give x. `arr_0` is NumPy's name for an array without one."""
    is_named_by_file = not array.key or (is_alone and array.key == "arr_0")
    name = as_text(array.file).rpartition("/")[2].rpartition(".")[0] if is_named_by_file else array.key
    said = [word for word in words(_spaced(name)) if not split_named(word) and word not in ("set", "split")]
    if is_named_by_file and (_SHARD_WORDS.intersection(said) or all(map(str.isdigit, said))):
        said = [word for word in said if word not in _SHARD_WORDS and not word.isdigit()]
    elif len(said) == len(words(name)) and _spaced(name) == name:
        return column_name(name.replace("/", "_"))
    return "_".join(said) or "data"


def chosen(flag: str, given: str, layout: Layout) -> str:
    """The column that a flag names: as the report calls it, or by an array's or a file's name."""
    wanted = given.lower()
    for name, array in _columns(layout):
        filename = as_text(array.file).rpartition("/")[2].lower()
        if wanted in (name, array.key.lower()) or (not array.key and wanted in (filename, filename[:-4])):
            return name
    names = list(dict(_columns(layout)))
    raise UsageError(f"there is no array named {given!r}", f"give {flag} one of {first_few(names, 30)}")


def media_column(layout: Layout, label: str | None) -> str:
    arrays = {name: array for name, array in _columns(layout) if name != label}
    rest = {name: array for name, array in arrays.items() if not _says(name, LABEL_WORDS)} or arrays
    named = [name for name in rest if _says(name, MEDIA_WORDS)]
    most = max((len(array.shape) for array in rest.values()), default=0)
    best = named or [name for name, array in rest.items() if len(array.shape) == most]
    if len(best) != 1:
        raise SourceError(
            f"any of the arrays {first_few(best or [str(label)])} may be the examples",
            "choose with --media NAME; where each .npy file is one example, list them in a table",
        )
    return best[0]


def label_column(layout: Layout, media: str) -> str | None:
    named = [name for name in dict(_columns(layout)) if name != media and _says(name, LABEL_WORDS)]
    plain = [name for name in named if name in LABEL_WORDS - {"mask", "masks"}]
    return (plain or named)[0] if len(plain or named) == 1 else None


def _says(name: str, known: Collection[str]) -> bool:
    said = words(name)
    # As in kmnist_imgs and x_orig, but not image_ids.
    return bool(said) and (said[-1] in known or (said[0] in known and len(said[0]) == 1))


def _columns(layout: Layout) -> Iterable[tuple[str, Stored]]:
    return (item for pieces in layout.values() for piece in pieces for item in piece.items())
