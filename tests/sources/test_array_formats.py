import gzip
import io
import os
import pickle
import struct
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

from sdcore.errors import SourceError
from sdcore.sources.archives.member import PackedFile
from sdcore.sources.archives.names import Stored
from sdcore.sources.archives.picking import in_order
from sdcore.sources.formats.csv_pixels import read_csv_pixels
from sdcore.sources.formats.hdf5 import open_hdf5
from sdcore.sources.formats.idx import read_idx
from sdcore.sources.formats.mat_arrays import read_mat
from sdcore.sources.formats.norb import read_norb
from sdcore.sources.formats.npy import read_npy, read_npz
from sdcore.sources.formats.pickles import read_pickled
from sdcore.sources.formats.raw_arrays import RawArray, column_batches, row_ranges
from sdcore.sources.formats.records import read_records
from support.catalogue import mat, pixels, write_archive
from support.raw_arrays import compressed_mat, hdf5, idx, norb, npy, npz, python2_pickle

ARRAY = pixels(0, 7, 5)
fuzz = settings(max_examples=150, deadline=None, database=None, derandomize=True)


def file_of(content):
    stream = io.BytesIO(content)
    return PackedFile(Stored("data", lambda: stream, len(content), "by byte"), "test", 1)


def hdf5_whole(member):
    with open_hdf5(member, "x") as [array]:
        return RawArray.of(array.whole(), array.where)


FORMATS = {
    "idx": (idx, read_idx),
    "idx.gz": (lambda array: gzip.compress(idx(array), 1, mtime=0), read_idx),
    "norb": (norb, read_norb),
    "npy": (npy, read_npy),
    "column-major npy": (lambda array: npy(np.asfortranarray(array)), read_npy),
    "npz": (lambda array: npz(x=array), lambda file: read_npz(file, "x")),
    "mat": (lambda array: mat(other=1, x=array.T), lambda file: read_mat(file, "x")),
    "compressed mat": (lambda array: compressed_mat(other=1, x=array.T), lambda file: read_mat(file, "x")),
    "pickle": (python2_pickle, lambda file: read_pickled(file, "data")[0]),
    "hdf5": (lambda array: hdf5({"x": array}), hdf5_whole),
}


@pytest.mark.parametrize("name", FORMATS)
def test_an_array_comes_back_and_a_cut_file_fails_by_name(name):
    write, read = FORMATS[name]
    content = write(ARRAY)
    np.testing.assert_array_equal(read(file_of(content)).whole(), ARRAY)
    # The last bytes of a MAT file are padding.
    for length in range(0, len(content) - 7, len(content) // 40):
        with pytest.raises(SourceError, match="data in test"):
            read(file_of(content[:length])).whole()


def read_or_refuse(read, content):
    """The array or None, with memory in proportion to the input."""
    tracemalloc.start()
    try:
        return read(file_of(content)).whole()
    except SourceError as error:
        assert "data in test" in error.message
        assert error.hint
        return None
    finally:
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 100e6


sides = st.one_of(st.integers(0, 4), st.sampled_from([28, 60_000, 2**26, 2**31, 2**32 - 1]))
headers = st.builds(
    lambda kind, shape: struct.pack(f">HBB{len(shape)}I", 0, kind, len(shape), *shape),
    st.sampled_from([8, 9, 11, 12, 13, 14, 0, 255]),
    st.one_of(st.lists(sides, max_size=4), st.just([1] * 255)),
)


@settings(fuzz, max_examples=500)
@given(
    st.one_of(headers, st.binary(max_size=12), st.just(b"\x1f\x8b\x08")),
    st.binary(max_size=16),
    st.booleans(),
)
def test_idx_gives_exactly_the_stored_values_or_a_clear_error(header, body, packed):
    content = header + body
    array = read_or_refuse(read_idx, gzip.compress(content) if packed else content)
    if array is not None:
        values = array.astype(array.dtype.newbyteorder(">")).tobytes()
        assert content[3:] == struct.pack(f">B{array.ndim}I", array.ndim, *array.shape) + values


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", [name for name in FORMATS if name != "hdf5" and "mat" not in name])
@fuzz
@given(changes=st.dictionaries(st.integers(0, 400), st.integers(0, 255), min_size=1, max_size=3))
def test_changed_bytes_give_an_array_or_a_clear_error(name, changes):
    write, read = FORMATS[name]
    content = bytearray(write(ARRAY))
    for position, value in changes.items():
        content[position % len(content)] = value
    array = read_or_refuse(read, bytes(content))
    assert array is None or array.nbytes <= len(content)


@pytest.mark.parametrize("name", ["idx.gz", "npz"])
def test_memory_stays_far_below_the_arrays_size(name):
    write, read = FORMATS[name]
    content = write(np.ones((6000, 10_000), np.uint8))
    tracemalloc.start()
    total = sum(np.count_nonzero(batch["x"]) for _, batch in column_batches({"x": read(file_of(content))}))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert total == 60e6
    assert peak < 30e6


def test_files_that_do_not_belong_together_are_named():
    images = read_idx(file_of(idx(ARRAY)))
    with pytest.raises(SourceError, match=r"\(7, 5\), not \(N, 28, 28\)"):
        images.expect(28, 28)
    with pytest.raises(SourceError, match=r"not \(N\)"):
        images.labels()
    with pytest.raises(SourceError, match="has 7 rows, but labels has 6"):
        next(column_batches({"image": images, "label": RawArray.of(np.arange(6), "labels")}))
    with pytest.raises(SourceError, match="goes on after the 7 rows"):
        read_idx(file_of(idx(ARRAY) + b"\0")).whole()
    with pytest.raises(SourceError, match="not whole records of 3073"):
        read_records(file_of(bytes(4000)), 3073)
    with pytest.raises(SourceError, match="not whole numbers"):
        RawArray.of(np.array([1, 2.5]), "labels").labels()
    with pytest.raises(SourceError, match="has no array y, only x"):
        read_npz(file_of(npz(x=ARRAY)), "y")


def test_hdf5_parts_follow_the_chunks_and_cover_every_row(monkeypatch):
    monkeypatch.setattr("sdcore.sources.formats.raw_arrays._PART_BYTES", 35)
    monkeypatch.setattr("sdcore.sources.formats.raw_arrays._PIECE_BYTES", 20)
    array = pixels(1, 20, 5)
    with open_hdf5(file_of(gzip.compress(hdf5({"x": array}, chunk_rows=3))), "x") as [stored]:
        parts = row_ranges(stored)
        batches = [batch["x"] for part in parts for _, batch in column_batches({"x": stored}, part)]
    assert [part.start for part in parts] == [0, 6, 12, 18]
    np.testing.assert_array_equal(np.concatenate(batches), array)


class MakesFolder:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


def test_pickled_code_never_runs(tmp_path):
    payload = MakesFolder(tmp_path / "ran")
    with pytest.raises(SourceError, match="runs no pickled code"):
        read_pickled(file_of(pickle.dumps({"data": payload})), "data")
    with pytest.raises(SourceError, match="not numbers"):
        read_npy(file_of(npy(np.array([payload]))))
    with pytest.raises(SourceError, match="does not hold bytes"):
        read_pickled(file_of(pickle.dumps({"data": np.array([None])})), "data")
    assert not payload.path.exists()


@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_a_batch_that_python_3_pickled_again_reads_the_same(protocol):
    content = pickle.dumps({"data": np.asfortranarray(ARRAY), "labels": [3, 300]}, protocol)
    data, labels = read_pickled(file_of(content), "data", "labels")
    assert (data.whole().tolist(), labels.whole().tolist()) == (ARRAY.tolist(), [3, 300])


@pytest.mark.parametrize(
    "text", ["1,2\n3,255", "\ufeff1,2\r\n\r\n3,255\r\n", '"1", 2\n3,"255"\n', "1.0,2\n3,2.55e2"]
)
def test_csv_pixels_as_editors_save_them(text):
    assert read_csv_pixels(file_of(text.encode()), 2).whole().tolist() == [[1, 2], [3, 255]]


@pytest.mark.parametrize("line", ["3,256", "3,-1", "3,", "3", "3;4", "3,0.5", "3,nan", "a,b"])
def test_a_bad_line_of_pixels_is_named(line):
    with pytest.raises(SourceError, match=r"data in test.*Row #2"):
        read_csv_pixels(file_of(f"1,2\n{line}\n".encode()), 2)


@pytest.mark.parametrize("name", ["a.zip", "a.tar", "a.tar.gz", "a.rar"])
def test_named_files_come_in_the_order_asked_for(name, tmp_path):
    write_archive(tmp_path / name, {f"top/{letter}": letter * 3 for letter in "cxbda"})
    picked = in_order(tmp_path / name, {"one": ["a", ("b.bin", "b"), "c"], "two": ["d"]})
    assert [(group, file.text()) for group, file in picked] == [
        ("two", "ddd"),
        *[("one", text) for text in ("aaa", "bbb", "ccc")],
    ]
    with pytest.raises(SourceError, match=r"holds no e\.bin or e"):
        list(in_order(tmp_path / name, {"one": ["a", ("e.bin", "e")]}))
