"""Preparing an annotation file of the size of COCO's `instances_train2017.json`.

The file is generated: one line of JSON with 118,000 pictures of 640 x 480 and 860,000 objects in 80 classes.
Each object has a polygon of 10 to 50 points, and one in a hundred is a crowd with an uncompressed RLE. The
pictures are copies of one plain JPEG. The figure is the peak of the anonymous memory of all processes of
`sd prepare --workers 2` together. Afterwards the masks of some rows are compared with those of pycocotools.
"""

import io
import json
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from pycocotools import mask as coco_masks

import sdcore
from benchmarks.harness import Row, peak_private_mb, sd_command

PICTURES, OBJECTS, CLASSES = 118_000, 860_000, 80
HEIGHT, WIDTH = 480, 640


def annotation(number: int) -> dict[str, Any]:
    """As in COCO, the objects of a picture are far apart in the file."""
    draw = np.random.default_rng(number)
    radius, count = draw.uniform(5, 120), draw.integers(10, 51)
    centre = draw.uniform(radius, [WIDTH - radius, HEIGHT - radius])
    angles = np.linspace(0, 2 * np.pi, count, endpoint=False)
    reach = radius * draw.uniform(0.8, 1, (count, 1))
    points = (centre + reach * np.stack([np.cos(angles), np.sin(angles)], axis=1)).round(2)
    shape: Any = [points.ravel().tolist()]
    if is_crowd := number % 100 == 0:
        runs = draw.integers(1, 400, 700).tolist()
        shape = {"counts": [*runs, HEIGHT * WIDTH - sum(runs)], "size": [HEIGHT, WIDTH]}
    return {
        "segmentation": shape,
        "area": np.pi * radius**2,
        "iscrowd": int(is_crowd),
        "image_id": number % PICTURES,
        "bbox": [*points.min(axis=0).tolist(), *np.ptp(points, axis=0).round(2).tolist()],
        "category_id": 1 + number % CLASSES,
        "id": number,
    }


def write_source(folder: Path) -> Path:
    """Returns the annotation file."""
    photo = io.BytesIO()
    Image.new("RGB", (WIDTH, HEIGHT), "olive").save(photo, "JPEG", optimize=True)
    images = [
        {"file_name": f"{number:012}.jpg", "height": HEIGHT, "width": WIDTH, "id": number}
        for number in range(PICTURES)
    ]
    for name in ("train2017", "annotations"):
        (folder / name).mkdir(parents=True)
    for image in images:
        (folder / "train2017" / str(image["file_name"])).write_bytes(photo.getvalue())
    categories = [{"id": 1 + number, "name": f"class {number}"} for number in range(CLASSES)]
    path = folder / "annotations" / "instances_train2017.json"
    with path.open("w") as file:
        file.write(f'{{"images": {json.dumps(images)}, "annotations": [')
        for number in range(OBJECTS):
            file.write("," * bool(number) + json.dumps(annotation(number), separators=(",", ":")))
        file.write(f'], "categories": {json.dumps(categories)}}}')
    return path


def their_mask(number: int) -> Any:
    drawn = coco_masks.frPyObjects(annotation(number)["segmentation"], HEIGHT, WIDTH)
    return coco_masks.decode(drawn).reshape(HEIGHT, WIDTH)


def run(scratch: Path) -> Iterator[Row]:
    source, root = scratch / "coco", scratch / "root"
    size = write_source(source).stat().st_size
    start = time.perf_counter()
    peak = peak_private_mb(sd_command(root, "prepare", source, "--workers", 2), together=True)
    seconds = time.perf_counter() - start
    built = sdcore.load("coco", split="train", cache_dir=root).with_format("numpy")
    assert len(built) == PICTURES
    for row in range(0, PICTURES, PICTURES // 20 + 1):
        theirs = [their_mask(number) for number in range(row, OBJECTS, PICTURES)]
        np.testing.assert_array_equal(built[row]["objects"]["masks"], theirs)
    yield Row(
        f"memory to prepare COCO annotations of {PICTURES:,} pictures and {OBJECTS:,} objects",
        peak,
        2000,
        f"{size / 1e6:.0f} MB of JSON; {seconds:.0f} s",
        unit="MB",
        lower_is_better=True,
    )
