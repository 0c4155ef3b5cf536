"""`--read-as arrays`: npy, npz and HDF5."""

import io
import tracemalloc

import numpy as np
import pytest

import sdcore
from support.catalogue import under, write_archive
from support.own_data import prepared, rows, write_files

X = np.random.default_rng(0).integers(0, 256, (5, 6, 7, 3), dtype=np.uint8)
Y = np.array([2, 0, 1, 1, 0])


def npy(array):
    out = io.BytesIO()
    np.save(out, array)
    return out.getvalue()


def npz(*unnamed, **arrays):
    out = io.BytesIO()
    np.savez_compressed(out, *unnamed, **arrays)
    return out.getvalue()


def hdf5(**arrays):
    out = io.BytesIO()
    with pytest.importorskip("h5py").File(out, "w") as file:
        for name, array in arrays.items():
            file.create_dataset(name.replace("__", "/"), data=array, compression="gzip")
    return out.getvalue()


def built(tmp_path, files, **options):
    return prepared(write_files(tmp_path / "data", files), **options)


def column(dataset, name):
    return np.array([row[name] for row in dataset.with_format("numpy")])


TRAIN, TEST = slice(3), slice(3, 5)
KERAS = {"x_train": X[TRAIN], "y_train": Y[TRAIN], "x_test": X[TEST], "y_test": Y[TEST]}
LAYOUTS = {
    "keras": lambda: {"a.npz": npz(**KERAS)},
    "medmnist": lambda: {
        "a.npz": npz(
            train_images=X[TRAIN], train_labels=Y[TRAIN, None], test_images=X[TEST], test_labels=Y[TEST, None]
        )
    },
    "loose": lambda: {f"{name.capitalize().replace('_', '')}.npy": npy(a) for name, a in KERAS.items()},
    "folders": lambda: {f"{name[2:]}/{name[0]}.npy": npy(np.asfortranarray(a)) for name, a in KERAS.items()},
    "a file a split": lambda: {
        "train.npz": npz(X=X[TRAIN], y=Y[TRAIN] * 1.0),
        "test.npz": npz(X=X[TEST], y=Y[TEST]),
    },
    "a file an array": lambda: {
        f"k49-{name[2:]}-{'imgs' if name[0] == 'x' else 'labels'}.npz": npz(a) for name, a in KERAS.items()
    },
    "shards": lambda: {
        f"{'train' if n < 3 else 'test'}-part{n + 8}.npz": npz(x=X[[n]], y=Y[[n]]) for n in range(5)
    },
    "channels first": lambda: {
        "a.npz": npz(**{n: a.transpose(0, 3, 1, 2) if a.ndim > 1 else a for n, a in KERAS.items()})
    },
    "hdf5": lambda: {"a.h5": hdf5(**KERAS)},
    "hdf5 groups": lambda: {
        "a.hdf5": hdf5(train__data=X[TRAIN], train__target=Y[TRAIN], test__data=X[TEST], test__target=Y[TEST])
    },
}


def assert_right(splits):
    assert list(splits) == ["train", "test"]
    for split, part in (("train", TRAIN), ("test", TEST)):
        assert splits[split].column_names == ["image", "label"]
        assert splits[split].features["label"].names == ["0", "1", "2"]
        np.testing.assert_array_equal(column(splits[split], "image"), X[part])
        np.testing.assert_array_equal(column(splits[split], "label"), Y[part])


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_usual_layouts(tmp_path, layout):
    assert_right(built(tmp_path, LAYOUTS[layout]()))


@pytest.mark.parametrize("layout", ["keras", "hdf5"])
@pytest.mark.parametrize("packing", [None, "data.zip", "data.tar.gz"])
def test_one_file_alone_or_in_an_archive(tmp_path, layout, packing):
    files = LAYOUTS[layout]()
    if packing:
        write_archive(tmp_path / packing, under("top", files))
    assert_right(prepared(write_files(tmp_path, files) / (packing or next(iter(files)))))


def test_flags_choose_arrays_and_the_rest_are_columns(tmp_path):
    signals = np.linspace(-1, 1, 20, dtype=">f4").reshape(5, 4)
    files = {
        "a.npz": npz(ecg=signals, eeg=signals * 2, kind=np.array(list("babca")), age=Y + 0.5, mean=[1, 2])
    }
    with pytest.raises(sdcore.SourceError, match="ecg, eeg may be the examples"):
        built(tmp_path, files)
    with pytest.warns(sdcore.DataWarning, match=r"left out arrays.*mean in a\.npz"):
        dataset = built(tmp_path, files, media="eeg", label="kind")["train"]
    assert dataset.column_names == ["eeg", "label", "ecg", "age"]
    assert dataset.features["label"].names == ["a", "b", "c"]
    assert rows(dataset, "label", "age")[:2] == [(1, 2.5), (0, 0.5)]
    np.testing.assert_array_equal(column(dataset, "eeg"), signals * 2)


@pytest.mark.parametrize("labels", [np.eye(5, dtype=np.float32), Y / 4, Y + 1990])
def test_a_label_that_is_no_class_stays_as_it_is(tmp_path, labels):
    dataset = built(tmp_path, {"X.npy": npy(X / 255), "y.npy": npy(labels)})["train"]
    np.testing.assert_array_equal(column(dataset, "label"), labels)
    np.testing.assert_array_equal(column(dataset, "x"), X / 255)


def test_class_names_and_a_test_split_without_labels(tmp_path):
    names = np.array([b"ant", b"bee", b"cow"])
    splits = built(
        tmp_path, {"a.h5": hdf5(train_set_x=X, train_set_y=Y, test_set_x=X[:1], list_classes=names)}
    )
    assert splits["train"].features["label"].names == ["ant", "bee", "cow"]
    assert (list(splits["train"]["label"]), list(splits["test"]["label"])) == (Y.tolist(), [-1])


def test_a_label_for_each_pixel_is_a_mask(tmp_path):
    masks = X[..., :1].astype(np.int64) % 4
    splits = built(tmp_path, {"a.npz": npz(x_train=X, y_train=masks, x_test=X[:1])})
    assert splits["train"].features["mask"] == sdcore.Nullable(sdcore.Mask())
    np.testing.assert_array_equal(column(splits["train"], "mask"), masks[..., 0])
    assert splits["test"][0]["mask"] is None


REFUSED = {
    "pickled": ({"X.npy": npy(X), "y.npy": npy(Y.astype(object))}, r"y\.npy holds Python objects"),
    "short": ({"X.npy": npy(X), "y.npy": npy(Y[:4])}, r"X\.npy has 5 rows, but y\.npy has 4"),
    "cut": ({"X.npy": npy(X)[:-1]}, "ends after 4 of its 5 rows"),
    "unlike": ({"x_train.npy": npy(X), "x_test.npy": npy(X[:, :2])}, r"but x_test\.npy is uint8 \(5, 2"),
    "one picture": ({"photo.npy": npy(np.zeros((9, 8, 3), np.uint8))}, "looks like one picture"),
    "sparse": ({"m.npz": npz(data=Y, indices=Y, indptr=Y, format=np.array(b"csr"))}, "sparse matrix"),
    "a file an example": ({f"cat/{n}.npy": npy(X[n]) for n in range(2)}, "may each be one example"),
    "an npz an example": ({f"case{n}.npz": npz(image=X[n]) for n in range(2)}, "may each be one example"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_what_cannot_be_read_rightly_is_refused(tmp_path, case):
    files, cause = REFUSED[case]
    with pytest.raises(sdcore.SourceError, match=cause):
        built(tmp_path, files)


def test_a_large_array_is_never_held_whole(tmp_path):
    shape = (4096, 256, 256)
    np.lib.format.open_memmap(tmp_path / "X.npy", "w+", np.uint8, shape).flush()
    tracemalloc.start()
    try:
        sdcore.prepare(tmp_path / "X.npy", name="data", workers=1, limit=2048)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert len(sdcore.load("data@arrow-limit2048", split="train")) == 2048 and peak < 100 << 20


def test_a_pointer_of_git_lfs_is_named(tmp_path):
    (tmp_path / "train.h5").write_text("version https://git-lfs.github.com/spec/v1\nsize 1085680\n")
    with pytest.raises(sdcore.SourceError, match="git lfs pull"):
        sdcore.prepare(tmp_path / "train.h5", dry_run=True)
