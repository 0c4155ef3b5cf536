"""`--codec jpeg` for photos, and crops that decode only their tiles."""

import io

import numpy as np
import PIL.Image
import PIL.JpegImagePlugin
import pytest

import sdcore
from sdcore.features.image import feature as image_feature
from sdcore.features.image.jpeg import jpeg_header
from sdcore.features.image.tiles import Tiles, tiled_jpeg
from sdcore.pipelines import RandomResizedCrop
from sdcore.pipelines.images.geometry import Crop, Scale, size_after, transform
from sdcore.pipelines.images.reduced_jpeg import ReducedJpeg
from support.annotated import COLOURS, FEATURES, annotated, build, image_file
from support.catalogue import clip, pixels
from support.numbers import data_files, flip_a_byte
from support.own_data import write_files
from support.steps import encoded, photo, psnr

PHOTO = photo(0)
ANY = {"image": sdcore.Image()}
PHOTOS = {
    "colour": encoded(PHOTO, quality=98, subsampling=0),
    "progressive": encoded(PHOTO, progressive=True),
    "grey": encoded(PHOTO, mode="L"),
    "cmyk": encoded(PHOTO, mode="CMYK"),
    **{f"turned {way}": image_file(PHOTO, "JPEG", way) for way in (2, 6)},
    "turned png": image_file(PHOTO, "PNG", 8),
    "array": PHOTO,
}
OTHERS = {
    "transparent": encoded(np.dstack([PHOTO, PHOTO[..., 0]]), "PNG"),
    "16 bits": encoded(PHOTO[..., 0].astype(np.uint16) * 200, "PNG"),
    "palette": encoded(PHOTO, "PNG", "P"),
    "ids": encoded(PHOTO[..., 0] // 16, "PNG"),
    "coloured ids": encoded(COLOURS[PHOTO[..., 0] // 64], "PNG"),
}


def files_of(dataset):
    return dataset.set_decode(False)["image"]


@pytest.fixture
def folder(tmp_path):
    files = {f"{n % 2}/{n}.jpg": encoded(photo(n), quality=98, subsampling=0) for n in range(6)}
    return write_files(tmp_path / "pets", files)


@pytest.mark.parametrize("resize", [None, 50])
def test_photos_read_as_before_and_other_pictures_lose_nothing(resize):
    rows = [{"image": value} for value in (PHOTOS | OTHERS).values()]
    plain, again = (build(rows, ANY, resize=resize, codec=codec) for codec in (None, "jpeg"))
    assert files_of(again)[len(PHOTOS) :] == files_of(plain)[len(PHOTOS) :]
    for name, file, before in zip(PHOTOS, files_of(again), plain["image"], strict=False):
        stored = PIL.Image.open(io.BytesIO(file))
        assert (stored.format, stored.mode, dict(stored.getexif())) == ("JPEG", before.mode, {}), name
        assert name == "grey" or PIL.JpegImagePlugin.get_sampling(stored) == 2
        assert psnr(stored, before) > (26 if resize else 31), name
    (split,) = sdcore.inspect(f"things@arrow-jpeg-q90{'-50' if resize else ''}").caches
    assert split.details.totals == {"image": {"lossless": len(OTHERS)}}
    (copy,) = sdcore.inspect(sdcore.convert(split.address, "lance", workers=1).address).caches
    assert copy.details.totals == split.details.totals


def test_the_pixels_are_those_of_opencv_with_which_ffcv_stores_photos():
    cv2 = pytest.importorskip("cv2")
    theirs = cv2.imencode(".jpg", PHOTO[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 80])[1]
    ours = build([{"image": PHOTO}], ANY, codec="jpeg", quality=80)[0]["image"]
    assert np.array_equal(ours, PIL.Image.open(io.BytesIO(theirs)))


def test_alpha_that_the_column_never_reads_is_dropped():
    again = build([{"image": OTHERS["transparent"]}], {"image": sdcore.Image(mode="RGB")}, codec="jpeg")
    assert jpeg_header(files_of(again)[0]) and psnr(again[0]["image"], PHOTO) > 31


@pytest.mark.parametrize("name", ["colour", "cmyk", "turned png"])
def test_a_truncated_photo_is_not_stored_as_a_whole_one(name):
    for cut in PHOTOS[name][:2000], PHOTOS[name][:1000] + b"\xff\xd9":
        with pytest.raises(sdcore.BadInput, match="truncated or corrupt"):
            build([{"image": cut}], ANY, codec="jpeg")


@pytest.mark.parametrize("resize", [None, 16])
def test_annotations_and_tensors_are_as_without_the_flag(resize):
    row = annotated(format="JPEG", orientation=6) | {"tensor": PHOTO, "maybe": None}
    features = FEATURES | {"tensor": sdcore.Image(PHOTO.shape), "maybe": sdcore.Nullable(sdcore.Image())}
    row["objects"] = sdcore.Drawn(row["objects"], "stored")
    rows = [row, row | {"maybe": OTHERS["ids"]}, row | {"maybe": PHOTO}]
    plain, again = (
        build(rows, features, resize=resize, codec=codec).with_format("numpy") for codec in (None, "jpeg")
    )
    exact = ["mask", "depth", "objects", "tensor"]
    np.testing.assert_equal(*(each.select_columns(exact)[0] for each in (plain, again)))
    brightness = [each[0]["image"] @ [0.299, 0.587, 0.114] for each in (plain, again)]
    assert psnr(*brightness) > 25
    maybe = again.set_decode(False)["maybe"]
    assert maybe[0] is None and not jpeg_header(maybe[1]) and jpeg_header(maybe[2])


def test_the_variant_must_be_named_and_is_one_however_it_is_made(sd, folder, tmp_path):
    assert "pets@arrow-jpeg-q90" in sd("prepare", folder, "--codec", "jpeg", "--workers", 1).stdout
    with pytest.raises(sdcore.CacheNotFound):
        sdcore.load("pets")
    with pytest.raises(sdcore.CacheNotFound, match="--resize 64 --codec jpeg --quality 75"):
        sdcore.load("pets@lance-jpeg-q75-64")
    stored = files_of(sdcore.load("pets@arrow-jpeg-q90", "train"))
    assert sdcore.prepare(folder, codec="jpeg", quality=90).splits[0].status == "up to date"
    sdcore.prepare(folder, workers=1)
    assert files_of(sdcore.load("pets", "train"))[0] == (folder / "0/0.jpg").read_bytes()
    made = [
        sdcore.convert("pets", "arrow", codec="jpeg", variant="converted", workers=1),
        sdcore.convert("pets@arrow-jpeg-q90", "lance", workers=1),
        # No photo is this large, so none must lose anything a second time.
        sdcore.convert("pets@arrow-jpeg-q90", "arrow", resize=500, workers=1),
    ]
    for form in ("parquet", "webdataset", "folder"):
        sdcore.export("pets@arrow-jpeg-q90", tmp_path / form, to=form)
        made.append(sdcore.prepare(tmp_path / form, name=form, workers=1))
    assert [each.address for each in made[1:3]] == ["pets@lance-jpeg-q90", "pets@arrow-jpeg-q90-500"]
    for each in made:
        assert files_of(sdcore.load(each.address, "train")) == stored, each.address
    worse = sdcore.convert("pets@arrow-jpeg-q90", "arrow", quality=50, workers=1)
    assert worse.address == "pets@arrow-jpeg-q50"
    assert len(files_of(sdcore.load(worse.address, "train"))[0]) < 0.7 * len(stored[0])
    shown = sd("inspect", "pets@arrow-jpeg-q90", "--preview", tmp_path / "sheet.png").stdout
    assert "codec=jpeg, quality=90" in shown


def test_baked_steps_come_before_the_storing():
    steps, rows = [{"type": "Resize", "size": 48}], [{"image": PHOTOS["colour"]}]
    lossless, again = (build(rows, ANY, pipeline=steps, codec=codec) for codec in (None, "jpeg"))
    assert files_of(again) == [tiled_jpeg(np.asarray(lossless[0]["image"]), 90)]


@pytest.mark.parametrize("converted", [False, True])
def test_a_repair_gives_the_same_files(folder, converted):
    sdcore.prepare(folder, workers=1, **({} if converted else {"codec": "jpeg", "resize": 64}))
    if converted:
        sdcore.convert("pets", "arrow", codec="jpeg", resize=64, workers=1)
    before = files_of(sdcore.load(address := "pets@arrow-jpeg-q90-64", "train"))
    flip_a_byte(data_files(address)[0])
    assert [cache.status for cache in sdcore.verify(address, repair=True, workers=1).caches] == ["repaired"]
    assert sdcore.verify(deep=True).ok and files_of(sdcore.load(address, "train")) == before


def test_a_build_resumes_only_at_its_own_quality(monkeypatch):
    rows = [{"image": pixels(n, 16, 16, 3)} for n in range(300)]
    broken = [*rows, {"image": b"no picture"}]
    with pytest.raises(sdcore.BadInput):
        build(broken, ANY, codec="jpeg", quality=50, variant="again")
    with pytest.raises(sdcore.BadInput):
        build(broken, ANY, codec="jpeg", variant="again")
    stored, store = [], image_feature.photo_file
    monkeypatch.setattr(image_feature, "photo_file", lambda *given: stored.append(1) or store(*given))
    resumed = build(broken, ANY, codec="jpeg", variant="again", on_error="skip")
    assert 0 < len(stored) < 100
    assert files_of(resumed) == [tiled_jpeg(row["image"], 90) for row in rows]


def test_beside_video_the_flags_are_about_the_frames_if_there_are_any():
    rows, features = [{"image": PHOTOS["colour"], "video": clip(0)}], ANY | {"video": sdcore.Video()}
    for storage in ("bytes", "path"):
        again = build(rows, features, codec="jpeg", video=storage)
        assert again[0]["video"].bytes == clip(0) and Tiles.of(files_of(again)[0])
    with pytest.raises(sdcore.UsageError, match="convert the variant with the original photos"):
        sdcore.convert("things@arrow-jpeg-q90", "frames")
    frames = build(rows, features, codec="jpeg", quality=70, video="frames")
    assert frames.features["video"].quality == 70 and files_of(frames)[0] == PHOTOS["colour"]


@pytest.mark.parametrize(
    ("feature", "options", "cause"),
    [
        (sdcore.Image(), {"quality": 90}, "for photos, give --codec jpeg"),
        (sdcore.Image(), {"codec": "webp"}, "--codec webp applies only to frames"),
        (sdcore.Image(PHOTO.shape), {"codec": "jpeg"}, "fixed shape are stored as pixels"),
        (sdcore.Image(mode="I;16"), {"codec": "jpeg"}, "would have neither"),
    ],
)
def test_flags_that_would_do_nothing_are_refused(feature, options, cause):
    with pytest.raises(sdcore.UsageError, match=cause):
        build([{"image": PHOTO}], {"image": feature}, **options)


def decoded(file, plans):
    """What each plan gives, or None; and how many pixels were decoded for it."""
    header = jpeg_header(file)
    jpeg = ReducedJpeg(file, header, header.mode, plans)
    if (source := jpeg.decode(np.empty(jpeg.shape, np.uint8))) is None:
        return None, 0
    source = np.atleast_3d(source)
    outs = [np.empty((*size_after(plan, *header[:2]), source.shape[2]), np.uint8) for plan in plans]
    for operations, out in zip(jpeg.operations, outs, strict=True):
        transform(source, operations, out)
    return outs, source.size


def unsigned(file):
    """The same picture, in a file that is decoded whole."""
    return file.replace(b"sd tiles", b"no tiles")


@pytest.mark.parametrize(
    "shape",
    [(97, 130, 3), (64, 48, 3), (33, 35, 3), (7, 200, 3), (90, 101), (90, 120), (70, 1150, 3), (371, 403, 3)],
)
def test_tiles_give_the_very_pixels_of_the_whole_file(shape):
    """Of noise, in which a colour taken from the wrong neighbour shows."""
    file, rng = tiled_jpeg(pixels(0, *shape), 90), np.random.default_rng(0)

    def plan():
        (top, bottom), (left, right) = (sorted(rng.choice(side + 1, 2, False).tolist()) for side in shape[:2])
        side = int(rng.choice([0, 16, 16, 40]))
        return [
            Crop(top, left, bottom - top, right - left),
            *[Scale(side, side, "bilinear", True)] * (side > 0),
        ]

    counts = np.zeros(2)
    for turn in range(90):
        plans = [plan() for _ in range(1 + (turn % 3 == 0))]
        (tiled, some), (whole, every) = decoded(file, plans), decoded(unsigned(file), plans)
        np.testing.assert_equal(tiled, whole)
        counts += some, every
    assert counts[0] < 0.8 * counts[1] or min(shape[:2]) < 60


def test_damage_never_gives_a_crop_that_the_whole_file_would_not():
    """A changed coefficient shows to no decoder. Whatever does show must not pass in a tile either."""
    file, plans = tiled_jpeg(PHOTO[:48, :96], 50), [[Crop(20, 40, 20, 20)]]
    right, refused = decoded(file, plans)[0], 0
    flipped = [file[:at] + bytes([file[at] ^ 0x10]) + file[at + 1 :] for at in range(20, len(file))]
    shortened = [file[:at] + file[at + 30 :] for at in range(Tiles.of(file).scan_at, len(file), 7)]
    for damaged in flipped + shortened:
        if (header := jpeg_header(damaged)) is None or header[:2] != (48, 96):
            continue
        if (tiled := decoded(damaged, plans)[0]) is None:
            refused += 1
        elif not np.array_equal(tiled, right):
            assert np.array_equal(tiled, decoded(unsigned(damaged), plans)[0])
    assert refused > len(shortened)


def test_a_picture_with_too_many_tiles_for_an_index_is_decoded_whole():
    # A prime number of blocks across allows only tiles of one block.
    grey = np.tile(PHOTO[:, :104, 0], (206, 1))
    file = tiled_jpeg(grey, 90)
    (crop,), count = decoded(file, [[Crop(9000, 30, 40, 40)]])
    assert count == grey.size and psnr(crop[..., 0], grey[9000:9040, 30:70]) > 35
    assert Tiles.of(file).quality == 90


def test_batches_of_crops_are_those_of_whole_files():
    again = build([{"image": photo(n)} for n in range(8)], ANY, codec="jpeg")
    whole = build([{"image": unsigned(file)} for file in files_of(again)], ANY)
    crops = [
        next(iter(each.with_pipeline([RandomResizedCrop(24)]).batches(8, threads=2)))["image"]
        for each in (again, whole)
    ]
    assert np.array_equal(*crops)
