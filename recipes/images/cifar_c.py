"""CIFAR's test images under 19 corruptions, each at five severities.

The config `benchmark` has the 15 corruptions of the standard score, `extra` the other four, and each
corruption is a config too.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from sdcore.errors import SourceError
from sdcore.features import Value
from sdcore.recipes.base import BaseDatasetBuilder, Examples, Split, class_names
from sdcore.schema import DatasetInfo, DatasetSource, DownloadInfo
from sdcore.sources.archives.picking import in_order
from sdcore.sources.formats.npy import read_npy
from sdcore.sources.formats.raw_arrays import WRONG_FILE_HINT, RawArray, examples
from sdrecipes.images._arrays import labelled_images
from sdrecipes.images._cifar import CIFAR10_CLASSES
from sdrecipes.images._corruptions import BENCHMARK, EXTRA

_CORRUPTIONS = {"all": BENCHMARK + EXTRA, "benchmark": BENCHMARK, "extra": EXTRA}
_CORRUPTIONS |= {name: [name] for name in BENCHMARK + EXTRA}


class Corrupted(BaseDatasetBuilder):
    CONFIGS = list(_CORRUPTIONS)
    DEFAULT_CONFIG = "all"

    def _classes(self) -> Sequence[str]:
        return CIFAR10_CLASSES

    def _splits(self) -> Mapping[str, Split]:
        return {"test": Split(50_000 * len(_CORRUPTIONS[str(self.config)]))}

    def _info(self) -> DatasetInfo:
        return labelled_images(
            (32, 32, 3), self._classes(), corruption=Value("string"), severity=Value("int64")
        )

    def _generate_examples(self, data_path: Path, split: str) -> Examples:
        files = in_order(
            data_path, {split: [f"{name}.npy" for name in ["labels", *_CORRUPTIONS[str(self.config)]]]}
        )
        labels = read_npy(next(files)[1]).labels()
        if len(labels) % 5:
            raise SourceError(
                f"{labels.where} has {len(labels)} rows, not five equal blocks", WRONG_FILE_HINT
            )
        severities = RawArray.of(np.arange(1, 6).repeat(len(labels) // 5), labels.where)
        for _, file in files:
            arrays = {"image": read_npy(file).expect(32, 32, 3), "label": labels, "severity": severities}
            for key, columns in examples(arrays):
                columns["corruption"] = [file.stem] * len(columns["label"])
                yield key, columns


class CIFAR10C(Corrupted):
    NAME = "cifar10-c"
    SOURCE = DatasetSource(
        title="CIFAR-10-C (corrupted test set)",
        homepage="https://zenodo.org/records/2535967",
        citation="Dan Hendrycks, Thomas Dietterich. Benchmarking Neural Network Robustness to Common "
        "Corruptions and Perturbations. ICLR, 2019.",
        license="CC-BY-4.0",
        assets={
            "archive": DownloadInfo(
                "https://zenodo.org/records/2535967/files/CIFAR-10-C.tar?download=1",
                fallbacks=[
                    "https://huggingface.co/datasets/torch-uncertainty/CIFAR-C/resolve/main/CIFAR-10-C.tar"
                ],
                checksum=[
                    "sha256:c72763e101c723b7c507b96205f7e938912a5d587376173b825850cf3cb876a7",
                    "md5:56bf5dcef84df0e2308c6dcbcbbd8499",
                ],
                size=2_918_471_680,
            )
        },
    )


class CIFAR100C(Corrupted):
    NAME = "cifar100-c"
    SOURCE = DatasetSource(
        title="CIFAR-100-C (corrupted test set)",
        homepage="https://zenodo.org/records/3555552",
        citation="Dan Hendrycks, Thomas Dietterich. Benchmarking Neural Network Robustness to Common "
        "Corruptions and Perturbations. ICLR, 2019.",
        license="CC-BY-4.0",
        assets={
            "archive": DownloadInfo(
                "https://zenodo.org/records/3555552/files/CIFAR-100-C.tar?download=1",
                checksum="md5:11f0ed0f1191edbf9fa23466ae6021d3",
            )
        },
    )

    def _classes(self) -> Sequence[str]:
        return class_names(__file__, "cifar100.txt")
