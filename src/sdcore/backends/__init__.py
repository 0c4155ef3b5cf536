"""One backend for each layout."""

import pkgutil
from typing import Any

from sdcore.backends.base import Backend, RowsBackend
from sdcore.errors import UsageError
from sdcore.store.build import Build


def open_backend(build: Build, **window_options: Any) -> Backend:
    """What a job reads: a row for each example, or for frames a row for each window."""
    if build.manifest.layout == "lance-video-frames":
        backend: Backend = pkgutil.resolve_name(f"{__name__}.frames:FramesBackend")(build, **window_options)
        return backend
    if window_options:
        raise UsageError(
            f"{build.manifest.address} takes no option {', '.join(window_options)}",
            "window options apply to a frames variant: `sd convert NAME --to frames`, then load NAME@frames",
        )
    return open_rows(build)


def open_rows(build: Build) -> RowsBackend:
    """The examples as they were written. For frames that is the table with a row for each video."""
    name = "lance:LanceBackend" if build.manifest.layout == "lance-rows" else "arrow:ArrowBackend"
    backend: RowsBackend = pkgutil.resolve_name(f"{__name__}.{name}")(build)
    return backend
