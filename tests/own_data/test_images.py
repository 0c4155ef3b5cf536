"""The Image feature, from a file or an array to what a job reads."""

import io
import shutil
import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps

import sdcore
from sdcore.features.image.decoding import decode_image, plain_jpeg_size
from support.catalogue import jpeg, picture, pixels, png
from support.environment import shared


def build(values, feature=None, **options):
    class Pictures(sdcore.BaseDatasetBuilder):
        def _info(self):
            return sdcore.DatasetInfo(sdcore.Features({"image": feature or sdcore.Image()}))

        def _generate_examples(self, data_path, split):
            return ((f"picture-{n}", {"image": value}) for n, value in enumerate(values))

    variant = {"variant": "small"} if "resize" in options else {}
    sdcore.prepare(Pictures, workers=1, force=True, **variant, **options)
    return sdcore.load("pictures@small" if variant else "pictures", split="train")


def arrays(dataset):
    return [row["image"] for row in dataset.with_format("numpy")]


def saved(image, format, **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def oriented(format, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return saved(Image.fromarray(pixels(1, 16, 24, 3)), format, exif=exif)


def by_pillow(data):
    return np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(data))).convert("RGB"))


def before_scan(data, extra):
    at = data.index(b"\xff\xda")
    return data[:at] + extra + data[at:]


def png_of_size(width, height):
    header = b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0)
    return png(0)[:12] + header + struct.pack(">I", zlib.crc32(header)) + png(0)[33:]


def jpeg_of_size(width, height):
    at = jpeg(0).index(b"\xff\xc0") + 5
    return jpeg(0)[:at] + struct.pack(">HH", height, width) + jpeg(0)[at + 4 :]


def test_every_odd_image_reads_upright_in_rgb_and_keeps_its_bytes(tmp_path):
    folder = shutil.copytree(shared("samples/odd-images"), tmp_path / "odd")
    sdcore.prepare(folder, workers=1)
    dataset = sdcore.load("odd", split="train")
    assert len(dataset) == 16
    for row, stored in zip(dataset, dataset.set_decode(False), strict=True):
        data = (folder / row["file_name"]).read_bytes()
        expected = by_pillow(data)
        if row["file_name"] == "basn0g16.png":
            grey = np.asarray(Image.open(io.BytesIO(data))) / 257
            expected = np.stack([grey] * 3, axis=2)
        assert np.abs(np.asarray(row["image"]) - expected.astype(float)).max() <= 1, row["file_name"]
        assert ImageOps.exif_transpose(row["image"]).size == row["image"].size
        assert stored["image"] == data


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF"])
def test_each_orientation_is_applied_once(format):
    files = [oriented(format, orientation) for orientation in range(1, 9)]
    for data, read in zip(files, arrays(build(files)), strict=True):
        np.testing.assert_array_equal(read, by_pillow(data))
    shrunk = arrays(build(files, resize=8))
    assert [read.shape for read in shrunk] == [(8, 12, 3)] * 4 + [(12, 8, 3)] * 4


def test_only_an_upright_ordinary_jpeg_has_a_plain_size():
    assert plain_jpeg_size(jpeg(0, "L")) == (6, 10)
    assert plain_jpeg_size(oriented("JPEG", 1)) == (16, 24)
    for other in (oriented("JPEG", 3), jpeg(0, "CMYK"), png(0), b""):
        assert plain_jpeg_size(other) is None


@pytest.mark.filterwarnings("ignore:Corrupt EXIF")
def test_harmless_faults_do_not_lose_the_picture():
    clean = jpeg(3, height=32, width=32)
    broken_exif = [b"Exif\0\0II*\0\xff\xff\xff\x7f", b"Exif\0\0MM\0*\0\0\0\x08\xff\xff\1", b"Exif\0\0junk"]
    files = [clean[:2] + b"\xff\xe1" + struct.pack(">H", len(e) + 2) + e + clean[2:] for e in broken_exif]
    files += [before_scan(clean, b"\0\0\0"), clean[:-2] + b"\1" * 30 + clean[-2:], clean + b"trailer"]
    files += [saved(Image.open(io.BytesIO(clean)), "PNG", exif=exif) for exif in broken_exif]
    dataset = build(files)
    (batch,) = dataset.batches(len(files))
    for read in [*arrays(dataset), *batch["image"]]:
        np.testing.assert_array_equal(read, by_pillow(clean))


LARGE = jpeg(5, height=64, width=64)
CMYK = jpeg(5, "CMYK", 64, 64)
DAMAGED = {
    "empty": (b"", "empty"),
    "text": (b"<html>not found</html>", "not an image"),
    "cut jpeg": (LARGE[:-400], "truncated"),
    "cut header": (LARGE[:100], "truncated"),
    "cut and closed": (LARGE[:-400] + b"\xff\xd9", "truncated"),
    "cut after a warning": (before_scan(LARGE, b"\0\0\0")[:-400], "truncated"),
    "cut progressive": (saved(Image.open(io.BytesIO(LARGE)), "JPEG", progressive=True)[:-200], "truncated"),
    "cut cmyk": (CMYK[:-400] + b"\xff\xd9", "truncated"),
    "cut png": (png(5, height=64, width=64)[:-400], "truncated"),
    "cut webp": (picture(5, "WEBP", height=64, width=64)[:-400], "truncated"),
    "cut gif": (picture(5, "GIF", height=64, width=64)[:-400], "truncated"),
    "huge jpeg": (jpeg_of_size(60_000, 60_000), "300,000,000 pixels"),
    "large png": (png_of_size(20_000, 20_000), "300,000,000 pixels"),
    "huge png": (png_of_size(100_000, 100_000), "300,000,000 pixels"),
    "floats": (np.full((4, 4), 0.5), "expected uint8"),
    "channels first": (pixels(0, 3, 8, 8), "up to 4 channels"),
    "nothing": (None, "expected an image|None"),
}


@pytest.mark.parametrize("options", [{}, {"resize": 8}], ids=["kept", "resized"])
@pytest.mark.parametrize("case", DAMAGED)
def test_a_bad_image_fails_the_build_by_name(case, options):
    value, cause = DAMAGED[case]
    with pytest.raises(sdcore.BadInput, match=cause) as error:
        build([LARGE, value], **options)
    assert "picture-1" in str(error.value)


def test_a_file_past_the_byte_limit_is_refused_unread(tmp_path):
    with (tmp_path / "huge.jpg").open("wb") as file:
        file.truncate(100 << 30)
    with pytest.raises(sdcore.BadInput, match="over the limit of 1,073,741,824"):
        build([tmp_path / "huge.jpg"])


def test_arrays_and_pil_images_are_stored_without_loss():
    given = [pixels(0, 5, 7), pixels(1, 5, 7, 3), pixels(2, 5, 7, 4)]
    read = arrays(build([*given, *map(Image.fromarray, given)]))
    for expected, actual in zip(given * 2, read, strict=True):
        np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize("format", ["arrow", "lance"])
def test_grey_and_colour_collate_in_every_format(format):
    pytest.importorskip("torch")
    files = [jpeg(0, "L"), jpeg(1), png(2, "RGBA"), png(3, "P"), jpeg(4, "CMYK"), jpeg(5, "L")]
    expected = np.stack([by_pillow(data) for data in files])
    dataset = build(files, sdcore.Image(mode="RGB"), format=format)
    np.testing.assert_array_equal(next(iter(dataset.batches(6)))["image"], expected)
    scaled = expected.transpose(0, 3, 1, 2).astype(np.float32) / 255
    np.testing.assert_array_equal(next(iter(dataset.with_format("torch").batches(6)))["image"], scaled)
    np.testing.assert_array_equal(dataset.with_format("torch")[0]["image"], scaled[0])


def test_a_batch_of_unequal_pictures_is_a_list():
    files = [jpeg(0), jpeg(1), jpeg(2, height=10, width=6), jpeg(3, "L"), jpeg(4)]
    (batch,) = build(files).batches(5)
    assert isinstance(batch["image"], list)
    for data, read in zip(files, batch["image"], strict=True):
        np.testing.assert_array_equal(read, np.asarray(Image.open(io.BytesIO(data))))


def test_resize_shrinks_the_shorter_side_and_never_enlarges():
    ramp = Image.linear_gradient("L").resize((300, 200)).convert("RGB")
    files = [saved(ramp, "JPEG"), saved(ramp.rotate(90, expand=True), "PNG"), jpeg(0)]
    dataset = build(files, resize=20)
    wide, tall, _ = arrays(dataset)
    assert (wide.shape, tall.shape) == ((20, 30, 3), (30, 20, 3))
    assert np.abs(wide - np.asarray(ramp.resize((30, 20)), int)).max() <= 3
    assert dataset.set_decode(False)[2]["image"] == files[2]


@pytest.mark.parametrize("shape", [(8, 12), (8, 12, 1), (8, 12, 3), (8, 12, 4)])
def test_a_tensor_reads_in_every_format(shape):
    pytest.importorskip("torch")
    given = pixels(0, 3, *shape)
    dataset = build(list(given), sdcore.Image(shape))
    np.testing.assert_array_equal(next(iter(dataset.batches(3)))["image"], given)
    np.testing.assert_array_equal(np.asarray(dataset[1]["image"]), given[1].squeeze())
    np.testing.assert_array_equal(decode_image(dataset.set_decode(False)[1]["image"]), given[1].squeeze())
    planes = np.atleast_3d(given[2]).transpose(2, 0, 1).astype(np.float32) / 255
    np.testing.assert_array_equal(dataset.with_format("torch").__getitems__([0, 2])[1]["image"], planes)
    assert arrays(build(list(given), sdcore.Image(shape), resize=4))[0].shape == (4, 6, *shape[2:])


def test_a_tensor_takes_files_of_its_shape_only_and_converts_on_reading():
    grey = sdcore.Image((6, 10), mode="RGB")
    np.testing.assert_array_equal(arrays(build([png(0, "L")], grey))[0], by_pillow(png(0, "L")))
    with pytest.raises(sdcore.BadInput, match=r"expected the shape \(6, 10\)"):
        build([png(0, "L", height=7)], grey)


@pytest.mark.parametrize(
    "failure",
    [TypeError("wrong call"), MemoryError(), ImportError("no plugin"), OSError("decoder zip not available")],
    ids=repr,
)
def test_a_failure_of_pillow_itself_is_neither_bad_input_nor_damage(failure, monkeypatch):
    def fail(picture):
        raise failure

    files = [png(0)]
    dataset = build(files)
    monkeypatch.setattr("PIL.ImageFile.ImageFile.load", fail)
    with pytest.raises(type(failure)):
        dataset[0]
    with pytest.raises((type(failure), sdcore.SdError)) as error:
        build([jpeg(0), *files], on_error="skip")
    assert not isinstance(error.value, sdcore.BadInput)
