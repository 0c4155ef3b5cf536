"""Writes RAR 4 archives with stored members, since no free tool makes RAR files."""

import struct
import zlib


def _block(kind, flags, body):
    header = struct.pack("<BHH", kind, flags, 7 + len(body)) + body
    return struct.pack("<H", zlib.crc32(header) & 0xFFFF) + header


def rar_bytes(files):
    """`files` maps ASCII names to their bytes."""
    blocks = [b"Rar!\x1a\x07\x00", _block(0x73, 0, bytes(6))]
    for name, content in files.items():
        stored = name.replace("/", "\\").encode("ascii")
        size, made_on_unix, version, no_compression, mode = len(content), 3, 20, 0x30, 0o100644
        fields = size, size, made_on_unix, zlib.crc32(content), 0x5A210000, version, no_compression
        blocks += [
            _block(0x74, 0x8000, struct.pack("<IIBIIBBHI", *fields, len(stored), mode) + stored),
            content,
        ]
    return b"".join([*blocks, _block(0x7B, 0x4000, b"")])
