"""Short clips of hand actions. One sliced tar.gz holds all three splits, so it is read once for all.

`caption` and `placeholders` are empty in `test`, and its `template` has no brackets. Left and right are part
of some classes, so a horizontal flip changes the label.
"""

import dataclasses
import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from sdcore.features import ClassLabel, Sequence as ListOf, Value, Video
from sdcore.recipes.base import BaseDatasetBuilder, Split
from sdcore.schema import DatasetInfo, DatasetSource, DownloadInfo, Features
from sdcore.sources.archives.wrapped_slices import is_zip, sliced_members
from sdcore.sources.labels.listed_files import Routed, listed_examples, video_content
from sdrecipes.video._ssv2_labels import LOOSE_NAMES, Annotations

_STEM = "20bn-something-something-v2"
_LABELS = "20bn-something-something-download-package-labels.zip"
_FOLDER = "download/software/dataset/AIDataset/Something-Something-V2"
_GATEWAY = f"https://apigwx-aws.qualcomm.com/qsc/public/v1/api/{_FOLDER}"
_JOINED_SHA256 = "sha256:0a456ec208cc7bf94a6a6949f2fc16463eef80ff181bbd737c071187850f6393"


class SSv2(BaseDatasetBuilder):
    NAME = "ssv2"
    SOURCE = DatasetSource(
        title="Something-Something V2",
        homepage="https://www.qualcomm.com/developer/software/something-something-v-2-dataset",
        citation="Goyal, Ebrahimi Kahou, Michalski, Materzynska, Westphal, Kim, Haenel, Fruend, Yianilos, "
        'Mueller-Freitag, Hoppe, Thurau, Bax, Memisevic. The "something something" video database '
        "for learning and evaluating visual common sense. ICCV, 2017.",
        license="Qualcomm data licence: research use, no redistribution",
        access_note="Accept the licence on the homepage; save both parts and the labels in one folder.",
        assets={
            "videos-00": DownloadInfo(
                url=f"{_GATEWAY}/{_STEM}-00",
                size=10_000_000_000,
                checksum="sha256:aab5bf3badcdf58aed2ac4b6c219a910ea97069b346bcb3ab19202b42dc8f0aa",
                alternatives=[DownloadInfo(filename=f"{_STEM}-00.zip")],
                manual=True,
            ),
            "videos-01": DownloadInfo(
                url=f"{_GATEWAY}/{_STEM}-01",
                size=9_444_975_475,
                checksum="sha256:65b505fd26e7e72b745421d33508a5b5fcb7544c6b5510e39aa754282bad8d24",
                alternatives=[DownloadInfo(filename=f"{_STEM}-01.zip")],
                manual=True,
            ),
            "labels": DownloadInfo(
                url=f"https://softwarecenter.qualcomm.com/api/{_FOLDER}/{_LABELS}",
                fallbacks=[f"{_GATEWAY}/{_LABELS}"],
                size=5_140_376,
                checksum="sha256:8e9859f2862c3626dd1cd013dbc0bccccc12ab48d7c18812e3f302988d6f2c0c",
                manual=True,
            ),
        },
    )
    SPLITS = {"train": Split(168_913), "validation": Split(24_777), "test": Split(27_157)}

    @cached_property
    def _local_files(self) -> dict[str, Path]:
        """This dataset's files among those that `--source` gives, by name."""
        found: dict[str, Path] = {}
        for source in self.local_sources:
            nearby = (
                [*source.glob("*something*"), *source.glob("*/*something*")] if source.is_dir() else [source]
            )
            for path in filter(Path.is_file, nearby):
                found.setdefault(path.name, path)
        return found

    def _source(self) -> DatasetSource:
        labels = {"labels": self.SOURCE.assets["labels"]}
        if _LABELS not in self._local_files and LOOSE_NAMES["labels"] in self._local_files:
            labels = {
                f"{key}-json": DownloadInfo(filename=name, manual=True) for key, name in LOOSE_NAMES.items()
            }
        return dataclasses.replace(self.SOURCE, assets=self._video_assets() | labels)

    def _video_assets(self) -> dict[str, DownloadInfo]:
        """The two published slices, unless the user has them zipped, joined, unpacked or as the older 20."""
        slices: dict[int, Path] = {}
        for name, path in sorted(self._local_files.items()):
            if match := re.fullmatch(rf"{_STEM}-(\d\d)(\.zip)?", name):
                slices.setdefault(int(match[1]), path)
        if not slices and (f"{_STEM}.tar.gz" in self._local_files or self._has_loose_clips()):
            return {"videos": DownloadInfo(filename=f"{_STEM}.tar.gz", checksum=_JOINED_SHA256, manual=True)}
        count, assets = max([1, *slices]) + 1, {}
        for number in range(count):
            key, saved = f"videos-{number:02}", slices.get(number)
            name = saved.name if saved else f"{_STEM}-{number:02}"
            # The older release reuses the first two names, and none of its checksums is published.
            published = count == 2 and not (saved and is_zip(saved))
            asset = self.SOURCE.assets[key] if published else DownloadInfo(manual=True)
            assets[key] = dataclasses.replace(asset, filename=name, alternatives=())
        return assets

    def _has_loose_clips(self) -> bool:
        patterns = ("*.webm", "*/*.webm", "*/*/*.webm")
        return any(next(source.glob(pattern), None) for source in self.local_sources for pattern in patterns)

    def _annotations(self) -> Annotations:
        if "labels-json" in self.files:
            return Annotations.loose({key: self.files[f"{key}-json"] for key in LOOSE_NAMES})
        return Annotations.packed(self.files["labels"])

    def _info(self) -> DatasetInfo:
        annotations = self._annotations()
        features = Features(
            video=Video(storage="bytes"),
            id=Value("string"),
            label=ClassLabel(annotations.class_names(), unlabelled=not annotations.has_answers),
            template=Value("string"),
            caption=Value("string"),
            placeholders=ListOf(Value("string")),
        )
        return DatasetInfo(features, supervised_keys=("video", "label"))

    def _generate_routed(self, splits: Sequence[str]) -> Routed:
        clips = sliced_members([self.files[key] for key in self._video_assets()])
        yield from listed_examples(clips, self._annotations().clips(splits), "video", video_content)
