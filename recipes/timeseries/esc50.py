"""Environmental sounds in 50 classes. Each of the five cross-validation folds is a split."""

from collections.abc import Sequence
from typing import ClassVar

from sdcore.features import Value
from sdcore.recipes.base import BaseDatasetBuilder, Split, class_names
from sdcore.schema import DatasetInfo, DatasetSource, DownloadInfo
from sdcore.sources.formats.index_files import index_files
from sdcore.sources.labels.clips import routed_clips
from sdcore.sources.labels.listed_files import Listed, Routed
from sdrecipes.timeseries._audio import audio_info

_FOLDS = {str(fold): fold for fold in range(1, 6)}
_FLAGS = {"true": True, "false": False}


class ESC50(BaseDatasetBuilder):
    NAME = "esc50"
    TESTED_ON = "real files"
    SPLITS: ClassVar = {f"fold{fold}": Split(400) for fold in _FOLDS}
    SOURCE = DatasetSource(
        title="ESC-50",
        homepage="https://github.com/karolpiczak/ESC-50",
        license="CC BY-NC 3.0; the ESC-10 subset CC BY 3.0",
        citation="Piczak. ESC: Dataset for Environmental Sound Classification. ACM Multimedia, 2015. "
        "doi:10.1145/2733373.2806390",
        assets={
            # The URL follows a branch, so no checksum lasts.
            "clips": DownloadInfo(
                "https://github.com/karoldvl/ESC-50/archive/master.zip",
                ["https://github.com/karolpiczak/ESC-50/archive/refs/heads/master.zip"],
                filename="ESC-50-master.zip",
            )
        },
    )

    def _info(self) -> DatasetInfo:
        names = class_names(__file__, "esc50.txt")
        return audio_info(
            names, fold=Value("int32"), esc10=Value("bool"), src_file=Value("int64"), take=Value("string")
        )

    def _generate_routed(self, splits: Sequence[str]) -> Routed:
        (table,) = index_files(self.files["clips"], "esc50.csv")
        rows = table.records(
            filename=str,
            fold=_FOLDS.__getitem__,
            target=int,
            esc10=lambda text: _FLAGS[text.lower()],
            src_file=int,
            take=str,
        )
        listed = {
            name: Listed(
                f"fold{fold}",
                {"label": target, "fold": fold, "esc10": esc10, "src_file": source, "take": take},
            )
            for name, fold, target, esc10, source, take in rows
            if f"fold{fold}" in splits
        }
        return routed_clips([self.files["clips"]], listed)
