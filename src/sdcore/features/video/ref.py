"""What a row holds for a video that is stored as a file or as inline bytes."""

from __future__ import annotations

import builtins
import hashlib
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from sdcore.features.base import BuildFiles, StoredFile
from sdcore.features.torch_collate import collate_as_list
from sdcore.moved import open_build

if TYPE_CHECKING:
    from sdcore.features.video.scratch import ScratchPath


def staged_video(cell: dict[str, Any], build: BuildFiles) -> StoredFile:
    """The file of a cell that has a `path`."""
    steps = cell["path"].split("/")
    if steps[0] != "staged" or ".." in steps:
        raise build.damage("", "has a row that names a video outside the cache")
    return StoredFile(cell["path"], cell["size"], cell["checksum"])


class VideoRef:
    """A stored video and what `prepare` measured of it. It holds no decoder, and reads only on request.

    `width` and `height` are those of the upright picture; `num_frames` counts the frames that decode.
    """

    def __init__(self, cell: dict[str, Any], cache_dir: Path | BuildFiles, verify: bool = False) -> None:
        build: BuildFiles = open_build(cache_dir, verify) if isinstance(cache_dir, Path) else cache_dir
        self.cell = cell
        self._build = build
        self.cache_dir = build.folder
        self.mode = "path" if "path" in cell else "bytes"
        self.filename: str = cell["filename"]
        self.extension: str = cell["extension"]
        self.media_type: str = cell["media_type"]
        self.size: int = cell["size"]
        self.checksum: str = cell["checksum"]
        self.num_frames: int = cell["num_frames"]
        self.width: int = cell["width"]
        self.height: int = cell["height"]
        self.fps: float = cell["fps"]
        self.duration: float = cell["duration"]
        self._hashed: Path | None = None
        self._scratch: ScratchPath | None = None
        collate_as_list(VideoRef)

    @property
    def bytes(self) -> builtins.bytes:
        content = self.content()
        return content.read_bytes() if isinstance(content, Path) else builtins.bytes(content)

    @property
    def path(self) -> Path:
        """The file in the cache. For inline bytes, a temporary file that lasts while it is referenced."""
        if self.mode == "path":
            return self._staged_file()
        if self._scratch is None or self._scratch.pid != os.getpid():
            from sdcore.features.video.scratch import scratch_path

            self._scratch = scratch_path(self.cell["bytes"].read(), self.extension)
        return self._scratch

    @property
    def pts(self) -> np.ndarray:
        """Each frame's integer timestamp, in the stream's time base."""
        return np.frombuffer(self.cell["pts"], "<i8")

    @property
    def timestamps(self) -> np.ndarray:
        """When each frame is shown, in seconds."""
        return self.pts * float(self.cell["time_base"])

    @property
    def keyframes(self) -> np.ndarray:
        """The frames at which decoding can start; none where the video must be read from its beginning."""
        return np.frombuffer(self.cell["keyframes"], "<i4")

    def content(self) -> Path | builtins.bytes | memoryview:
        """The video as it is stored, without a copy."""
        return self._staged_file() if self.mode == "path" else self.cell["bytes"].read()

    def verified_content(self) -> Path | builtins.bytes | memoryview:
        """`content`, once it has been checked against its checksum."""
        if self.mode == "path":
            return self._staged_file(hashed=True)
        content: builtins.bytes | memoryview = self.cell["bytes"].read()
        if hashlib.sha256(content).hexdigest() != self.checksum:
            raise self._build.damage("", f"holds the video {self}, which does not match its SHA-256")
        return content

    def _staged_file(self, hashed: bool = False) -> Path:
        if self._hashed:
            return self._hashed
        path = self._build.checked(staged_video(self.cell, self._build), hashed=hashed)
        self._hashed = path if hashed or self._build.verify else None
        return path

    def __fspath__(self) -> str:
        return str(self.path)

    def __reduce__(self) -> tuple[Any, ...]:
        cell = {
            key: bytes(value) if isinstance(value, memoryview) else value for key, value in self.cell.items()
        }
        return VideoRef, (cell, self._build)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, VideoRef) and other.checksum == self.checksum

    def __hash__(self) -> int:
        return hash(self.checksum)

    def __str__(self) -> str:
        return self.filename or self.checksum[:12] + self.extension

    def __repr__(self) -> str:
        return f"VideoRef({str(self)!r}, {self.num_frames} frames, {self.width}x{self.height}, {self.mode})"
