"""Image datasets that arrive as arrays."""

import gzip
import io
from functools import partial

import numpy as np
import PIL.Image

from support.catalogue import Case, Label, Rows, mat, pixels, write_archive
from support.environment import FASHION_MNIST, need_path
from support.raw_arrays import (
    cifar_planes,
    cifar_records,
    compressed_mat,
    hdf5,
    idx,
    norb,
    npy,
    npz,
    python2_pickle,
)


def rows(**columns):
    return [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]


def indices(labels):
    return np.array([label.index for label in labels])


def write_files(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(gzip.compress(content, 1) if name.endswith(".gz") else content)


def write_packed(folder, archive, files, unpacked):
    write_files(folder, files) if unpacked else write_archive(folder / archive, files)


def mnist(first, last, folder, packaging=".gz"):
    labels, expected = [Label(9, last), Label(0, first), Label(9, last)], {}
    for split, prefix, count in [("train", "train", 3), ("test", "t10k", 2)]:
        images, numbers = pixels(count, count, 28, 28), indices(labels[:count])
        if packaging == "npz":
            files = {
                f"kmnist-{split}-imgs.npz": npz(arr_0=images),
                f"kmnist-{split}-labels.npz": npz(arr_0=numbers),
            }
        else:
            files = {
                f"{prefix}-images-idx3-ubyte{packaging}": idx(images),
                f"{prefix}-labels-idx1-ubyte{packaging}": idx(numbers),
            }
        write_files(folder, files)
        expected[split] = rows(image=images, label=labels[:count])
    return expected


def real_fashion_mnist(folder):
    for path in need_path(FASHION_MNIST, "Debian's dataset-fashion-mnist").glob("*.gz"):
        (folder / path.name).symlink_to(path)
    expected = {}
    for split, prefix, count, labels in [
        ("train", "train", 60_000, [9, 0, 0, 3, 0, 2, 7, 2, 5, 5]),
        ("test", "t10k", 10_000, [9, 2, 1, 1, 6, 1, 4, 6, 5, 7]),
    ]:
        with gzip.open(folder / f"{prefix}-images-idx3-ubyte.gz") as file:
            images = np.frombuffer(file.read(16 + 7840)[16:], np.uint8).reshape(10, 28, 28)
        expected[split] = Rows(count, dict(enumerate(rows(image=images, label=labels))))
    return expected


def emnist(config, raw_label, label, folder, matlab=False):
    files, structs, expected = {}, {}, {}
    for split, count in [("train", 3), ("test", 2)]:
        images, numbers = pixels(count, count, 28, 28), np.full(count, raw_label)
        by_column = np.array([image.T for image in images])
        files[f"gzip/emnist-{config}-{split}-images-idx3-ubyte.gz"] = gzip.compress(idx(by_column))
        files[f"gzip/emnist-{config}-{split}-labels-idx1-ubyte.gz"] = gzip.compress(idx(numbers))
        structs[split] = {"images": by_column.reshape(count, 784), "labels": numbers[:, None].astype(float)}
        expected[split] = rows(image=images, label=[label] * count)
    if matlab:
        write_archive(folder / "matlab.zip", {f"matlab/emnist-{config}.mat": mat(dataset=structs)})
    else:
        write_archive(folder / "gzip.zip", files)
    return expected


def cifar10(folder, python=False, unpacked=False):
    images = pixels(0, 12, 32, 32, 3)
    labels = [Label(0, "airplane"), *range(1, 9), Label(9, "truck"), 3, 8]
    numbers, files = [*range(10), 3, 8], {}
    for batch in (3, 0, 5, 2, 1, 4):
        name, span = f"data_batch_{batch + 1}" if batch < 5 else "test_batch", slice(2 * batch, 2 * batch + 2)
        if python:
            pickled = python2_pickle(cifar_planes(images[span]), labels=numbers[span])
            files[f"cifar-10-batches-py/{name}"] = pickled
        else:
            files[f"cifar-10-batches-bin/{name}.bin"] = cifar_records(images[span], numbers[span])
    write_packed(folder, f"cifar-10-{'python' if python else 'binary'}.tar.gz", files, unpacked)
    everything = rows(image=images, label=labels)
    return {"train": everything[:10], "test": everything[10:]}


def cifar100(folder, python=False):
    fine, coarse = [Label(99, "worm"), Label(0, "apple")], [Label(1, "fish"), Label(0, "aquatic_mammals")]
    files, expected = {}, {}
    for seed, split in enumerate(["test", "train"]):
        images = pixels(seed, 2, 32, 32, 3)
        if python:
            pickled = python2_pickle(cifar_planes(images), fine_labels=[99, 0], coarse_labels=[1, 0])
            files[f"cifar-100-python/{split}"] = pickled
        else:
            files[f"cifar-100-binary/{split}.bin"] = cifar_records(images, [1, 0], [99, 0])
        expected[split] = rows(image=images, label=fine, coarse_label=coarse)
    write_archive(folder / f"cifar-100-{'python' if python else 'binary'}.tar.gz", files)
    return expected


BENCHMARK = (
    "gaussian_noise shot_noise impulse_noise defocus_blur glass_blur motion_blur zoom_blur snow frost fog"
)
BENCHMARK += " brightness contrast elastic_transform pixelate jpeg_compression"
EXTRA = "gaussian_blur saturate spatter speckle_noise"


def cifar_c(name, last, wanted, folder):
    labels = [last, Label(0, "airplane" if last.index == 9 else "apple")] * 5
    stored = {kind: pixels(seed, 10, 32, 32, 3) for seed, kind in enumerate(f"{BENCHMARK} {EXTRA}".split())}
    files = {
        f"{name}/{kind}.npy": npy(array) for kind, array in (stored | {"labels": indices(labels)}).items()
    }
    write_archive(folder / f"{name}.tar", dict(sorted(files.items())))
    severities = [1, 1, 2, 2, 3, 3, 4, 4, 5, 5]
    blocks = [
        rows(image=stored[kind], label=labels, corruption=[kind] * 10, severity=severities)
        for kind in wanted.split()
    ]
    return {"test": [row for block in blocks for row in block]}


def stl10(folder):
    files, expected = {}, {}
    for seed, split in enumerate(["test", "unlabeled", "train"]):
        images = pixels(seed, 3, 96, 96, 3)
        planes = [image[:, :, colour].tobytes(order="F") for image in images for colour in range(3)]
        files[f"stl10_binary/{split}_X.bin"] = b"".join(planes)
        labels = (
            [-1] * 3 if split == "unlabeled" else [Label(9, "truck"), Label(0, "airplane"), Label(2, "car")]
        )
        expected[split] = rows(image=images, label=labels)
    files |= {f"stl10_binary/{split}_y.bin": bytes([10, 1, 3]) for split in ("train", "test")}
    write_archive(folder / "stl10_binary.tar.gz", files)
    return expected


def arabic(kind, side, names, raw_labels, labels, folder):
    files, expected = {}, {}
    for seed, (split, image_name, label_name) in enumerate([("train", *names[:2]), ("test", *names[2:])]):
        images = pixels(seed, 2, side, side)
        files[f"{image_name}.csv"] = "".join(",".join(map(str, one.ravel("F"))) + "\n" for one in images)
        files[f"{label_name}.csv"] = raw_labels
        expected[split] = rows(image=images, label=labels)
    write_archive(folder / f"Arabic Handwritten {kind} Dataset CSV.zip", files)
    return expected


arabic_characters = partial(
    arabic,
    "Characters",
    32,
    ["csvTrainImages 13440x1024", "csvTrainLabel 13440x1", "csvTestImages 3360x1024", "csvTestLabel 3360x1"],
    "28\n1\n",
    [Label(27, "yeh"), Label(0, "alef")],
)
arabic_digits = partial(
    arabic,
    "Digits",
    28,
    ["csvTrainImages 60k x 784", "csvTrainLabel 60k x 1", "csvTestImages", "csvTestLabel 10k x 1"],
    "9\n0\n",
    [Label(9, "9"), Label(0, "0")],
)


def svhn(folder):
    expected = {}
    for seed, (split, save) in enumerate(
        [("train", compressed_mat), ("test", mat), ("extra", compressed_mat)]
    ):
        images = pixels(seed, 3, 32, 32, 3)
        content = save(
            X=np.stack(list(images), axis=-1), y=np.array([[10], [1], [9]], ["u1", "f8"][seed % 2])
        )
        write_files(folder, {f"{split}_32x32.mat": content})
        expected[split] = rows(image=images, label=[Label(0, "0"), Label(1, "1"), Label(9, "9")])
    return expected


def cars3d(folder):
    views = [np.tile(pixels(car, 16, 8, 3, 24, 4), (8, 16, 1, 1, 1)) for car in range(2)]
    mask = np.zeros((128, 128, 24, 4), np.uint8)
    files = {
        "data/shapes48.mat": b"another dataset",
        "data/sprites/list.txt": "another list",
        "data/cars/car_002_mesh.mat": compressed_mat(mask=mask, im=views[1]),
        "data/cars/car_010_mesh.mat": compressed_mat(im=views[0], mask=mask),
        "data/cars/list.txt": "car_010_mesh\ncar_002_mesh\n",
    }
    write_archive(folder / "nips2015-analogy-data.tar.gz", files)
    stated = {
        car * 96 + up * 24 + around: {
            "image": views[car][:, :, :, around, up],
            "car_type": car,
            "elevation": up,
            "azimuth": around,
        }
        for car, up, around in [(0, 0, 1), (0, 3, 2), (1, 2, 23)]
    }
    return {"train": Rows(192, stated)}


def small_norb(folder, repacked=False):
    expected = {}
    for seed, (split, stem) in enumerate([("train", "46789"), ("test", "01235")]):
        pairs = pixels(seed, 2, 2, 96, 96)
        arrays = {"dat": pairs, "cat": np.array([4, 0]), "info": np.array([[9, 8, 34, 5], [4, 1, 6, 2]])}
        prefix = f"smallnorb-5x{stem}x9x18x6x2x96x96-{split}ing"
        files = {f"{prefix}-{kind}.mat{'' if repacked else '.gz'}": norb(a) for kind, a in arrays.items()}
        write_packed(folder, f"smallnorb-{split}.zip", files, unpacked=not repacked)
        expected[split] = rows(
            left_image=pairs[:, 0],
            right_image=pairs[:, 1],
            category=[Label(4, "cars"), Label(0, "four-legged animals")],
            instance=[9, 4],
            elevation=[8, 1],
            azimuth=[17, 3],
            lighting=[5, 2],
        )
    return expected


def shapes3d(folder, repacked=False):
    arrays = {"images": pixels(0, 62, 64, 64, 3), "labels": pixels(1, 62, 6) / 7 - 30}
    write_files(folder, {"shapes3d.npz": npz(**arrays)} if repacked else {"3dshapes.h5": hdf5(arrays, 25)})
    classes = {0: [0, 0, 0, 0, 0, 0], 14: [0, 0, 0, 0, 0, 14], 47: [0, 0, 0, 0, 3, 2], 61: [0, 0, 0, 1, 0, 1]}
    stated = {
        n: {"image": arrays["images"][n], "factor_values": arrays["labels"][n], "factor_classes": np.array(c)}
        for n, c in classes.items()
    }
    return {"train": Rows(62, stated)}


def galaxy10(folder):
    images = pixels(0, 2, 256, 256, 3)
    measures = {
        "ra": [331.5, 2.25],
        "dec": [-0.5, 9.75],
        "redshift": [np.nan, 0.1],
        "pxscale": [0.262, 0.524],
    }
    arrays = {
        name: np.array(values) for name, values in {"images": images, "ans": [9.0, 0], **measures}.items()
    }
    write_files(folder, {"Galaxy10_DECals.h5": hdf5(arrays)})
    labels = [Label(9, "Edge-on Galaxies with Bulge"), Label(0, "Disturbed Galaxies")]
    return {"train": rows(image=images, label=labels, **measures)}


def patch_camelyon(suffix, folder):
    expected = {}
    for seed, (split, name) in enumerate([("train", "train"), ("validation", "valid"), ("test", "test")]):
        labels = [int(row == seed) for row in range(3)]
        arrays = {"x": pixels(seed, 3, 96, 96, 3), "y": np.array(labels, "u1").reshape(3, 1, 1, 1)}
        stem = f"camelyonpatch_level_2_split_{name}"
        write_files(folder, {f"{stem}_{key}{suffix}": hdf5({key: array}) for key, array in arrays.items()})
        expected[split] = rows(image=arrays["x"], label=labels)
    return expected


def is_coloured(mask, image):
    colours = np.unique(image[mask], axis=0)
    return len(colours) == 1 and 127 < colours.min() < colours.max() and not image[~mask].any()


def is_noisy(mask, image):
    noise = image[~mask]
    varied = len(np.unique(noise)) == 256 and (noise[:, 0] != noise[:, 1]).mean() > 0.9
    return (image[mask] == 255).all() and varied and 120 < noise.mean() < 135


def is_on_painting(mask, image):
    """The painting's red is its column's number once it is shrunk by half; the average halves that slope."""
    background = np.where(mask[..., None], 255 - image, image).astype(int)
    rise = background[:, 63, 0] - background[:, 0, 0]
    return (abs(rise - 31.5) < 2).all() and np.ptp(background[..., 2]) <= 2 and background[..., 2].max() < 130


def dsprites(looks_right, folder, repacked=False):
    masks, classes, values = pixels(0, 3, 64, 64) // 200, pixels(1, 3, 6).astype("i8"), pixels(2, 3, 6) / 255
    stem = "dsprites_ndarray_co1sh3sc6or40x32y32_64x64"
    if repacked:
        content = npz(metadata=np.array({}), imgs=masks, latents_classes=classes, latents_values=values)
    else:
        content = hdf5({"imgs": masks, "latents/classes": classes, "latents/values": values})
    painting, picture = np.zeros((548, 432, 3), np.uint8), io.BytesIO()
    painting[..., 0] = np.arange(432) // 2
    PIL.Image.fromarray(painting).save(picture, "JPEG", quality=100, subsampling=0)
    write_files(
        folder, {f"{stem}.{'npz' if repacked else 'hdf5'}": content, "The_Scream.jpg": picture.getvalue()}
    )
    images = [partial(looks_right, mask == 1) for mask in masks] if looks_right else masks * 255
    return {"train": rows(image=images, factor_classes=classes, factor_values=values)}


def medmnist(filename, shape, label, folder):
    arrays, expected = {}, {}
    for split, key, count in [("train", "train", 3), ("validation", "val", 1), ("test", "test", 2)]:
        arrays[f"{key}_images"] = pixels(count, count, *shape)
        arrays[f"{key}_labels"] = np.array(
            [[label.index] if isinstance(label, Label) else label] * count, "u1"
        )
        expected[split] = rows(image=arrays[f"{key}_images"], label=[label] * count)
    write_files(folder, {f"{filename}.npz": npz(**arrays)})
    return expected


CASES = [
    Case("mnist", partial(mnist, "0", "9")),
    Case("mnist", partial(mnist, "0", "9", packaging=""), note="gunzipped"),
    Case("fashion-mnist", partial(mnist, "T-shirt/top", "Ankle boot")),
    Case("fashion-mnist", real_fashion_mnist, note="real", real=True),
    Case("kmnist", partial(mnist, "o", "wo")),
    Case("kmnist", partial(mnist, "o", "wo", packaging="npz"), note="npz"),
    Case("not-mnist", partial(mnist, "A", "J")),
    Case("emnist:byclass", partial(emnist, "byclass", 38, Label(38, "c"))),
    Case("emnist:balanced", partial(emnist, "balanced", 38, Label(38, "d"))),
    Case("emnist:letters", partial(emnist, "letters", 26, Label(25, "z"))),
    Case("emnist:mnist", partial(emnist, "mnist", 9, Label(9, "9"), matlab=True), note="matlab"),
    Case("cifar10", cifar10),
    Case("cifar10", partial(cifar10, unpacked=True), note="unpacked"),
    Case("cifar10", partial(cifar10, python=True), note="python"),
    Case("cifar10", partial(cifar10, python=True, unpacked=True), note="python-unpacked"),
    Case("cifar100", cifar100),
    Case("cifar100", partial(cifar100, python=True), note="python"),
    Case("cifar10-c", partial(cifar_c, "CIFAR-10-C", Label(9, "truck"), f"{BENCHMARK} {EXTRA}")),
    Case("cifar10-c:fog", partial(cifar_c, "CIFAR-10-C", Label(9, "truck"), "fog")),
    Case("cifar100-c:benchmark", partial(cifar_c, "CIFAR-100-C", Label(99, "worm"), BENCHMARK)),
    Case("stl10", stl10),
    Case("arabic-characters", arabic_characters),
    Case("arabic-digits", arabic_digits),
    Case("svhn", svhn),
    Case("cars3d", cars3d),
    Case("small-norb", small_norb),
    Case("small-norb", partial(small_norb, repacked=True), note="zips"),
    Case("shapes3d", shapes3d),
    Case("shapes3d", partial(shapes3d, repacked=True), note="npz"),
    Case("galaxy10-decals", galaxy10),
    Case("patch-camelyon", partial(patch_camelyon, ".h5.gz")),
    Case("patch-camelyon", partial(patch_camelyon, ".h5"), note="gunzipped"),
    Case("dsprites", partial(dsprites, None)),
    Case("dsprites:color", partial(dsprites, is_coloured, repacked=True), note="npz"),
    Case("dsprites:noisy", partial(dsprites, is_noisy)),
    Case("dsprites:scream", partial(dsprites, is_on_painting)),
    Case("medmnist:breastmnist", partial(medmnist, "breastmnist", (28, 28), Label(1, "normal, benign"))),
    Case("medmnist:pathmnist-64", partial(medmnist, "pathmnist_64", (64, 64, 3), Label(3, "lymphocytes"))),
    Case("medmnist:chestmnist", partial(medmnist, "chestmnist", (28, 28), np.arange(14) % 3 // 2)),
    Case("medmnist:organmnist3d", partial(medmnist, "organmnist3d", (28, 28, 28), Label(0, "liver"))),
]
