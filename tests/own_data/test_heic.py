"""HEIC photos are decoded by the build, so that no job needs the extra."""

import io
import sys

import numpy as np
import pillow_heif
import pytest
from PIL import Image

import sdcore
from support.steps import dataset, encoded, photo, psnr, recipe

PHOTO = photo(0, 64, 96)


def heic(pixels, mode="RGB", **options):
    file = io.BytesIO()
    pillow_heif.encode(mode, pixels.shape[1::-1], pixels.tobytes(), file, quality=95, chroma=444, **options)
    return file.getvalue()


def test_depths_alpha_and_orientation_read_without_the_extra(monkeypatch):
    exif = Image.Exif()
    exif[0x0112] = 6
    rgba = np.dstack([PHOTO, photo(1, 64, 96)[..., 0]])
    cases = [
        (heic(PHOTO), PHOTO),
        (heic(PHOTO.astype("u2") * 257, "RGB;16"), PHOTO),
        (heic(PHOTO[..., 0], "L"), PHOTO[..., 0]),
        (heic(PHOTO[..., 0].astype("u2") * 257, "I;16"), PHOTO[..., 0]),
        (heic(rgba, "RGBA"), rgba),
        (heic(PHOTO, exif=exif.tobytes()), np.rot90(PHOTO, -1)),
    ]
    read = dataset({"image": sdcore.Image()}, [{"image": data} for data, _ in cases])
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    for row, (_, expected) in zip(read.with_format("numpy"), cases, strict=True):
        assert psnr(row["image"], expected) > 40


def test_a_tensor_and_a_resized_column_take_it():
    features = {"tensor": sdcore.Image((64, 96, 3)), "small": sdcore.Image(resize=32)}
    (row,) = dataset(features, [dict.fromkeys(features, heic(PHOTO))]).with_format("numpy")
    assert psnr(row["tensor"], PHOTO) > 40
    assert psnr(row["small"], Image.fromarray(PHOTO).resize((48, 32))) > 40


@pytest.mark.parametrize("kept", [30, 300, -200])
def test_a_truncated_photo_is_bad_input(kept):
    with pytest.raises(sdcore.BadInput, match=r"row 0.*truncated"):
        dataset({"image": sdcore.Image()}, [{"image": heic(PHOTO)[:kept]}])


def test_without_the_extra_no_photo_is_skipped_and_avif_still_builds(monkeypatch):
    photos = recipe({"image": sdcore.Image()}, [{"image": encoded(PHOTO)}, {"image": heic(PHOTO)}])
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(sdcore.MissingExtra, match="the heic extra"):
        sdcore.prepare(photos, workers=1, on_error="skip")
    assert len(dataset({"image": sdcore.Image()}, [{"image": encoded(PHOTO, "AVIF")}])) == 1
