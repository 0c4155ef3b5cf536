"""`inspect --preview`: a labelled contact sheet of rows from across a split."""

from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from sdcore.errors import SdError, UsageError
from sdcore.features.base import Reading
from sdcore.features.rows import followed, main_picture
from sdcore.layouts import open_rows
from sdcore.schema import Features
from sdcore.store.build import Build

_WIDTH, _TILE, _GAP, _LINE, _MOST_LINES = 1100, 96, 12, 18, 6
# Boxes and their names need more room.
_ANNOTATED_TILE = 190


def draw_preview(build: Build, path: Path, pipeline: Any = None) -> None:
    if Image.registered_extensions().get(path.suffix.lower()) not in ("PNG", "JPEG", "WEBP"):
        raise UsageError(f"cannot write a preview as {path.name}", "name a .png, .jpg or .webp file")
    manifest, font = build.manifest, ImageFont.load_default(13)
    side = _ANNOTATED_TILE if followed(manifest.features) else _TILE
    if pipeline is None:
        lines = [_tiles(build, side)]
        shown = f"{len(lines[0])} of {manifest.num_rows:,} rows"
    else:
        from sdcore.operations.inspect.stepped_rows import stepped_tiles

        lines = stepped_tiles(build, pipeline, side, _MOST_LINES, _WIDTH // (side + _GAP) - 2)
        shown = "each line has a row as it is stored, and then what the steps make of it"
    tiles = [tile for line in lines for tile in line]
    starts = {id(line[0][0]) for line in lines}
    places, x, y = [], _GAP, 2 * _GAP + _LINE
    for picture, _ in tiles:
        if x > _GAP and (id(picture) in starts or x + picture.width + _GAP > _WIDTH):
            x, y = _GAP, y + side + _LINE + _GAP
        places.append((x, y))
        x += max(picture.width, side) + _GAP
    sheet = Image.new("RGB", (_WIDTH, y + side + _LINE + _GAP), "white")
    pen = ImageDraw.Draw(sheet)
    pen.text((_GAP, _GAP), f"{manifest.address} {manifest.split}: {shown}", "black", font)
    for (picture, caption), (x, y) in zip(tiles, places, strict=True):
        sheet.paste(picture, (x, y))
        while pen.textlength(caption, font) > max(picture.width, side) + _GAP / 2:
            caption = caption.removesuffix("…")[:-1] + "…"
        pen.text((x, y + side + 2), caption, "black", font)
    path.parent.mkdir(parents=True, exist_ok=True)
    sheet.save(path)


def _tiles(build: Build, side: int) -> list[tuple[Image.Image, str]]:
    backend, reading = open_rows(build), Reading(build)
    features, pictures = backend.features, followed(backend.features)

    def tile(index: int) -> tuple[Image.Image, str]:
        cells = backend.row(index, list(features))
        for name in sorted(features, key=lambda name: (name not in pictures.values(), name in pictures)):
            if picture := features[name].thumbnail(cells[name], reading, side):
                picture.thumbnail((_WIDTH - 2 * _GAP, side))
                drawn = [other for other, of in pictures.items() if of == name]
                shown = [label for n in drawn for label in features[n].draw_on(picture, cells[n], reading)]
                return picture, _caption(features, cells, index, shown)
        if main_picture(features):
            return Image.new("RGB", (side, side), "lightgrey"), f"row {index}: no picture"
        raise SdError(
            f"{build.manifest.address} has no column to draw", "previews show images, audio, series and video"
        )

    per_line = max(1, (_WIDTH - _GAP) // (max(tile(0)[0].width, side) + _GAP))
    count = min(len(backend), per_line * _MOST_LINES)
    return [tile(index) for index in np.linspace(0, len(backend) - 1, count).round().astype(int).tolist()]


def _caption(features: Features, cells: dict[str, Any], index: int, shown: list[str]) -> str:
    labels = {name: feature.class_names for name, feature in features.items() if feature.class_names}
    name = "label" if "label" in labels else next(iter(labels), "")
    text = labels[name][cells[name]] if name and cells[name] >= 0 else f"row {index}"
    if shown:
        text += f": {', '.join(dict.fromkeys(shown))}"
    return " ".join(text.split())[:200]
