"""Drum performances. The config `midi` has all of them; `audio` has those that were also recorded."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from sdcore.features import Audio, Value
from sdcore.recipes.base import BaseDatasetBuilder, Examples, Split
from sdcore.schema import DatasetInfo, DatasetSource, DownloadInfo, Features
from sdcore.sources.archives import members
from sdcore.sources.formats.index_files import index_files
from sdcore.sources.labels.clips import listed_clips
from sdcore.sources.labels.listed_files import Listed, listed_examples

_BASE = "https://storage.googleapis.com/magentadata/datasets/groove"
_FULL = DownloadInfo(
    f"{_BASE}/groove-v1.0.0.zip",
    size=5_111_599_714,
    checksum=[
        "sha256:21559feb2f1c96ca53988fd4d7060b1f2afe1d854fb2a8dcea5ff95cf3cce7e9",
        "md5:99db7e2a087761a913b2abfb19e86181",
    ],
)
_MIDI_ONLY = DownloadInfo(
    f"{_BASE}/groove-v1.0.0-midionly.zip",
    size=3_260_318,
    checksum="sha256:651cbc524ffb891be1a3e46d89dc82a1cecb09a57c748c7b45b844c4841dcc1e",
    alternatives=[_FULL],
)
_ROWS = {
    "audio": {"train": 846, "validation": 120, "test": 124},
    "midi": {"train": 897, "validation": 124, "test": 129},
}
_COLUMNS: dict[str, type] = {
    "id": str,
    "drummer": str,
    "style": str,
    "bpm": int,
    "beat_type": str,
    "time_signature": str,
    "duration": float,
}


class Groove(BaseDatasetBuilder):
    NAME = "groove"
    CONFIGS = tuple(_ROWS)
    DEFAULT_CONFIG = "audio"
    SOURCE = DatasetSource(
        title="Groove MIDI Dataset",
        homepage="https://magenta.tensorflow.org/datasets/groove",
        license="CC BY 4.0",
        citation="Gillick, Roberts, Engel, Eck, Bamman. "
        "Learning to Groove with Inverse Sequence Transformations. ICML, 2019.",
    )

    def _source(self) -> DatasetSource:
        return replace(self.SOURCE, assets={"all": _FULL if self.config == "audio" else _MIDI_ONLY})

    def _splits(self) -> Mapping[str, Split]:
        return {split: Split(rows) for split, rows in _ROWS[str(self.config)].items()}

    def _info(self) -> DatasetInfo:
        types = {str: "string", int: "int32", float: "float64"}
        columns = {"midi": Value("binary"), **{name: Value(types[kind]) for name, kind in _COLUMNS.items()}}
        return DatasetInfo(Features({"series": Audio(), **columns} if self.config == "audio" else columns))

    def _findings(self) -> Iterator[str]:
        if self.config == "audio":
            yield "Of the 1,150 performances, 60 have no audio and are only in groove:midi."

    def _generate_examples(self, data_path: Path, split: str) -> Examples:
        with_audio = self.config == "audio"
        columns = {**_COLUMNS, "split": str, "midi_filename": str} | (
            {"audio_filename": str} if with_audio else {}
        )
        listed = {}
        (table,) = index_files(data_path, "info.csv")
        for cells in table.records(**columns):
            row = dict(zip(columns, cells, strict=True))
            if row.pop("split") == split and row.get("audio_filename") != "":
                listed[row.pop("midi_filename")] = Listed(split, row)
        recorded = {}
        for _, key, example in listed_examples(
            members(data_path), listed, "midi", lambda member: member.read()
        ):
            if with_audio and isinstance(example, dict):
                recorded[example.pop("audio_filename")] = example
            else:
                yield key, example
        yield from listed_clips([data_path], recorded)
