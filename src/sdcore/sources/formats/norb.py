"""NORB's matrix files, gzipped or not. They end in `.mat` but are not MATLAB's."""

import struct

import numpy as np

from sdcore.errors import SourceError
from sdcore.sources.archives.member import Member
from sdcore.sources.archives.streams import decompressed
from sdcore.sources.formats.raw_arrays import MAX_AXES, WRONG_FILE_HINT, RawArray, read_header, streamed

_TYPES = {0x1E3D4C55: "u1", 0x1E3D4C54: "<i4"}


def read_norb(member: Member) -> RawArray:
    stream, where = decompressed(member.open()), member.where
    magic, axes = struct.unpack("<II", read_header(stream, 8, where))
    if magic not in _TYPES or axes > MAX_AXES:
        raise SourceError(f"{where} is not a NORB matrix of bytes or integers", WRONG_FILE_HINT)
    # The header has room for three sizes even where the array has fewer axes.
    slots = max(3, axes)
    sizes = struct.unpack(f"<{slots}I", read_header(stream, 4 * slots, where))
    return streamed(stream, where, sizes[:axes], np.dtype(_TYPES[magic]))
