"""HDF5 files that keep each example as a dataset of its own."""

from collections.abc import Iterator

import numpy as np

from sdcore.errors import SourceError
from sdcore.extras import require
from sdcore.sources.archives import Member
from sdcore.sources.archives.streams import reading


def group_arrays(member: Member, group: str) -> Iterator[tuple[str, np.ndarray]]:
    """The name and values of each dataset in `group`, sorted by name."""
    h5py = require("h5py", "hdf5")
    with reading(member.where), h5py.File(member.path or member.open(), "r", locking=False) as file:
        if not isinstance(datasets := file.get(group), h5py.Group):
            raise SourceError(f"{member.where} has no group {group}", "use the file as it was published")
        for name in sorted(datasets):
            yield name, datasets[name][()]
