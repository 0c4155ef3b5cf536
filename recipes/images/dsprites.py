"""White shapes on black, with every combination of five factors. Rows are sorted by factor.

The file's 0 and 1 are stored as 0 and 255. The configs `color`, `noisy` and `scream` are the random
recolourings of Locatello et al.; a row's draws depend on its number alone, so all builds agree.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from sdcore.errors import SourceError
from sdcore.features import Array, Image
from sdcore.recipes.base import Columns, Split
from sdcore.schema import DatasetInfo, DatasetSource, DownloadInfo, Features
from sdcore.sources.archives.streams import reading
from sdcore.sources.formats.raw_arrays import WRONG_FILE_HINT
from sdrecipes.images._hdf5 import Hdf5Rows

_SIDE = 64
_PAINTING = DownloadInfo("https://upload.wikimedia.org/wikipedia/commons/f/f4/The_Scream.jpg")
_VARIANTS_CITATION = (
    "Francesco Locatello, Stefan Bauer, Mario Lucic, Gunnar Rätsch, Sylvain Gelly, Bernhard "
    "Schölkopf, Olivier Bachem. Challenging Common Assumptions in the Unsupervised Learning "
    "of Disentangled Representations. ICML, 2019."
)


class DSprites(Hdf5Rows):
    NAME = "dsprites"
    SOURCE = DatasetSource(
        title="dSprites, with its colour, noisy and scream variants",
        homepage="https://github.com/google-deepmind/dsprites-dataset",
        citation="Loic Matthey, Irina Higgins, Demis Hassabis, Alexander Lerchner. dSprites: "
        "Disentanglement testing Sprites dataset. 2017.",
        license="Apache-2.0",
        assets={
            "train": DownloadInfo(
                "https://github.com/deepmind/dsprites-dataset/blob/master/"
                "dsprites_ndarray_co1sh3sc6or40x32y32_64x64.hdf5?raw=true",
                fallbacks=[
                    "https://raw.githubusercontent.com/deepmind/dsprites-dataset/master/"
                    "dsprites_ndarray_co1sh3sc6or40x32y32_64x64.hdf5"
                ],
                checksum=[
                    "sha256:729fa22e884c9c500e1f17415d580746b4c5894fbbb780a1319bbcfa39a745bb",
                    "md5:b331c4447a651c44bf5e8ae09022e230",
                ],
                size=28_024_106,
                alternatives=[
                    DownloadInfo(
                        "https://github.com/google-deepmind/dsprites-dataset/raw/refs/heads/master/"
                        "dsprites_ndarray_co1sh3sc6or40x32y32_64x64.npz"
                    )
                ],
            )
        },
    )
    CONFIGS = ["original", "color", "noisy", "scream"]
    DEFAULT_CONFIG = "original"
    DATASETS = {
        "image": ("imgs", (_SIDE, _SIDE)),
        "factor_classes": ("latents/classes", (6,)),
        "factor_values": ("latents/values", (6,)),
    }

    def _source(self) -> DatasetSource:
        if self.config == "original":
            return self.SOURCE
        assets = {**self.SOURCE.assets, **({"painting": _PAINTING} if self.config == "scream" else {})}
        return replace(self.SOURCE, citation=f"{self.SOURCE.citation}\n{_VARIANTS_CITATION}", assets=assets)

    def _splits(self) -> dict[str, Split]:
        return {"train": Split(737_280, list(self._source().assets))}

    def _info(self) -> DatasetInfo:
        shape = (_SIDE, _SIDE) if self.config == "original" else (_SIDE, _SIDE, 3)
        factors = {"factor_classes": Array((6,), "int64"), "factor_values": Array((6,), "float64")}
        description = "The factors are color, shape, scale, orientation, posX, posY."
        return DatasetInfo(Features({"image": Image(shape=shape), **factors}), description)

    def _finish(self, columns: Columns, rows: range, split: str) -> None:
        mask = (columns["image"] != 0) * np.uint8(255)
        if self.config == "original":
            columns["image"] = mask
            return
        mask = np.stack([mask] * 3, axis=-1)
        if self.config == "color":
            columns["image"] = _per_row(np.bitwise_and, mask, _random_bytes(rows, 8)[:, :3] | 128)
        elif self.config == "noisy":
            columns["image"] = mask | _random_bytes(rows, mask[0].size).reshape(mask.shape)
        else:
            columns["image"] = mask ^ self._backgrounds(rows)

    def _backgrounds(self, rows: range) -> np.ndarray:
        draws = _random_bytes(rows, 16)
        corners = draws[:, 8:].view("<u4") % (np.array(self._painting.shape[:2]) - _SIDE + 1)
        patches = np.stack([self._painting[y : y + _SIDE, x : x + _SIDE] for y, x in corners])
        return (_per_row(np.add, patches, draws[:, :3]) // 2).astype(np.uint8)

    @cached_property
    def _painting(self) -> np.ndarray:
        import PIL.Image

        file = self._file("painting")
        with reading(file.where):
            picture = PIL.Image.open(file.open()).convert("RGB")
        picture.thumbnail((350, 274))
        if min(picture.size) < _SIDE:
            raise SourceError(f"{file.where} is too small for patches of {_SIDE} pixels", WRONG_FILE_HINT)
        return np.asarray(picture, np.uint16)


def _random_bytes(rows: range, size: int) -> np.ndarray:
    """From the raw stream, which NumPy keeps the same in every release. `size` is a multiple of 8."""
    words = size // 8
    stream = np.random.PCG64(0).advance(rows.start * words)
    return stream.random_raw((len(rows), words)).astype("<u8", copy=False).view(np.uint8)


def _per_row(operation: np.ufunc, images: np.ndarray, colours: np.ndarray) -> np.ndarray:
    """Combine each image with its colour. Spread along a line, the colour broadcasts many times faster."""
    lines = np.tile(colours, _SIDE)[:, None]
    combined: np.ndarray = operation(images.reshape(len(images), _SIDE, -1), lines)
    return combined.reshape(images.shape)
