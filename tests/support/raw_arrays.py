"""Writes arrays in the raw formats of public datasets."""

import io
import struct

import numpy as np


def idx(array):
    return struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape) + array.astype("u1").tobytes()


def norb(array):
    magic, dtype = (0x1E3D4C55, "u1") if array.dtype == np.uint8 else (0x1E3D4C54, "<i4")
    sizes = [*array.shape, *[1] * (3 - array.ndim)]
    return np.array([magic, array.ndim, *sizes], "<i4").tobytes() + array.astype(dtype).tobytes()


def npy(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


def npz(**arrays):
    buffer = io.BytesIO()
    np.savez_compressed(buffer, **arrays)
    return buffer.getvalue()


def hdf5(arrays, chunk_rows=2):
    import h5py

    buffer = io.BytesIO()
    with h5py.File(buffer, "w") as file:
        for name, array in arrays.items():
            chunks = (min(chunk_rows, len(array)), *array.shape[1:])
            file.create_dataset(name, data=array, chunks=chunks, compression="gzip", compression_opts=1)
    return buffer.getvalue()


def compressed_mat(**variables):
    import scipy.io

    buffer = io.BytesIO()
    scipy.io.savemat(buffer, variables, do_compression=True)
    return buffer.getvalue()


def cifar_planes(images):
    """Each image as 1024 red, 1024 green and 1024 blue bytes."""
    return np.array(
        [np.concatenate([image[:, :, colour].ravel() for colour in range(3)]) for image in images]
    )


def cifar_records(images, *labels):
    return np.column_stack([*labels, cifar_planes(images)]).astype("u1").tobytes()


def python2_pickle(data, **lists):
    """A dict with a 2-D uint8 array and lists of small integers, opcode for opcode as Python 2 pickles it."""

    def text(value):
        return b"T" + struct.pack("<i", len(value)) + value

    shape = b"".join(b"J" + struct.pack("<i", side) for side in data.shape) + b"\x86"
    dtype = b"cnumpy\ndtype\nU\x02u1K\x00K\x01\x87R(K\x03U\x01|NNNJ\xff\xff\xff\xffJ\xff\xff\xff\xffK\x00tb"
    empty = b"cnumpy.core.multiarray\n_reconstruct\ncnumpy\nndarray\nK\x00\x85U\x01b\x87R"
    items = text(b"data") + empty + b"(K\x01" + shape + dtype + b"\x89" + text(data.tobytes()) + b"tb"
    for key, values in lists.items():
        items += text(key.encode()) + b"](" + b"".join(b"K" + bytes([value]) for value in values) + b"e"
    return b"\x80\x02}(" + items + b"u."
