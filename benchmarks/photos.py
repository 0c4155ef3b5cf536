"""Generated photographs. Overlapping discs of all sizes (the "dead leaves" model) with texture, lens blur
and sensor noise have the edges and the spectrum of real ones, and so their size and decoding time as JPEG."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from benchmarks.harness import KEPT

WIDTH, HEIGHT, QUALITY = 500, 375, 90
_CANVAS = (2400, 1800)


def _canvas(random: np.random.Generator) -> Image.Image:
    canvas = Image.new("RGB", _CANVAS)
    draw = ImageDraw.Draw(canvas)
    for radius in np.minimum(5 / np.sqrt(random.random(60_000)), 250):
        x, y = random.random(2) * _CANVAS
        colour = np.clip(random.normal(120, 45) + random.normal(0, 16, 3), 0, 255).astype(int)
        draw.ellipse((x - radius, y - radius, x + radius, y + radius), fill=tuple(colour))
    lens = np.asarray(canvas.filter(ImageFilter.GaussianBlur(0.7)))
    grain = random.normal(0, 4, (*lens.shape[:2], 1))
    return Image.fromarray(np.clip(lens + grain, 0, 255).astype(np.uint8))


def photo_folder(count: int) -> Path:
    """A folder with a subfolder per class and `count` different JPEG files in all."""
    folder = KEPT / f"leaves-{count}"
    if not folder.exists():
        random = np.random.default_rng(0)
        canvas, unfinished = _canvas(random), folder.with_suffix(".partial")
        for number in range(count):
            left, top = random.integers(0, (_CANVAS[0] - WIDTH, _CANVAS[1] - HEIGHT))
            path = unfinished / str(number % 10) / f"{number:06}.jpg"
            path.parent.mkdir(parents=True, exist_ok=True)
            canvas.crop((left, top, left + WIDTH, top + HEIGHT)).save(path, quality=QUALITY)
        unfinished.rename(folder)
    return folder
