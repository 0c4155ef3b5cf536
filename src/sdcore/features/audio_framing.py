"""Checks that an audio file is whole. Decoders read a truncated file as a shorter clip, in silence."""

import re
import zlib
from typing import Literal

from sdcore.errors import BadInput

_HINT = "replace the file, or leave it out with --on-error skip"
# Programs that write to a pipe give a length from here up, or zero. No row is this large.
_PLACEHOLDER = 0x7E000000
_MIRRORED = bytes(int(f"{octet:08b}"[::-1], 2) for octet in range(256))
_NOT_ZERO = re.compile(rb"[^\0]|\Z")
_MP3_RATES = {3: (44100, 48000, 32000), 2: (22050, 24000, 16000), 0: (11025, 12000, 8000)}
_MPEG1_KBPS = (0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 0)
_MPEG2_KBPS = (0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160, 0)
_LONGEST_MP3_FRAME = 1441


def cut_short(evidence: str) -> BadInput:
    return BadInput(f"the audio file is truncated: {evidence}", _HINT)


def damaged(evidence: str) -> BadInput:
    return BadInput(f"the audio file is corrupt or truncated: {evidence}", _HINT)


def _number(data: bytes, start: int, size: int, order: Literal["little", "big"] = "big") -> int:
    return int.from_bytes(data[start : start + size], order)


def _check_length(promised: int, present: int) -> None:
    if present < promised < _PLACEHOLDER:
        raise cut_short(f"it has {max(present, 0):,} of {promised:,} bytes of sound")


def whole_chunks(data: bytes) -> bytes:
    """Check a WAV or AIFF file, and return it with a length filled in where its writer left zero."""
    order: Literal["little", "big"] = "big" if data[:4] in (b"RIFX", b"FORM") else "little"
    position = 12
    while position + 8 <= len(data):
        name, size, start = data[position : position + 4], _number(data, position + 4, 4, order), position + 8
        if name in (b"data", b"SSND"):
            if data[:4] == b"RF64":
                size = _number(data, 28, 8, order)
            # A file with no samples may have tags after them; its outer length then covers the tags.
            if size == 0 and name == b"data" and _number(data, 4, 4, order) + 8 != len(data):
                return b"".join((data[: position + 4], (len(data) - start).to_bytes(4, order), data[start:]))
            _check_length(size, len(data) - start)
            return data
        if not name.strip(b"\0"):
            break
        # Some writers omit the zero that pads a chunk of odd size.
        position = start + size + (size % 2 and data[start + size : start + size + 1] in b"\0 ")
    raise damaged("it has no chunk of samples")


def check_au(data: bytes) -> None:
    _check_length(_number(data, 8, 4), len(data) - _number(data, 4, 4))


def check_sphere(data: bytes) -> None:
    fields = dict(re.findall(rb"(\w+) -(?:i|s\d) (\d{1,18})\s", data[:1024]))
    count, width = int(fields.get(b"sample_count", 0)), int(fields.get(b"sample_n_bytes", 1))
    if b"shorten" in data[:1024]:
        raise BadInput("this SPHERE file is compressed with shorten", "unpack it with sph2pipe")
    _check_length(count * width * int(fields.get(b"channel_count", 1)), len(data) - 1024)


def flac_length(data: bytes) -> int:
    """The samples in a channel, or zero where the header does not say."""
    return _number(data, 21, 5) & (1 << 36) - 1


def check_ogg(data: bytes) -> None:
    """Every page is there and intact, and the last one closes the stream."""
    position = expected = 0
    while data.startswith(b"OggS", position):
        body = position + 27 + _number(data, position + 26, 1)
        end = body + sum(data[position + 27 : body])
        if end > len(data):
            break
        page = data[position:end]
        # Ogg's CRC is zlib's with the bits of every byte mirrored, and without its inversions.
        crc = zlib.crc32((page[:22] + bytes(4) + page[26:]).translate(_MIRRORED), 0xFFFFFFFF) ^ 0xFFFFFFFF
        if crc.to_bytes(4, "big").translate(_MIRRORED) != page[22:26]:
            raise damaged(f"the page at byte {position:,} fails its checksum")
        if page[14:18] != data[14:18] or (page[5] & 4 and data.startswith(b"OggS", end)):
            raise BadInput("the Ogg file holds several streams", "save each as a file of its own")
        # A recording of a broadcast starts at any page, after headers that count from zero.
        number = _number(page, 18, 4, "little")
        if expected and number != expected:
            raise damaged(f"a page is missing before byte {position:,}")
        if page[5] & 4:
            return
        position, expected = end, number + 1 if any(page[6:14]) else 0
    raise cut_short("its last page is missing")


def check_boxes(data: bytes) -> None:
    """The top-level boxes of an MP4 file end within it."""
    position = 0
    while position + 8 <= len(data):
        size = _number(data, position, 4)
        size = _number(data, position + 8, 8) if size == 1 else size
        if size < 8 or not data[position + 4 : position + 8].isalnum():
            return
        if position + size > len(data):
            raise cut_short(f"it has {len(data):,} of {position + size:,} bytes")
        position += size


def skip_id3(data: bytes, position: int) -> int:
    """The position after any ID3v2 tags that start at `position`, and after their padding."""
    while data.startswith(b"ID3", position) and position + 10 <= len(data):
        size = sum(
            (octet & 0x7F) << 7 * (3 - i) for i, octet in enumerate(data[position + 6 : position + 10])
        )
        position = _skip_zeros(data, position + size + (20 if data[position + 5] & 0x10 else 10))
    return position


def _skip_zeros(data: bytes, position: int) -> int:
    found = _NOT_ZERO.search(data, position)
    return found.start() if found else len(data)


def mp3_frames(data: bytes) -> bytes:
    """The frames of an MP3 file without its tags; nothing if `data` is not MP3.

    Only a file with a Xing or VBRI header says how long it is. Any other is known to be cut when it ends
    within a frame.
    """
    frames: list[bytes] = []
    position = _skip_zeros(data, 0)
    while position < len(data):
        if size := _mp3_frame_size(_number(data, position, 4)):
            if position + size > len(data):
                raise cut_short("it ends within a frame")
            frames.append(data[position : position + size])
            position += size
        elif not frames:
            return b""
        elif data.startswith(b"ID3", position) and position + 10 <= len(data):
            position = skip_id3(data, position)
        elif data.startswith(b"TAG", position):
            position += 128
        elif _only_tags_follow(data, position):
            break
        else:
            raise damaged(f"there is no frame at byte {position:,}")
    if frames and len(frames) < (promised := _promised_mp3_frames(frames[0])):
        raise cut_short(f"it has {len(frames):,} of {promised:,} frames")
    return b"".join(frames)


def _mp3_frame_size(header: int) -> int:
    version, rate = header >> 19 & 3, header >> 10 & 3
    if header & 0xFFE60000 != 0xFFE20000 or version == 1 or rate == 3:
        return 0
    factor, table = (144_000, _MPEG1_KBPS) if version == 3 else (72_000, _MPEG2_KBPS)
    kbps = table[header >> 12 & 15]
    return kbps and factor * kbps // _MP3_RATES[version][rate] + (header >> 9 & 1)


def _promised_mp3_frames(first: bytes) -> int:
    """LAME and FFmpeg leave the header's own frame out of the count; other encoders may include it."""
    if found := re.search(rb"(?:Xing|Info)\0\0\0[\x01\x03\x05\x07\x09\x0b\x0d\x0f]", first[:48]):
        return _number(first, found.end(), 4) + bool(re.search(rb"LAME|Lav[cf]", first))
    return _number(first, 50, 4) if first[36:40] == b"VBRI" else 0


def _only_tags_follow(data: bytes, position: int) -> bool:
    start = _skip_zeros(data, position)
    if start - position > _LONGEST_MP3_FRAME:
        return False
    is_id3v1 = len(data) - start == 128 and data.startswith(b"TAG", start)
    return start == len(data) or is_id3v1 or data.startswith((b"APETAGEX", b"LYRICSBEGIN"), start)
