"""Patches of lymph node sections. The label is 1 where the central 32 x 32 pixels touch a tumour."""

from collections.abc import Iterator
from contextlib import contextmanager

from sdcore.recipes.base import Split
from sdcore.schema import DatasetInfo, DatasetSource, DownloadInfo
from sdcore.sources.formats.hdf5 import open_hdf5
from sdcore.sources.formats.raw_arrays import RawArray
from sdrecipes.images._arrays import labelled_images
from sdrecipes.images._hdf5 import Hdf5Rows


def _asset(part: str, sha256: str, size: int, drive: tuple[str, str]) -> DownloadInfo:
    """`drive` is the id and MD5 of the makers' copy on Google Drive, which may not be the same bytes."""
    name = f"camelyonpatch_level_2_split_{part}.h5"
    drive_url = f"https://drive.google.com/uc?export=download&id={drive[0]}"
    return DownloadInfo(
        f"https://zenodo.org/record/2546921/files/{name}.gz",
        checksum=f"sha256:{sha256}",
        size=size,
        alternatives=[
            DownloadInfo(drive_url, checksum=f"md5:{drive[1]}", filename=f"{name}.gz", manual=True),
            DownloadInfo(filename=name),
        ],
    )


class PatchCamelyon(Hdf5Rows):
    NAME = "patch-camelyon"
    SOURCE = DatasetSource(
        title="PatchCamelyon (PCam)",
        homepage="https://github.com/basveeling/pcam",
        citation="Bastiaan S. Veeling, Jasper Linmans, Jim Winkens, Taco Cohen, Max Welling. Rotation "
        "Equivariant CNNs for Digital Pathology. arXiv:1806.03962, 2018.",
        license="CC0-1.0",
        assets={
            "train": _asset(
                "train_x",
                "d619e741468a7ab35c7e4a75e6821b7e7e6c9411705d45708f2a0efc8960656c",
                6_421_353_462,
                drive=("1Ka0XfEMiwgCYPdTI-vv6eUElOBnKFKQ2", "1571f514728f59376b705fc836ff4b63"),
            ),
            "train_labels": _asset(
                "train_y",
                "b74126d2c01b20d3661f9b46765d29cf4e4fba6faba29c8e0d09d406331ab75a",
                21_378,
                drive=("1269yhu3pZDP8UYFQs-NYs3FPwuK-nGSG", "35c2d7259d906cfc8143347bb8e05be7"),
            ),
            "validation": _asset(
                "valid_x",
                "f82ee1670d027b4ec388048d9eabc2186b77c009655dae76d624c0ecb053ccb2",
                805_965_320,
                drive=("1hgshYGWK8V-eGRy8LToWJJgDU_rXWVJ3", "d5b63470df7cfa627aeec8b9dc0c066e"),
            ),
            "validation_labels": _asset(
                "valid_y",
                "ce1ae30f08feb468447971cfd0472e7becd0ad96d877c64120c72571439ae48c",
                3_038,
                drive=("1bH8ZRbhSVAhScTS0p9-ZzGnX91cHT3uO", "2b85f58b927af9964a4c15b8f7e8f179"),
            ),
            "test": _asset(
                "test_x",
                "79174c2201ad521602a5888be8f36ee10875f37403dd3f2086caf2182ef87245",
                800_875_929,
                drive=("1qV65ZqZvWzuIVthK8eVDhIwrbnsJdbg_", "d8c2d60d490dbd479f8199bdfa0cf6ec"),
            ),
            "test_labels": _asset(
                "test_y",
                "0a522005fccc8bbd04c5a117bfaf81d8da2676f03a29d7499f71d0a0bd6068ef",
                3_040,
                drive=("17BHrSrwWKjYsOgTMmoqrIjDy6Fa2o_gP", "60a7035772fbdb7f34eb86d4420cf66a"),
            ),
        },
    )
    SPLITS = {
        "train": Split(262_144, ["train", "train_labels"]),
        "validation": Split(32_768, ["validation", "validation_labels"]),
        "test": Split(32_768, ["test", "test_labels"]),
    }

    def _info(self) -> DatasetInfo:
        return labelled_images((96, 96, 3), ["0", "1"])

    @contextmanager
    def _arrays(self, split: str) -> Iterator[dict[str, RawArray]]:
        with open_hdf5(self._file(f"{split}_labels"), "y") as [y]:
            labels = y.labels()
        with open_hdf5(self._file(split), "x") as [x]:
            yield {"image": x.expect(96, 96, 3), "label": labels}
