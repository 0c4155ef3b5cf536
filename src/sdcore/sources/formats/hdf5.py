"""HDF5 datasets, read in slabs that follow their chunks."""

import math
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np

from sdcore.errors import SourceError
from sdcore.extras import require
from sdcore.sources.archives.member import Member
from sdcore.sources.archives.streams import compression_of, decompressed, reading
from sdcore.sources.formats.raw_arrays import WRONG_FILE_HINT, RawArray

_MAX_SLAB_BYTES = 384 << 20


def opens_in_place(member: Member) -> bool:
    """Whether it is a loose HDF5 file, which every worker can open for itself."""
    return member.path is not None and member.open().peek(8).startswith(b"\x89HDF")


@contextmanager
def open_hdf5(member: Member, *names: str) -> Iterator[list[RawArray]]:
    """The named datasets. HDF5 needs random access, so a packed file is first copied to a temporary one."""
    h5py = require("h5py", "hdf5")
    with ExitStack() as stack:
        source: Any = member.path
        if source is None or compression_of(member.open().peek(8)):
            source = stack.enter_context(tempfile.TemporaryFile())
            _unpack(member, source)
        with reading(member.where):
            # HDF5's own locks fail on read-only and cluster mounts.
            file = stack.enter_context(h5py.File(source, "r", locking=False))
            datasets = [file.get(name) for name in names]
        for name, dataset in zip(names, datasets, strict=True):
            if not isinstance(dataset, h5py.Dataset) or dataset.dtype.kind not in "biuf" or not dataset.shape:
                raise SourceError(f"{member.where} has no array of numbers named {name}", WRONG_FILE_HINT)
        yield [in_slabs(d, f"{name} in {member.where}") for name, d in zip(names, datasets, strict=True)]


def _unpack(member: Member, copy: Any) -> None:
    with reading(member.where):
        try:
            shutil.copyfileobj(decompressed(member.open()), copy, 1 << 20)
            copy.flush()
        except OSError as error:
            if error.errno is None:
                raise
            raise SourceError(
                f"cannot unpack {member.where} into {tempfile.gettempdir()}: {error.strerror}",
                "set TMPDIR to a larger disk, or unpack the file and pass it to --source",
            ) from error


def in_slabs(dataset: Any, where: str) -> RawArray:
    """A chunk often spans thousands of rows, and any read that touches it inflates all of it."""
    row_bytes = math.prod(dataset.shape[1:]) * dataset.dtype.itemsize
    stride = max(1, min(dataset.chunks[0], _MAX_SLAB_BYTES // max(row_bytes, 1))) if dataset.chunks else 1
    slab, slab_start = np.empty(0), 0

    def read(start: int, stop: int) -> np.ndarray:
        nonlocal slab, slab_start
        pieces = []
        while start < stop:
            if not slab_start <= start < slab_start + len(slab):
                slab, slab_start = np.empty(0), start - start % stride
                with reading(where):
                    slab = dataset[slab_start : max(slab_start + stride, stop - stop % stride)]
            # A copy, so that a batch in flight does not keep the slab alive.
            pieces.append(slab[start - slab_start : stop - slab_start].copy())
            start += len(pieces[-1])
        return pieces[0] if len(pieces) == 1 else np.concatenate(pieces)

    return RawArray(where, dataset.shape, row_bytes, read, stride)
