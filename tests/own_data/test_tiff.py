"""A TIFF reads as tifffile reads it, or the build refuses it by its sample layout."""

import io
import itertools

import numpy as np
import pytest
import tifffile
from PIL import Image

import sdcore
from sdcore.features.image.decoding import decode_image
from sdcore.features.image.encoding import image_file
from support.steps import dataset

TYPES = ["u1", "u2", "u4", "u8", "i1", "i2", "i4", "f2", "f4", "f8"]
# Photometric interpretation, bands, and the meaning of the extra ones: 2 is alpha, 1 premultiplied alpha.
BANDS = [
    ("minisblack", 1, ()),
    ("miniswhite", 1, ()),
    ("minisblack", 2, (2,)),
    ("minisblack", 2, (1,)),
    ("minisblack", 3, (0, 0)),
    ("minisblack", 5, (0, 0, 0, 0)),
    ("rgb", 3, ()),
    ("rgb", 4, (2,)),
    ("rgb", 4, (0,)),
    ("separated", 4, ()),
    ("ycbcr", 3, ()),
]
RAMP = np.linspace(0, 1, 6 * 10).reshape(6, 10)


def tiff(samples, **options):
    file = io.BytesIO()
    tifffile.imwrite(file, samples, **options)
    return file.getvalue()


def rgba(values, colours, extra):
    """What samples from 0 to 1 mean."""
    if colours == "separated":
        rgb = (1 - values[..., :3]) * (1 - values[..., 3:])
    elif colours == "ycbcr":
        matrix = [[1, 1, 1], [0, -0.344136, 1.772], [1.402, -0.714136, 0]]
        rgb = ((values - [0, 128 / 255, 128 / 255]) @ matrix).clip(0, 1)
    elif colours == "rgb":
        rgb = values[..., :3]
    else:
        assert extra in ((), (2,)), "these bands have no meaning as a picture"
        rgb = (1 - values if colours == "miniswhite" else values)[..., [0, 0, 0]]
    return 255 * np.dstack([rgb, values[..., -1] if extra == (2,) else np.ones(rgb.shape[:2])])


@pytest.mark.parametrize("dtype", TYPES)
def test_every_layout_is_read_right_or_refused_by_name(dtype):
    top = 1 if dtype[0] == "f" else np.iinfo(dtype).max
    storage = itertools.product((False, True), (None, (16, 16)), "<>", (None, "zlib"))
    for (colours, bands, extra), (planar, tile, order, compression) in itertools.product(BANDS, storage):
        samples = (np.random.default_rng(0).random((18, 21, bands)) * 0.999 * top).astype(dtype)
        data = tiff(
            (np.moveaxis(samples, 2, 0) if planar else samples).squeeze(),
            photometric=colours,
            planarconfig=None if bands == 1 else "separate" if planar else "contig",
            extrasamples=extra or None,
            tile=tile,
            byteorder=order,
            compression=compression,
        )
        case = f"{colours} {bands} {extra} {planar=} {tile} {order} {compression}"
        try:
            stored = image_file(data, None)
        except sdcore.BadInput as error:
            assert "TIFF" in error.message and f"{bands} x {8 * int(dtype[1])}-bit" in error.message, case
            ordinary = colours in ("minisblack", "rgb") and not extra and not planar
            assert not (ordinary and dtype in ("u1", "u2")), case
        else:
            expected = rgba(samples / top, colours, extra)
            np.testing.assert_allclose(decode_image(stored, "RGBA"), expected, atol=2, err_msg=case)


def paged(*pages):
    """Each page is its samples and its NewSubfileType."""
    file = io.BytesIO()
    with tifffile.TiffWriter(file) as writer:
        for samples, kind in pages:
            writer.write(samples, subfiletype=kind)
    return file.getvalue()


def spotted(background, *spots):
    samples = np.full((200, 200), background, "u2")
    samples.flat[: len(spots)] = spots
    return samples


def test_floats_bits_palettes_pyramids_and_sparse_pictures_reach_a_job():
    sparse = [spotted(0, 65535), spotted(300, *range(5000, 65000, 3000))]
    grey = (RAMP * 255).round().astype("u1")
    palette = np.tile(np.arange(255, -1, -1, dtype="u2") * 257, (3, 1))
    cases = [
        (tiff(RAMP.astype("f4")), grey),
        (tiff(np.zeros((6, 10), "u2")), grey * 0),
        (tiff(grey, bigtiff=True), grey),
        (tiff(RAMP > 0.5, photometric="miniswhite"), (RAMP <= 0.5) * 255),
        (tiff(grey, photometric="palette", colormap=palette), 255 - grey),
        (paged((grey, 0), (grey[1:], 1), (grey > 9, 4), (grey[::2, ::2], 0)), grey),
        *((tiff(samples), samples >> 8) for samples in sparse),
    ]
    read = dataset({"image": sdcore.Image(mode="L")}, [{"image": data} for data, _ in cases])
    for row, (_, expected) in zip(read.with_format("numpy"), cases, strict=True):
        np.testing.assert_array_equal(row["image"], expected)


def said_to_be_webp():
    data = bytearray(tiff(np.ones((6, 10, 3), "u1")))
    at = tifffile.TiffFile(io.BytesIO(data)).pages[0].tags["Compression"].valueoffset
    data[at : at + 2] = tifffile.COMPRESSION.WEBP.to_bytes(2, "little")
    return bytes(data)


TWELVE_BITS = (RAMP * 4095).astype("u2")
PLANES = tiff(np.full((3, 6, 10), 51207, "u2"), photometric="rgb", planarconfig="separate")
REFUSED = {
    "planes": (PLANES, "3 x 16-bit unsigned, RGB, planar"),
    "int32": (tiff((RAMP * 255).astype("i4")), "1 x 32-bit signed, grey"),
    "float colours": (tiff(np.full((6, 10, 3), 0.2, "f4"), photometric="rgb"), "3 x 32-bit float, RGB"),
    "12 bits in 16": (tiff(TWELVE_BITS), "from 0 to 4095, where black to white is 0 to 65535"),
    "12-bit colours": (tiff(np.dstack([TWELVE_BITS] * 3), photometric="rgb"), "below 4096"),
    "large floats": (tiff((RAMP * 255).astype("f4")), "from 0 to 255, where black to white is 0 to 1"),
    "tiny floats": (tiff((RAMP / 1000).astype("f4")), "from 0 to 0.001"),
    "not a number": (tiff(np.full((6, 10), np.nan, "f4")), "nan"),
    "dark palette": (
        tiff(np.ones((6, 10), "u1"), photometric="palette", colormap=np.full((3, 256), 200, "u2")),
        "palette stays below 256",
    ),
    "preview": (paged((np.ones((6, 10), "u1"), 1), (np.ones((60, 100), "u1"), 0)), "only a preview"),
    "stack": (tiff(np.ones((5, 32, 32), "u1")), "1 x 8-bit unsigned, grey.* 5 full-size pages"),
    "big stack": (tiff(np.ones((2, 6, 10, 3), "u1"), bigtiff=True), "RGB.* 2 full-size pages"),
    "hot pixel": (tiff(np.where(RAMP == 1, 65535, TWELVE_BITS)), "nearly all below 4096"),
    "hot colours": (tiff(np.dstack([spotted(900, 65535, 60000)] * 3)), "nearly all below 4096"),
    "webp": (said_to_be_webp(), "TIFF.*may lack its compression, webp"),
    "big-endian BigTIFF": (tiff(np.ones((6, 10), "u1"), bigtiff=True, byteorder=">"), "big-endian BigTIFF"),
    "sparse": (
        tiff(iter([np.ones((16, 16), "u1"), None]), shape=(16, 32), dtype="u1", tile=(16, 16)),
        "sparse",
    ),
    "cut": (tiff(np.ones((60, 100), "u1"))[:-500], "truncated"),
    "cut header": (PLANES[:6], "truncated"),
}


@pytest.mark.parametrize("feature", [sdcore.Image(), sdcore.Image((6, 10))], ids=["file", "tensor"])
@pytest.mark.parametrize("case", REFUSED)
def test_the_build_says_what_it_refuses(case, feature):
    value, words = REFUSED[case]
    with pytest.raises(sdcore.BadInput, match=f"row 0.*{words}"):
        dataset({"image": feature}, [{"image": value}])


def test_a_tiff_that_a_recipe_opened_is_checked_too():
    with pytest.raises(sdcore.BadInput, match="RGB, planar"):
        image_file(Image.open(io.BytesIO(PLANES)), None)
