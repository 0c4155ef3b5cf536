"""Small sources in the layouts of labelling tools, and what `prepare` says of them."""

import json

import numpy as np
import pytest

import sdcore
from sdcore.events import Notice
from support.annotated import image_file
from support.catalogue import write_archive
from support.own_data import write_files

HEIGHT, WIDTH = 20, 40
packings = pytest.mark.parametrize("packing", ["folder", "zip", "tar.gz"])


def photo(shade=0, **options):
    return image_file(np.full((HEIGHT, WIDTH, 3), shade, np.uint8), "JPEG", **options)


def ids(number):
    """A mask whose top left corner has this id."""
    mask = np.zeros((HEIGHT, WIDTH), np.uint8)
    mask[:5, :10] = number
    return mask


def mask_file(number):
    return image_file(ids(number), palette=np.arange(768, dtype=np.uint8)[::-1])


def packed(folder, files, packing="folder"):
    if packing == "folder":
        return write_files(folder / "source", files)
    write_archive(folder / f"source.{packing}", {f"top/{name}": data for name, data in files.items()})
    return folder / f"source.{packing}"


def built(source, **options):
    """The splits in the numpy format, and the report as one text."""
    events = []
    sdcore.prepare(source, name="data", workers=1, report=events.append, **options)
    splits = {name: split.with_format("numpy") for name, split in sdcore.load("data").items()}
    return splits, "\n".join(event.text for event in events if isinstance(event, Notice))


def bad_inputs(source, **options):
    plan = sdcore.prepare(source, dry_run=True, **options)
    return [f"{each.key}: {each.reason}" for split in plan.splits for each in split.bad]


def coco(pictures, annotations, categories=((3, "cat"), (18, "dog")), **options):
    """Pictures and annotations are numbered from 1."""
    return json.dumps(
        {
            "info": {"year": 2017},
            "images": [
                {"id": n, "file_name": name, "height": HEIGHT, "width": WIDTH}
                for n, name in enumerate(pictures, 1)
            ],
            "annotations": [{"id": n, "image_id": 1} | each for n, each in enumerate(annotations, 1)],
            "categories": [{"id": number, "name": name} for number, name in categories],
        },
        **options,
    )


def voc(*objects, size=(HEIGHT, WIDTH)):
    """Each object is a name and four corners, and has a line of its own from the third on."""
    box = "<bndbox><xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax></bndbox>"
    lines = [
        "<annotation>",
        f"<size><width>{size[1]}</width><height>{size[0]}</height></size>",
        *(f"<object><name>{name}</name>{box.format(*corners)}</object>" for name, *corners in objects),
        "</annotation>",
    ]
    return "\n".join(lines)
