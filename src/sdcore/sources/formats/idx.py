"""IDX, the format of MNIST: a big-endian header and then the values, gzipped or not."""

import struct

import numpy as np

from sdcore.errors import SourceError
from sdcore.sources.archives.member import Member
from sdcore.sources.archives.streams import decompressed
from sdcore.sources.formats.raw_arrays import WRONG_FILE_HINT, RawArray, read_header, streamed

_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}


def read_idx(member: Member) -> RawArray:
    stream, where = decompressed(member.open()), member.where
    magic = read_header(stream, 4, where)
    zeros, kind, axes = struct.unpack(">HBB", magic)
    if zeros or kind not in _TYPES:
        raise SourceError(f"{where} is not an IDX file: it starts with {magic!r}", WRONG_FILE_HINT)
    shape = struct.unpack(f">{axes}I", read_header(stream, 4 * axes, where))
    return streamed(stream, where, shape, np.dtype(_TYPES[kind]))
