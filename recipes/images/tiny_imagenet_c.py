"""Corrupted Tiny ImageNet pictures, with that recipe's class order. File names do not link the two."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from sdcore.errors import BadInput
from sdcore.features import Value
from sdcore.recipes.base import BaseDatasetBuilder, Examples, Split, class_names
from sdcore.schema import DatasetInfo, DatasetSource, DownloadInfo
from sdcore.sources.labels.class_folders import content, pictures_under
from sdrecipes.images._corruptions import BENCHMARK, EXTRA
from sdrecipes.images._photos import photo_info

_GROUPS = {"benchmark": BENCHMARK, "extra": EXTRA}
_ROWS_PER_CORRUPTION = 50_000
_REUPLOAD = DownloadInfo(
    url="https://zenodo.org/record/8206060/files/Tiny-ImageNet-C.tar",
    checksum="md5:f9c9a9dbdc11469f0b850190f7ad8be1",
)
_MAIN_ARCHIVE = DownloadInfo(
    url="https://zenodo.org/records/2536630/files/Tiny-ImageNet-C.tar?download=1", alternatives=[_REUPLOAD]
)
# A third party made these four corruptions; they are no part of the standard score.
_EXTRA_ARCHIVE = DownloadInfo(
    url="https://zenodo.org/record/8206060/files/Tiny-ImageNet-C-extra.tar",
    checksum="md5:0db0588d243cf403ef93449ec52b70eb",
)


class TinyImageNetC(BaseDatasetBuilder):
    NAME = "tiny-imagenet-c"
    SOURCE = DatasetSource(
        title="Tiny ImageNet-C",
        homepage="https://zenodo.org/records/2536630",
        citation="Dan Hendrycks, Thomas Dietterich. Benchmarking Neural Network Robustness to Common "
        "Corruptions and Perturbations. ICLR, 2019.",
        license="CC-BY-4.0",
    )
    CONFIGS = (*_GROUPS, *BENCHMARK, *EXTRA)
    DEFAULT_CONFIG = "benchmark"

    @property
    def _corruptions(self) -> Sequence[str]:
        return _GROUPS.get(str(self.config), [str(self.config)])

    def _source(self) -> DatasetSource:
        archive = _EXTRA_ARCHIVE if self._corruptions[0] in EXTRA else _MAIN_ARCHIVE
        return replace(self.SOURCE, assets={"test": archive})

    def _splits(self) -> Mapping[str, Split]:
        return {"test": Split(_ROWS_PER_CORRUPTION * len(self._corruptions))}

    def _info(self) -> DatasetInfo:
        return photo_info(
            class_names(__file__, "tiny_imagenet.txt"), corruption=Value("string"), severity=Value("int64")
        )

    def _generate_examples(self, data_path: Path, split: str) -> Examples:
        for (corruption, severity, wnid), member in pictures_under(data_path, self._corruptions, depth=3):
            if not severity.isdecimal():
                yield member.name, BadInput(f"its folder {severity!r} is not a severity")
                continue
            yield (
                member.name,
                {
                    "image": content(member),
                    "label": wnid,
                    "corruption": corruption,
                    "severity": int(severity),
                },
            )
