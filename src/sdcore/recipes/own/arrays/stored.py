"""Lists the arrays of npy, npz and HDF5 files from their headers, and opens them. Nothing is unpickled."""

import math
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sdcore.errors import SourceError
from sdcore.extras import require
from sdcore.recipes.own.listing import Entry, as_text
from sdcore.sources.archives import Member
from sdcore.sources.archives.streams import reading
from sdcore.sources.formats.hdf5 import in_slabs
from sdcore.sources.formats.npy import npy_header, read_npy
from sdcore.sources.formats.raw_arrays import RawArray

_TEXT = np.dtype("U1")


@dataclass(frozen=True)
class Stored:
    """`key` is its name in the file, if it has one. `flaw` says why it cannot be read, if so."""

    file: str
    key: str
    shape: tuple[int, ...]
    dtype: np.dtype
    flaw: str = ""

    @property
    def shown(self) -> str:
        return f"{self.key} in {as_text(self.file)}" if self.key else as_text(self.file)

    @property
    def is_text(self) -> bool:
        return self.dtype.kind in "SU"

    @property
    def is_flat(self) -> bool:
        """Whether each row has one value."""
        return math.prod(self.shape[1:]) == 1


def listed(entry: Entry) -> Iterator[Stored]:
    member = entry.member
    if member.size < 1024 and member.read().startswith(b"version https://git-lfs"):
        raise SourceError(
            f"{member.where} is a pointer of Git LFS, not the data", "run `git lfs pull` in the clone"
        )
    if member.suffix in (".npy", ".npz"):
        for inner in member.members() if member.suffix == ".npz" else [member]:
            shape, _, dtype = npy_header(inner.open(), inner.where)
            key = "" if inner is member else inner.name.removesuffix(".npy")
            yield _checked(Stored(entry.name, key, shape, dtype))
        return
    h5py, found = require("h5py", "hdf5"), []

    def note(key: str, item: Any) -> None:
        if isinstance(item, h5py.Dataset):
            dtype = _TEXT if h5py.check_string_dtype(item.dtype) else item.dtype
            # HDF5 reads zeros in place of such a file when it is missing.
            flaw = "keeps its values in other files" if item.is_virtual or item.external else ""
            found.append(_checked(Stored(entry.name, key, item.shape or (), dtype, flaw)))

    with reading(member.where), _hdf5(member) as file:
        file.visititems(note)
        found += (
            Stored(entry.name, key, (), _TEXT, "is a link to another file")
            for key in file
            if isinstance(file.get(key, getlink=True), h5py.ExternalLink)
        )
    yield from found


def _checked(array: Stored) -> Stored:
    if array.dtype.hasobject:
        return replace(array, flaw="holds Python objects or lists, which are never unpickled")
    if array.is_text and not array.is_flat:
        return replace(array, flaw="holds several texts in each row")
    if not array.is_text and (array.dtype.kind not in "biuf" or array.dtype.itemsize > 8):
        return replace(array, flaw=f"holds {array.dtype} values")
    return array


def opened(member: Member, array: Stored, stack: ExitStack) -> RawArray:
    """It can be read while `stack` is open."""
    if member.suffix not in (".npy", ".npz"):
        with reading(member.where):
            dataset = stack.enter_context(_hdf5(member))[array.key]
        return in_slabs(dataset, array.shown)
    if member.path and not array.key and npy_header(member.open(), member.where)[1]:
        # Each row is spread over the whole file, as in what pandas gives.
        with reading(member.where):
            return RawArray.of(np.load(member.path, mmap_mode="r", allow_pickle=False), array.shown)
    if array.key:
        member = next(inner for inner in member.members() if inner.name.removesuffix(".npy") == array.key)
    return replace(read_npy(member, "biufSU"), where=array.shown)


def _hdf5(member: Member) -> Any:
    # HDF5's own locks fail on read-only and cluster mounts.
    return require("h5py", "hdf5").File(member.path or member.open(), "r", locking=False)
