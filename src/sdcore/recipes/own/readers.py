"""The table of readers, and the choice among them."""

import pkgutil
from dataclasses import replace
from pathlib import Path

from sdcore.arguments import choice
from sdcore.errors import SourceError, UsageError
from sdcore.recipes.own.annotated.coco_file import is_coco
from sdcore.recipes.own.names import is_just_pictures
from sdcore.recipes.own.reader import Reader
from sdcore.recipes.own.scan import Scan, scan
from sdcore.store.manifest import Reading

# Each value of --read-as, with its class in this package.
READERS = {
    "classes": "classes:ClassFolders",
    "masks": "annotated.masks:Masks",
    "coco": "annotated.coco:Coco",
    "yolo": "annotated.yolo:Yolo",
    "voc": "annotated.voc:Voc",
    "captions": "annotated.captions:Captions",
    "table": "tabular.reader:Tables",
    "hf": "hf.reader:HuggingFace",
    "webdataset": "webdataset:Shards",
    "arrays": "arrays.reader:Arrays",
    "export": "exported.reader:Export",
}
_FOLDERS_OF_ANNOTATIONS = ("annotations", "annotation", "anns", "ann", "labels", "json")


def reader_class(name: str) -> type[Reader]:
    cls: type[Reader] = pkgutil.resolve_name(f"{__package__}.{READERS[name]}")
    return cls


def open_reader(path: Path, reading: Reading) -> Reader:
    """The reader that was asked for, else the only one that claims the source, else class folders."""
    if reading.read_as is not None:
        choice("--read-as", reading.read_as, tuple(READERS))
    if reading.drawn_on is not None:
        choice("--drawn-on", reading.drawn_on, ("upright", "stored"))
    found = _scan_around(path) or scan(path)
    name = reading.read_as or _claimant(found, reading)
    cls = reader_class(name)
    for flag in reading.given:
        if flag not in ("read_as", *cls.FLAGS):
            takers = [other for other in READERS if flag in reader_class(other).FLAGS]
            raise UsageError(
                f"{path} is read as {name}, which takes no --{flag.replace('_', '-')}",
                f"leave it out, or pass --read-as {' or '.join(takers)}",
            )
    return cls(found, replace(reading, reader=name))


def _scan_around(path: Path) -> Scan | None:
    """A COCO file or a `data.yaml` that is given as the path stands for its folder, and is chosen there."""
    if path.suffix.lower() not in (".json", ".yaml", ".yml") or not path.is_file():
        return None
    with path.open("rb") as file:
        if path.suffix.lower() == ".json" and not is_coco(file):
            return None
    top = path.parent.parent if path.parent.name.lower() in _FOLDERS_OF_ANNOTATIONS else path.parent
    found = scan(top)
    # As from `gt/boxes.json` to `images`. Any other parent may be a home, and is not searched.
    if not found.media["image"] and any(is_just_pictures(child.name) for child in top.parent.glob("*")):
        found = scan(top := top.parent)
    found.chosen = path.relative_to(top).as_posix()
    return found


def _claimant(found: Scan, reading: Reading) -> str:
    if found.chosen:
        return "coco" if found.chosen.lower().endswith(".json") else "yolo"
    classes = {name: reader_class(name) for name in READERS}
    claims = {name: sign for name, cls in classes.items() if (sign := cls.claims(found))}
    if "export" in claims:
        return "export"
    if reading.media or reading.label:
        # Only a source with columns has a use for these.
        claims = {name: sign for name, sign in claims.items() if "label" in classes[name].FLAGS} or claims
        if not claims and found.named(".csv", ".tsv", ".jsonl", ".parquet"):
            return "table"
    outranked = {other for name in claims for other in classes[name].OUTRANKS}
    best = [name for name in claims if name not in outranked and not claims.keys() & classes[name].YIELDS_TO]
    if len(best) > 1:
        raise SourceError(
            f"{found.source} can be read as {' or as '.join(f'{name} ({claims[name]})' for name in best)}",
            f"choose with {' or '.join(f'--read-as {name}' for name in best)}",
        )
    return best[0] if best else "classes"
