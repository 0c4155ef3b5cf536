"""Pictures, pipelines and users' steps for the tests of pipelines. Spawned workers import the steps."""

import io
import math
import random

import numpy as np
import PIL.Image

import sdcore
from sdcore.pipelines import PIPELINES, generator


def photo(seed, height=96, width=128):
    """Colour blotches of several sizes with a little grain: it compresses and scales like a photograph."""
    rng = np.random.default_rng(seed)
    total = rng.normal(128, 3, (height, width, 1)).repeat(3, 2)
    for cell, strength in [(40, 40), (12, 20), (4, 8)]:
        coarse = rng.normal(0, strength, (3, height // cell + 2, width // cell + 2)).astype(np.float32)
        total += np.dstack([PIL.Image.fromarray(plane).resize((width, height)) for plane in coarse])
    return total.clip(0, 255).astype(np.uint8)


def encoded(pixels, format="JPEG", mode=None, **options):
    buffer = io.BytesIO()
    picture = PIL.Image.fromarray(pixels)
    picture.convert(mode or picture.mode).save(buffer, format, **options)
    return buffer.getvalue()


def psnr(one, other):
    one, other = np.asarray(one, float), np.asarray(other, float)
    assert one.shape == other.shape
    return 10 * math.log10(255**2 / max(np.mean((one - other) ** 2), 1e-12))


def recipe(features, rows, name="rows"):
    class Rows(sdcore.BaseDatasetBuilder):
        NAME = name

        def _info(self):
            return sdcore.DatasetInfo(features)

        def _generate_examples(self, data_path, split):
            yield from ((f"row {number}", row) for number, row in enumerate(rows))

    return Rows


def dataset(features, rows, cache_dir=None):
    sdcore.prepare(recipe(features, rows), workers=1, cache_dir=cache_dir)
    return sdcore.load("rows", split="train", cache_dir=cache_dir)


def nerf_steps(sel_n=1024, ndc=False, N_samples=64):
    return [
        {"type": "Sample"},
        {"type": "DeleteUseless", "keys": ["images", "poses", "i_data", "idx"]},
        {"type": "ToTensor", "enable": True, "keys": ["pose", "target_s"]},
        {"type": "GetRays", "enable": True},
        {"type": "SelectRays", "enable": True, "sel_n": sel_n, "precrop_iters": 500, "precrop_frac": 0.5},
        {"type": "GetViewdirs", "enable": True},
        {"type": "ToNDC", "enable": ndc},
        {"type": "GetBounds", "enable": True},
        {"type": "GetZvals", "enable": True, "lindisp": False, "N_samples": N_samples},
        {"type": "PerturbZvals", "enable": True},
        {"type": "GetPts", "enable": True},
        {"type": "DeleteUseless", "enable": True, "keys": ["pose", "iter_n"]},
    ]


@PIPELINES.register_module()
class GlobalNoise:
    """Written XRNeRF's way, and drawing from every global generator."""

    def __init__(self, enable=True, **kwargs):
        self.enable = enable
        self.kwargs = kwargs

    def __call__(self, results):
        import torch

        if self.enable:
            results["noise"] = np.array([random.random(), np.random.rand(), torch.rand(1).item()])
        return results


@PIPELINES.register_module()
class OwnNoise:
    thread_safe = True

    def __call__(self, results):
        results["noise"] = generator().random(3)
        return results


@PIPELINES.register_module()
class Brightness:
    def __init__(self, enable=True, **kwargs):
        self.enable = enable

    def __call__(self, results):
        results["brightness"] = float(np.asarray(results["image"]).mean())
        return results
