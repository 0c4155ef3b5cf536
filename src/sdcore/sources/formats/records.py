"""Files of equal-sized records of bytes, with no header."""

import math

import numpy as np

from sdcore.errors import SourceError
from sdcore.sources.archives.member import Member
from sdcore.sources.archives.streams import DAMAGE_HINT
from sdcore.sources.formats.raw_arrays import RawArray, streamed


def read_records(member: Member, *shape: int) -> RawArray:
    rows, rest = divmod(member.size, math.prod(shape))
    if rest:
        raise SourceError(
            f"{member.where} has {member.size} bytes, which is not whole records of {math.prod(shape)}",
            DAMAGE_HINT,
        )
    return streamed(member.open(), member.where, (rows, *shape), np.dtype(np.uint8))
