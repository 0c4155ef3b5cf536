"""One writer for each layout."""

import pkgutil

from sdcore.writers.base import PartWriter

_WRITERS = {
    "arrow-shards": "arrow:ArrowWriter",
    "lance-rows": "lance:LanceWriter",
    "lance-video-frames": "frames:FramesWriter",
}


def writer_class(layout: str) -> type[PartWriter]:
    writer: type[PartWriter] = pkgutil.resolve_name(f"{__name__}.{_WRITERS[layout]}")
    return writer
