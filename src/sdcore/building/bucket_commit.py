"""What `commit` and `heartbeat` do on a disk, in a bucket: the same markers, in the same order.

One thing differs. A build keeps its name in a bucket, so a later push can take up again a build that was
unfinished, superseded or half deleted. So a push shows that it runs before it looks at what is there, and a
deletion looks for a push before each of its requests.
"""

import re
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Self, cast

from sdcore.building.commit import own_entries
from sdcore.errors import CacheDamaged, SdError
from sdcore.events import silent
from sdcore.store.build import Build
from sdcore.store.checking import find_faults
from sdcore.store.files.base import Files
from sdcore.store.owners import beats, this_process
from sdcore.store.root import BUILDING, MANIFEST, RETIRED, WITHDRAWN, marker
from sdcore.store.splits import SplitFolder

if TYPE_CHECKING:
    from sdcore.store.files.bucket import Bucket

BEAT_SECONDS = 30
_RUNNING = ".running-"
_MARKER = re.compile(rf"{BUILDING}|{RETIRED}|{_RUNNING}[0-9a-f]+-[0-9]+".replace(".", r"\."))
# What S3 deletes in one request.
_BATCH = 1000


def as_bucket(files: Files) -> "Bucket":
    return cast("Bucket", files)


class Push:
    """Keeps `purge` from the builds that it was told of, until it ends."""

    def __init__(self, files: Files) -> None:
        self._bucket, self._sign = as_bucket(files), f"{_RUNNING}{this_process()}"
        self._builds: list[Build] = []
        self._published: set[Path] = set()
        self._ended = threading.Event()
        self._heart = threading.Thread(target=self._beat, daemon=True)

    def __enter__(self) -> Self:
        self._heart.start()
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        self._ended.set()
        # The server may be silent, and a heartbeat that stays behind does no harm.
        self._heart.join(10 if error is None or isinstance(error, Exception) else 0.5)

    def begin(self, build: Build) -> None:
        self._bucket.touch(marker(build.folder, self._sign))
        self._builds.append(build)
        self._bucket.touch(marker(build.folder, BUILDING))
        self._bucket.refresh(build.folder.parent)

    def publish(self) -> None:
        """All are whole before any is published, so that the splits change together or nearly so."""
        for build in self._builds:
            self._bucket.refresh(build.folder.parent)
        # A push that was silent for long can be taken for dead and purged.
        for fault in find_faults(self._builds, hashed=False, report=silent):
            raise SdError(
                f"{fault.build.where(fault.path)} {fault.problem}, though it was sent: nothing is published",
                "a purge may have taken it; run the command again",
            )
        for build in self._builds:
            self._publish(build)

    def _publish(self, build: Build) -> None:
        bucket, content = self._bucket, build.manifest.to_bytes()
        split = SplitFolder(build.folder.parents[1], bucket)
        superseded = set(split.unmarked_builds())
        with suppress(CacheDamaged):
            superseded.add(split.live().folder)
        for folder in (build.folder, split.path):
            bucket.put(folder / MANIFEST, [content], len(content))
        self._published.add(build.folder)
        for folder in superseded - {build.folder}:
            bucket.touch(marker(folder, RETIRED))

    def _beat(self) -> None:
        while not self._ended.wait(BEAT_SECONDS):
            for build in list(self._builds):
                with suppress(SdError):
                    self._bucket.touch(marker(build.folder, self._sign))
        # Here, so that no beat comes after it. Keys that may not delete can still push.
        with suppress(SdError):
            self._bucket.delete(
                [path for build in self._builds for path in self._spent_markers(build.folder)]
            )

    def _spent_markers(self, folder: Path) -> set[Path]:
        bucket, spent = self._bucket, {marker(folder, self._sign)}
        if folder in self._published:
            alive = _live_signs(bucket, folder)
            spent |= {path for path in markers(bucket, folder) if path not in alive}
            spent |= set(filter(bucket.exists, [folder.parents[1] / WITHDRAWN]))
        elif not bucket.children(folder):
            spent.add(marker(folder, BUILDING))
        return spent


def markers(files: Files, folder: Path) -> list[Path]:
    beside = [path for path in files.children(folder.parent) if path.name.startswith(folder.name)]
    return [path for path in beside if _MARKER.fullmatch(path.name.removeprefix(folder.name))]


def is_running(files: Files, folder: Path) -> bool:
    return bool(_live_signs(as_bucket(files), folder))


def _live_signs(bucket: "Bucket", folder: Path) -> list[Path]:
    start = folder.name + _RUNNING
    return [
        folder.with_name(name)
        for name, time in bucket.times(folder.parent).items()
        if name.startswith(start) and beats(name.removeprefix(start), time.timestamp())
    ]


def unpublish(split: SplitFolder) -> None:
    """Take a split out of use; its builds stay. They are marked first, or the split would look damaged."""
    for path in (split.path / WITHDRAWN, *(marker(folder, RETIRED) for folder in split.unmarked_builds())):
        split.files.touch(path)
    split.files.delete([split.manifest_path])


def delete_build(files: Files, folder: Path, may_go: Callable[[], bool]) -> bool:
    """Its manifest, then its data, then its markers. False if `may_go` said no at some point."""
    bucket = as_bucket(files)
    data = [path for entry in own_entries(folder, bucket) for path in bucket.walk(entry)]
    marks = [path for entry in markers(bucket, folder) for path in bucket.walk(entry)]
    for batch in (data[:1], *(data[at : at + _BATCH] for at in range(1, len(data), _BATCH)), marks):
        if not may_go():
            return False
        bucket.delete(batch)
    return True
