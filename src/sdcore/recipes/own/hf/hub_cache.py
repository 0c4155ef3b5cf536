"""The hub's cache: `datasets--OWNER--NAME/snapshots/COMMIT` holds links to `blobs` with no extension."""

from pathlib import Path

from sdcore.errors import SourceError
from sdcore.store.address import name_from_path


def _repository(path: Path) -> Path | None:
    holder = path.parent.parent if path.parent.name in ("snapshots", "blobs") else path
    return holder if holder.name.startswith("datasets--") else None


def hub_name(path: Path) -> str | None:
    """The dataset's name, for a folder or a file of the hub's cache that holds Parquet."""
    repository = _repository(path)
    if repository and any(repository.glob("snapshots/**/*.parquet")):
        # A dot starts no suffix here: coco-v1.5 is not coco-v1.
        return name_from_path(Path(repository.name.rpartition("--")[2].replace(".", "-")))
    return None


def snapshot_folder(source: Path) -> Path:
    """For a dataset's whole folder in the cache, its current snapshot. Any other source is itself."""
    if _repository(source) != source or not (snapshots := sorted(source.glob("snapshots/*"))):
        return source
    main = source / "refs" / "main"
    current = [s for s in snapshots if main.is_file() and s.name == main.read_text().strip()] or snapshots
    if len(current) > 1:
        raise SourceError(f"{source} holds {len(current)} snapshots", f"give one, such as {current[0]}")
    return current[0]


def linked_name(file: Path) -> tuple[Path, str]:
    """The folder that a single file's name counts from, and that name. A blob has its link's."""
    if repository := _repository(file):
        for snapshot in sorted(repository.glob("snapshots/*")):
            for link in sorted(snapshot.rglob("*")):
                if link.resolve() == file:
                    return snapshot, link.relative_to(snapshot).as_posix()
    return file.parent, file.name
