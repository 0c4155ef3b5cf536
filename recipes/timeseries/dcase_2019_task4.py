"""Synthetic soundscapes. A row is a clip, with one list for each property of its events."""

from collections import defaultdict
from pathlib import Path
from typing import Any, ClassVar

from sdcore.errors import SourceError
from sdcore.features import Audio, ClassLabel, Sequence as ListOf, Value
from sdcore.recipes.base import BaseDatasetBuilder, Examples, Split
from sdcore.schema import DatasetInfo, DatasetSource, Features
from sdcore.sources.formats.index_files import index_files
from sdcore.sources.labels.clips import listed_clips
from sdrecipes.timeseries._audio import zenodo


class DCASE2019Task4(BaseDatasetBuilder):
    NAME = "dcase-2019-task4"
    SPLITS: ClassVar = {"train": Split()}
    SOURCE = DatasetSource(
        title="DCASE 2019 task 4, synthetic subset",
        homepage="https://zenodo.org/records/2583796",
        assets={"clips": zenodo(2583796, "Synthetic_dataset.zip")},
    )

    def _events(self) -> dict[str, dict[str, list[Any]]]:
        (table,) = index_files(self.files["clips"], "synthetic_dataset.csv")
        # Despite its name, the table is separated by tabs.
        header = table.lines()[0].split() if table.lines() else []
        if not {"filename", "event_label"} <= set(header):
            raise SourceError(
                f"{table.where} has no tab-separated columns filename and event_label",
                "use the published file",
            )
        kinds = [float if name in ("onset", "offset") else str for name in header]
        clips: dict[str, dict[str, list[Any]]] = defaultdict(lambda: defaultdict(list))
        for cells in table.rows(*kinds, skip=1, spaces_in=header.index("event_label")):
            event = dict(zip(header, cells, strict=True))
            for column, name in [("events", "event_label"), ("onsets", "onset"), ("offsets", "offset")]:
                if name in event:
                    clips[event["filename"]][column].append(event[name])
        return clips

    def _info(self) -> DatasetInfo:
        clips = self._events().values()
        names = sorted({name for clip in clips for name in clip["events"]})
        columns = {"series": Audio(), "events": ListOf(ClassLabel(names=names))}
        times = {
            name: ListOf(Value("float64"))
            for name in ("onsets", "offsets")
            if all(name in clip for clip in clips)
        }
        return DatasetInfo(
            Features({**columns, **times, "filename": Value("string")}), supervised_keys=("series", "events")
        )

    def _generate_examples(self, data_path: Path, split: str) -> Examples:
        return listed_clips(
            [data_path], {name: {**clip, "filename": name} for name, clip in self._events().items()}
        )
