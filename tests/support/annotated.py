"""Pictures that show their own annotations: each object is a block of its class's colour."""

import io

import numpy as np
import PIL.Image

import sdcore

NAMES = ["ground", "cat", "dog", "bird"]
# No channel of one colour is near that of another, so a blurred edge is never taken for a third class.
COLOURS = np.array([[0, 0, 0], [255, 0, 0], [0, 255, 0], [0, 0, 255]], np.uint8)
BOXES = np.array([[2, 4, 14, 12], [20, 16, 36, 30], [40, 2, 46, 10]])
SIZE = 32, 48
FEATURES = {
    "image": sdcore.Image(mode="RGB"),
    "mask": sdcore.Mask(NAMES),
    "depth": sdcore.Image(mode="I;16"),
    "objects": sdcore.Objects(NAMES),
}


def image_file(pixels, format="PNG", orientation=1, palette=None):
    picture, file, exif = PIL.Image.fromarray(pixels), io.BytesIO(), PIL.Image.Exif()
    if palette is not None:
        picture.putpalette(palette.tobytes())
    exif[0x0112] = orientation
    picture.save(file, format, quality=98, subsampling=0, **({"exif": exif} if orientation > 1 else {}))
    return file.getvalue()


def annotated(count=3, format="PNG", orientation=1):
    """A row with `count` objects. A pixel's depth is 1234 plus 1000 for each step of its class."""
    masks = np.zeros((count, *SIZE), np.uint8)
    for mask, (left, top, right, bottom) in zip(masks, BOXES, strict=False):
        mask[top:bottom, left:right] = 1
    labels = np.arange(1, count + 1)
    ids = np.tensordot(labels, masks, 1).astype(np.uint8)
    return {
        "image": image_file(COLOURS[ids], format, orientation),
        "mask": image_file(ids, palette=COLOURS),
        "depth": image_file(ids.astype(np.uint16) * 1000 + 1234),
        "objects": {"boxes": BOXES[:count], "labels": labels, "category_id": labels * 10, "masks": masks},
    }


def build(rows, features=FEATURES, **options):
    """The train split of a dataset named `things`."""

    class Things(sdcore.BaseDatasetBuilder):
        def _info(self):
            return sdcore.DatasetInfo(features)

        def _generate_examples(self, data_path, split):
            yield from ((n, {name: row[name] for name in features}) for n, row in enumerate(rows))

    return sdcore.load(sdcore.prepare(Things, workers=1, **options).address, "train")


def box_around(mask):
    rows, columns = np.nonzero(mask)
    return [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]


def assert_aligned(row, slack=0):
    """Of a row in the numpy format. After a resize, a box may be `slack` off the pixels that it holds."""
    image, ids, objects = row["image"], row["mask"], row["objects"]
    assert image.shape[:2] == ids.shape == row["depth"].shape == objects["masks"].shape[1:]
    assert set(np.unique(ids)) <= {0, 1, 2, 3, 255}
    assert np.array_equal(row["depth"], np.where(ids == 255, 0, ids.astype(int) * 1000 + 1234))
    for label in (1, 2, 3):
        shown = image[..., label - 1]
        assert (shown[ids == label] > 40).all() and (shown[ids != label] < 215).all()
        assert label in objects["labels"] or not (ids == label).any()
    assert np.array_equal(objects["category_id"], objects["labels"] * 10)
    for box, label, mask in zip(objects["boxes"], objects["labels"], objects["masks"], strict=True):
        assert np.array_equal(mask, ids == label)
        assert np.allclose(box, box_around(mask), atol=slack + 1e-4, rtol=0)
