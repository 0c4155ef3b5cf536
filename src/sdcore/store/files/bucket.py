"""The files of a root in an S3 bucket. It is laid out as a root on disk is, with no markers and no locks."""

import threading
from collections.abc import Hashable, Iterable, Iterator
from pathlib import Path

from sdcore.store.files.s3 import Objects


class Bucket:
    """A request takes long, so all that lies under a split's `builds` is listed once and then remembered."""

    is_local = False

    def __init__(self, url: str) -> None:
        self._objects = Objects(url)
        self.top = Path(self._objects.url)
        self._listings: dict[str, dict[str, int]] = {}
        self._listing_lock = threading.Lock()

    def shown(self, path: Path) -> str:
        return f"{self._objects.url}/{self._key(path)}".rstrip("/")

    def exists(self, path: Path) -> bool:
        return self._size(self._key(path)) is not None

    def is_link(self, path: Path) -> bool:
        return False

    def children(self, folder: Path) -> list[Path]:
        key = self._key(folder)
        return [folder / name for name in sorted({rest.partition("/")[0] for rest in self._under(key)})]

    def folders(self, folder: Path) -> list[Path]:
        return [self.top / key for key in self._objects.folders(self._key(folder))]

    def sizes(self, path: Path) -> Iterator[tuple[Hashable, int]]:
        key = self._key(path)
        if key and (size := self._size(key)) is not None:
            yield key, size
        else:
            yield from ((f"{key}/{rest}".lstrip("/"), size) for rest, size in self._under(key).items())

    def size(self, path: Path) -> int:
        if (size := self._size(self._key(path))) is None:
            raise FileNotFoundError(self.shown(path))
        return size

    def chunks(self, path: Path) -> Iterator[bytes]:
        return self._objects.chunks(self._key(path))

    def put(self, path: Path, chunks: Iterable[bytes], size: int) -> None:
        """The object appears whole or not at all. It does not appear if `chunks` raises, even at its end."""
        self._objects.put(key := self._key(path), chunks, size)
        builds, _, rest = _split_at_builds(key)
        if builds in self._listings:
            self._listings[builds][rest] = size

    def _key(self, path: Path) -> str:
        return "/".join(path.parts[len(self.top.parts) :])

    def _listing(self, builds: str) -> dict[str, int]:
        with self._listing_lock:
            if builds not in self._listings:
                self._listings[builds] = self._objects.sizes(builds)
            return self._listings[builds]

    def _size(self, key: str) -> int | None:
        builds, within, rest = _split_at_builds(key)
        return self._listing(builds).get(rest) if within else self._objects.size(key)

    def _under(self, key: str) -> dict[str, int]:
        builds, within, rest = _split_at_builds(key)
        if not within:
            return self._objects.sizes(key)
        start = f"{rest}/" if rest else ""
        return {k.removeprefix(start): n for k, n in self._listing(builds).items() if k.startswith(start)}


def _split_at_builds(key: str) -> tuple[str, bool, str]:
    """For processed/sd-caches/NAME/CONFIG/VARIANT/SPLIT/builds/REST: up to `builds`, True, and REST."""
    steps = key.split("/")
    return "/".join(steps[:7]), steps[6:7] == ["builds"], "/".join(steps[7:])
