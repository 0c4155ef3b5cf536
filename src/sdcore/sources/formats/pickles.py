"""Pickled dicts of byte arrays and lists, as CIFAR's python packaging has, read without running their code.

The pickle gets inert stand-ins even for NumPy's constructors, which trust what they are given.
"""

import io
import pickle
from typing import Any

import numpy as np

from sdcore.errors import SourceError
from sdcore.sources.archives.member import Member
from sdcore.sources.archives.streams import reading
from sdcore.sources.formats.raw_arrays import WRONG_FILE_HINT, RawArray

MAX_PICKLE_BYTES = 256 << 20
_ALLOWED = {
    ("_codecs", "encode"),
    ("numpy", "dtype"),
    ("numpy", "ndarray"),
    *((f"numpy.{core}.multiarray", "_reconstruct") for core in ("core", "_core")),
    *((f"numpy.{core}.numeric", "_frombuffer") for core in ("core", "_core")),
}


class _Call:
    """What the pickle would have called, and with what."""

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments
        self.state: Any = None

    def __setstate__(self, state: Any) -> None:
        self.state = state


# The Python implementation, since the C one allocates whatever size of memo a pickle asks for.
class _Unpickler(pickle._Unpickler):
    def _load_bytearray(self: Any) -> None:
        """Python's own fills as much memory as the pickle asks for, before it reads."""
        self.append(self.read(int.from_bytes(self.read(8), "little")))

    dispatch = {**pickle._Unpickler.dispatch, pickle.BYTEARRAY8[0]: _load_bytearray}

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) not in _ALLOWED:
            raise pickle.UnpicklingError(
                f"it asks to run {f'{module}.{name}'!r}, and sd runs no pickled code"
            )
        # A new class each time, because a pickle can set attributes on what it gets.
        return type(name, (_Call,), {})


def read_pickled(member: Member, *keys: str) -> list[RawArray]:
    where = member.where
    if member.size > MAX_PICKLE_BYTES:
        raise SourceError(f"{where} is larger than the {MAX_PICKLE_BYTES} bytes of a pickle", WRONG_FILE_HINT)
    with reading(where):
        try:
            # From memory, where a read of a size that the pickle makes up allocates only what is there.
            content = _Unpickler(io.BytesIO(member.read()), encoding="bytes").load()
            values = (
                {_text(key): value for key, value in content.items()} if isinstance(content, dict) else {}
            )
            if absent := [key for key in keys if key not in values]:
                raise SourceError(f"{where} has no entry {absent[0]}", WRONG_FILE_HINT)
            return [RawArray.of(_array(values[key]), f"{key} in {where}") for key in keys]
        except (TypeError, AttributeError, MemoryError) as error:
            # A pickle is a program, so here it is the data that makes a wrong call.
            raise ValueError(error) from error


def _text(value: Any) -> Any:
    return value.decode("latin-1") if isinstance(value, bytes) else value


def _array(value: Any) -> np.ndarray:
    if isinstance(value, list) and all(type(item) is int for item in value):
        return np.array(value, np.int64)
    match type(value).__name__:
        case "_reconstruct":
            _, shape, dtype, column_major, content = value.state
        case "_frombuffer":
            content, dtype, shape, order = value.arguments[:4]
            column_major = order == "F"
        case _:
            raise ValueError("an entry is neither an array nor a list of integers")
    if _text(dtype.arguments[0]) != "u1":
        raise ValueError("an array does not hold bytes")
    if isinstance(content, _Call):
        # Python 3 writes bytes as Latin-1 text in the protocols that Python 2 reads.
        content = content.arguments[0].encode("latin-1")
    return np.frombuffer(content, np.uint8).reshape(shape, order="F" if column_major else "C")
