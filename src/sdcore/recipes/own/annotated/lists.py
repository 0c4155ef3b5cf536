"""Text files that list the names of classes, or the pictures of a split."""

from collections.abc import Iterable, Mapping

from sdcore.errors import SourceError
from sdcore.recipes.own.annotated.base import Annotated, text_of
from sdcore.recipes.own.annotated.pairing import File, files
from sdcore.recipes.own.names import is_just_split, is_trainval, split_named

_NAME_FILES = (
    "classes.txt",
    "class_names.txt",
    "classnames.txt",
    "labels.txt",
    "labelmap.txt",
    "_darknet.labels",
    "_classes.csv",
)


def is_name_list(file: File) -> bool:
    return file.filename.lower() in _NAME_FILES or file.suffix == ".names"


def class_lines(reader: Annotated) -> list[str] | None:
    """A line for each class, in the order of their numbers. Every such file of the source must agree."""
    found = reader.contents(filter(is_name_list, files(reader.scan.others)))
    lists: dict[tuple[str, ...], File] = {}
    for file, data in found.items():
        lines = [line.strip() for line in text_of(data, file.shown).rstrip().splitlines()]
        if file.suffix == ".csv":
            lines = _numbered_names(lines, file)
        # CVAT starts with a comment, and labelme with the name of the id -1.
        lines = [line for line in lines if not line.startswith("# ") and line != "__ignore__"]
        if "" in lines:
            raise SourceError(
                f"{file.shown} has an empty line among its classes, so their numbers are in doubt",
                "remove the line, or give that class a name",
            )
        if lines:
            lists.setdefault(tuple(lines), file)
    if len(lists) > 1:
        first, second, *_ = lists.values()
        raise SourceError(f"{first.shown} and {second.shown} list different classes", "keep one list")
    reader.used.update(file.name for file in found if lists)
    reader.notes += [f"the classes are those of {file.shown}" for file in lists.values()]
    return next(map(list, lists), None)


def _numbered_names(lines: list[str], file: File) -> list[str]:
    """Roboflow lists the ids of its masks as `0, background`. Its other tables have the same name."""
    if not lines or not lines[0].lower().startswith("pixel value"):
        return []
    rows = [line.partition(",") for line in lines[1:]]
    for expected, (number, _, _) in enumerate(rows):
        if number.strip() != str(expected):
            raise SourceError(f"{file.shown} line {expected + 2} is not the class {expected}", "mend it")
    return [name.strip() for _, _, name in rows]


def split_lists(candidates: Iterable[File]) -> Mapping[File, str]:
    """`train.txt`, `val.txt` and the like. `trainval.txt` stands in for a folder's missing `train.txt`."""
    # VOC has a list for each class, and `train_train.txt` is that of trains.
    candidates = [file for file in candidates if not file.stem.startswith("train_train")]
    lists = {file: split_named(file.stem) or "" for file in candidates if is_just_split(file.stem)}
    with_train = {file.folder for file, split in lists.items() if split == "train"}
    both = [file for file in candidates if is_trainval(file.stem)]
    with_train |= {file.folder for file, split in lists.items() if split == "validation"}
    return lists | {file: "train" for file in both if file.folder not in with_train}
