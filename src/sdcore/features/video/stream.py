"""Opens a video with PyAV and turns its frames into upright RGB pictures."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import numpy as np

from sdcore.errors import BadInput
from sdcore.features.ffmpeg.opening import Content, open_container, raise_if_machines_fault

if TYPE_CHECKING:
    from av import VideoFrame, VideoStream
    from av.container import InputContainer

# The containers that are read, by FFmpeg's name, with the extension and media type of each.
CONTAINERS = {
    "mov": (".mp4", "video/mp4"),
    "matroska": (".mkv", "video/x-matroska"),
    "avi": (".avi", "video/x-msvideo"),
    "mpegts": (".ts", "video/mp2t"),
    "mpeg": (".mpg", "video/mpeg"),
    "mpegvideo": (".m2v", "video/mpeg"),
    "flv": (".flv", "video/x-flv"),
    "ogg": (".ogv", "video/ogg"),
    "asf": (".wmv", "video/x-ms-wmv"),
    "gif": (".gif", "image/gif"),
    "mxf": (".mxf", "application/mxf"),
    "yuv4mpegpipe": (".y4m", "video/x-yuv4mpeg"),
    "ivf": (".ivf", "video/x-ivf"),
    "h264": (".h264", "video/h264"),
    "hevc": (".h265", "video/h265"),
}
# FFmpeg's AVColorSpace values that mean BT.601: unspecified, BT.470BG and SMPTE 170M.
_BT601 = (2, 5, 6)
_BT709 = 1
_FULL_RANGE = 2


@contextmanager
def open_video(content: Content) -> Iterator[tuple[InputContainer, VideoStream]]:
    """The container and its first video stream, set to decode on the calling thread alone."""
    import av

    try:
        container = open_container(content, CONTAINERS)
    except (av.FFmpegError, OSError) as error:
        raise_if_machines_fault(error)
        raise BadInput("not a video in a known container, or its header is missing or corrupt") from error
    with container:
        stream = _first_video(container)
        if stream is None:
            raise BadInput("the file has no video stream" + (", only sound" * bool(container.streams.audio)))
        if stream.codec_context is None:
            raise BadInput("the video uses a codec that FFmpeg cannot decode")
        stream.codec_context.thread_count = 1
        yield container, stream


def holds_pictures(content: Content) -> bool | None:
    """False for a file of sound alone, and None for one that does not open or holds neither."""
    import av

    try:
        with open_container(content, CONTAINERS) as container:
            return True if _first_video(container) else False if container.streams.audio else None
    except (av.FFmpegError, OSError) as error:
        raise_if_machines_fault(error)
        return None


def _first_video(container: InputContainer) -> VideoStream | None:
    from av.stream import Disposition

    return next((s for s in container.streams.video if not s.disposition & Disposition.attached_pic), None)


def has_common_colours(frame: VideoFrame) -> bool:
    """Whether torchcodec turns this frame into the same RGB as PyAV does.

    It overlooks a full range that the pixel format's name does not show. Odd heights, interlacing and rarer
    formats take paths through FFmpeg whose results change between releases.
    """
    if frame.interlaced_frame or frame.height % 2 or frame.colorspace not in (*_BT601, _BT709):
        return False
    return frame.format.name == ("yuvj420p" if frame.color_range == _FULL_RANGE else "yuv420p")


class Display:
    """Shows the frames of one video as a player does: upright, and all at the size of the first."""

    def __init__(self, first: VideoFrame) -> None:
        from av.video.reformatter import VideoReformatter

        self._reformatter = VideoReformatter()
        self._stored_size = first.width, first.height
        matrix = first.side_data.get("DISPLAYMATRIX")
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist() if matrix else (1, 0, 0, 0, 1)
        self._transposed = abs(b) > abs(a)
        across, down = (c, b) if self._transposed else (a, d)
        self._steps = -1 if down < 0 else 1, -1 if across < 0 else 1
        self.mirrored = a * d < b * c
        self.width, self.height = self._stored_size[:: -1 if self._transposed else 1]

    def check(self, frame: VideoFrame) -> None:
        """Refuse at build time what a job would fail to show."""
        import av

        try:
            self.picture(frame)
        except av.FFmpegError as error:
            raise_if_machines_fault(error)
            colours = f"{frame.format.name}, colour matrix {frame.colorspace}"
            raise BadInput(f"FFmpeg cannot turn the video's pixels ({colours}) into RGB") from error

    def has_size(self, frame: VideoFrame) -> bool:
        return (frame.width, frame.height) == self._stored_size

    def shows_plain_yuv(self, frame: VideoFrame) -> bool:
        """Whether the frame is already what lossy WebP stores: upright limited-range BT.601 in 4:2:0."""
        upright = not self._transposed and self._steps == (1, 1)
        bt601 = frame.colorspace in _BT601 and frame.color_range != _FULL_RANGE
        return upright and bt601 and self.has_size(frame) and frame.format.name == "yuv420p"

    def picture(self, frame: VideoFrame) -> np.ndarray:
        """H x W x 3 uint8; it may be a strided view."""
        width, height = self._stored_size
        rgb = self._reformatter.reformat(frame, width, height, "rgb24", threads=1).to_ndarray()
        if self._transposed:
            rgb = rgb.transpose(1, 0, 2)
        return rgb[:: self._steps[0], :: self._steps[1]]
