"""Galaxies in ten shapes. The three channels are the g, r and z bands."""

from sdcore.features import Value
from sdcore.recipes.base import Columns, Split
from sdcore.schema import DatasetInfo, DatasetSource, DownloadInfo
from sdcore.sources.formats.raw_arrays import RawArray
from sdrecipes.images._arrays import labelled_images
from sdrecipes.images._hdf5 import Hdf5Rows

_CLASSES = [
    "Disturbed Galaxies",
    "Merging Galaxies",
    "Round Smooth Galaxies",
    "In-between Round Smooth Galaxies",
    "Cigar Shaped Smooth Galaxies",
    "Barred Spiral Galaxies",
    "Unbarred Tight Spiral Galaxies",
    "Unbarred Loose Spiral Galaxies",
    "Edge-on Galaxies without Bulge",
    "Edge-on Galaxies with Bulge",
]
_MEASURES = ["ra", "dec", "redshift", "pxscale"]


class Galaxy10DECaLS(Hdf5Rows):
    NAME = "galaxy10-decals"
    SOURCE = DatasetSource(
        title="Galaxy10 DECaLS",
        homepage="https://astronn.readthedocs.io/en/latest/galaxy10.html",
        citation="Henry Leung, Jo Bovy. Galaxy10 DECaLS Dataset. "
        "Also acknowledge Galaxy Zoo (labels) and the DESI Legacy Imaging Surveys (images).",
        assets={
            "train": DownloadInfo(
                "https://zenodo.org/records/10845026/files/Galaxy10_DECals.h5",
                checksum="sha256:19aefc477c41bb7f77ff07599a6b82a038dc042f889a111b0d4d98bb755c1571",
            )
        },
    )
    SPLITS = {"train": Split(17_736)}
    DATASETS = {
        "image": ("images", (256, 256, 3)),
        "label": ("ans", ()),
        **{name: (name, ()) for name in _MEASURES},
    }

    def _info(self) -> DatasetInfo:
        return labelled_images((256, 256, 3), _CLASSES, **dict.fromkeys(_MEASURES, Value("float64")))

    def _finish(self, columns: Columns, rows: range, split: str) -> None:
        columns["label"] = RawArray.of(columns["label"], f"ans in {self.files[split]}").labels().whole()
