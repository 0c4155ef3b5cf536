"""The codecs of stored frames. An instance keeps decoder state, so it serves one thread."""

from __future__ import annotations

import io
from abc import ABC, abstractmethod
from fractions import Fraction
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

if TYPE_CHECKING:
    from av import VideoFrame

Encoded = bytes | memoryview


class FrameCodec(ABC):
    default_quality: ClassVar[int | None] = None
    longest_side: ClassVar[int] = 1 << 16

    def __init__(self, quality: int | None = None) -> None:
        self.quality = quality or self.default_quality

    @abstractmethod
    def encode(self, picture: np.ndarray) -> bytes: ...

    @abstractmethod
    def decode(self, data: Encoded, size: tuple[int, int] | None = None) -> np.ndarray:
        """An H x W x 3 picture. Only raw frames need their `size`, (height, width)."""

    def decode_into(self, data: Encoded, out: np.ndarray) -> None:
        picture = self.decode(data, out.shape[:2])
        _check_shape(picture, out)
        out[...] = picture


class WebP(FrameCodec):
    default_quality = 65
    longest_side = 16383
    # libwebp's effort. Its default of 4 takes over twice as long, for frames that are 7% smaller.
    _METHOD = 2

    def __init__(self, quality: int | None = None) -> None:
        import av
        from av.video.reformatter import VideoReformatter

        super().__init__(quality)
        self._packet = av.Packet
        # FFmpeg's decoder is faster than libwebp's.
        self._decoder: Any = av.CodecContext.create("webp", "r")
        self._decoder.thread_count = 1
        self._reformatter = VideoReformatter()
        self._yuv_encoder: Any = None

    def encode(self, picture: np.ndarray) -> bytes:
        import PIL.Image

        file = io.BytesIO()
        PIL.Image.fromarray(picture).save(file, "WEBP", quality=self.quality, method=self._METHOD)
        return file.getvalue()

    def encode_yuv(self, frame: VideoFrame) -> bytes:
        """Encode limited-range BT.601 4:2:0 frames of one size, sparing them the round trip through RGB."""
        import av

        if self._yuv_encoder is None:
            encoder = self._yuv_encoder = av.CodecContext.create("libwebp", "w")
            encoder.width, encoder.height, encoder.pix_fmt = frame.width, frame.height, "yuv420p"
            encoder.time_base, encoder.thread_count = Fraction(1, 1000), 1
            encoder.options = {"quality": str(self.quality), "compression_level": str(self._METHOD)}
        (packet,) = self._yuv_encoder.encode(frame)
        return bytes(packet)

    def decode(self, data: Encoded, size: tuple[int, int] | None = None) -> np.ndarray:
        # FFmpeg reads past the end of a packet; a packet made by size has the padding for that.
        packet = self._packet(len(data))
        packet.update(data)  # type: ignore[arg-type]
        (frame,) = self._decoder.decode(packet)
        return self._reformatter.reformat(frame, format="rgb24", threads=1).to_ndarray()


class Jpeg(FrameCodec):
    default_quality = 85
    longest_side = 65500

    def __init__(self, quality: int | None = None) -> None:
        import simplejpeg

        super().__init__(quality)
        self._library = simplejpeg

    def encode(self, picture: np.ndarray) -> bytes:
        return self._library.encode_jpeg(np.ascontiguousarray(picture), self.quality, colorsubsampling="420")

    def decode(self, data: Encoded, size: tuple[int, int] | None = None) -> np.ndarray:
        return self._library.decode_jpeg(data, fastupsample=True)

    def decode_into(self, data: Encoded, out: np.ndarray) -> None:
        # Video decoders repeat chroma samples as `fastupsample` does, so it is no further from the source.
        _check_shape(self._library.decode_jpeg(data, fastupsample=True, buffer=out), out)


class Raw(FrameCodec):
    def encode(self, picture: np.ndarray) -> bytes:
        return picture.tobytes()

    def decode(self, data: Encoded, size: tuple[int, int] | None = None) -> np.ndarray:
        if size is None:
            raise ValueError("a raw frame does not tell its size")
        return np.frombuffer(data, np.uint8).reshape(*size, 3)


FRAME_CODECS: dict[str, type[FrameCodec]] = {"webp": WebP, "jpeg": Jpeg, "raw": Raw}


def _check_shape(picture: np.ndarray, out: np.ndarray) -> None:
    if picture.shape != out.shape:
        raise ValueError(f"a frame has the shape {picture.shape} instead of {out.shape}")
