"""NumPy's .npy and .npz files, streamed. Pickled objects are refused."""

import io
from dataclasses import replace

import numpy as np
from numpy.lib import format as npy_format

from sdcore.errors import SourceError
from sdcore.sources.archives.member import Member
from sdcore.sources.archives.streams import reading
from sdcore.sources.formats.raw_arrays import WRONG_FILE_HINT, RawArray, streamed


def npy_header(stream: io.BufferedReader, where: str) -> tuple[tuple[int, ...], bool, np.dtype]:
    """The shape, whether it is column-major, and the type. The stream is left at the first value."""
    with reading(where):
        # From a sample, because NumPy reads a header of whatever length the file claims.
        head = io.BytesIO(stream.peek(1))
        old = npy_format.read_magic(head) == (1, 0)
        header = (npy_format.read_array_header_1_0 if old else npy_format.read_array_header_2_0)(head)
        stream.seek(head.tell())
    return header


def read_npy(member: Member, kinds: str = "biuf") -> RawArray:
    stream, where = member.open(), member.where
    shape, column_major, dtype = npy_header(stream, where)
    if dtype.kind not in kinds:
        raise SourceError(f"{where} holds {dtype} values, not numbers", WRONG_FILE_HINT)
    if column_major:
        # Every row is spread over the whole file.
        values = streamed(stream, where, shape[::-1], dtype).whole()
        return RawArray.of(values.T, where)
    return streamed(stream, where, shape, dtype)


def read_npz(member: Member, key: str) -> RawArray:
    found = []
    for inner in member.members():
        if inner.name == f"{key}.npy":
            return replace(read_npy(inner), where=f"{key} in {member.where}")
        found.append(inner.stem)
    raise SourceError(f"{member.where} has no array {key}, only {', '.join(found[:12])}", WRONG_FILE_HINT)
