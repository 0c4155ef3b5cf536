"""Checks a video file against the lengths that its container declares.

FFmpeg reads up to a cut, or skips a damaged stretch, without an error. Either would pass as a shorter clip.
"""

from typing import BinaryIO

from sdcore.errors import BadInput

_EBML_SEGMENT, _EBML_CLUSTER = 0x18538067, 0x1F43B675
# What a muxer leaves as the size of a RIFF file when it cannot seek back.
_RIFF_UNKNOWN = (0, 0xFFFFFFFF)
_ASF_FILE_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")
_OGG_LAST_PAGE = 4
_TRANSPORT_PACKETS = (188, 192, 204)


def check_structure(file: BinaryIO, size: int, demuxer: str) -> bool:
    """Raise `BadInput` if bytes are missing. Return whether the container proves that none are."""
    if demuxer == "matroska":
        return _check_matroska(file, size)
    if demuxer == "mov":
        return _check_boxes(file, size)
    if demuxer == "avi":
        declared = int.from_bytes(_read(file, 4, 4), "little")
        if declared not in _RIFF_UNKNOWN:
            _need(declared, size)
    elif demuxer == "ogg":
        _check_ogg(file, size)
    elif demuxer == "asf":
        _, found, properties = _read(file, 0, 1 << 16).partition(_ASF_FILE_PROPERTIES)
        _need(int.from_bytes(properties[24:32], "little") if found else 0, size)
    elif demuxer == "mpegts" and all(size % packet for packet in _TRANSPORT_PACKETS):
        raise BadInput("the video is cut short: it ends within a packet")
    elif demuxer == "gif" and not _read(file, max(0, size - 64), 64).rstrip(b"\0\r\n").endswith(b";"):
        raise BadInput("the video is cut short: it lacks the end mark of a GIF")
    return False


def broken_transport_stream(subject: str) -> BadInput:
    """The packets' counters jump at a loss, and also where a segment begins that counts afresh."""
    return BadInput(
        f"{subject} is corrupt or cut short, or was joined from segments: its packets do not follow on",
        "if it was joined from whole segments, rewrite it with `ffmpeg -i FILE -c copy NEW.ts`",
    )


def _read(file: BinaryIO, position: int, count: int) -> bytes:
    file.seek(position)
    return file.read(count)


def _need(end: int, size: int) -> None:
    if end > size:
        raise BadInput(f"the video is cut short: it has {size:,} bytes, and declares at least {end:,}")


def _check_boxes(file: BinaryIO, size: int) -> bool:
    position, fragmented, name, files = 0, False, b"", 0
    while position + 8 <= size:
        head = _read(file, position, 16)
        length, name = int.from_bytes(head[:4]), head[4:8]
        if length == 1:
            length = int.from_bytes(head[8:])
        if length < 8:
            # A last box may leave its length open. Zeros among fragments hide the ones that follow.
            if fragmented and name != b"mdat":
                raise BadInput(f"the video is corrupt at byte {position:,}")
            return False
        # Phones append data of their own after the last box, so only the boxes of the video must be whole.
        if name in (b"moov", b"moof", b"mdat"):
            _need(position + length, size)
        files += name == b"ftyp"
        if name == b"moov" and files > 1 and not fragmented:
            raise BadInput("the video is several MP4 files joined, of which only the first would be read")
        fragmented |= name == b"moof"
        position += length
    if fragmented and (position < size or name == b"moof"):
        _need(position + 8, size)
    return not fragmented


def _check_ogg(file: BinaryIO, size: int) -> None:
    position, flags = 0, 0
    while position < size:
        head = _read(file, position, 27 + 255)
        _need(position + 27, size)
        if not head.startswith(b"OggS"):
            raise BadInput(f"the video is corrupt at byte {position:,}")
        flags, segments = head[5], head[26]
        position += 27 + segments + sum(head[27 : 27 + segments])
    _need(position + (not flags & _OGG_LAST_PAGE), size)


def _check_matroska(file: BinaryIO, size: int) -> bool:
    """Step through the elements of the segment and its clusters; each must begin where the last one ends."""
    position, end, sized = 0, size, False
    while position < end:
        head = _read(file, position, 12)
        id_width = 9 - head[0].bit_length()
        _need(position + min(id_width, 4) + 1, size)
        size_width = 9 - head[id_width].bit_length() if id_width <= 4 else 9
        if size_width > 8:
            raise BadInput(f"the video is corrupt at byte {position:,}")
        element = int.from_bytes(head[:id_width])
        unknown = (1 << 7 * size_width) - 1
        length = int.from_bytes(head[id_width : id_width + size_width]) & unknown
        position += id_width + size_width
        _need(position + (0 if length == unknown else length), size)
        if element == _EBML_SEGMENT and length != unknown:
            end, sized = position + length, True
        if element not in (_EBML_SEGMENT, _EBML_CLUSTER):
            position += length
    return sized
