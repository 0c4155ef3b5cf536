"""Urban sounds with several tags each. A row is a clip, with its annotators' answers joined."""

from collections import defaultdict
from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from sdcore.features import Array, Audio, Value
from sdcore.recipes.base import BaseDatasetBuilder, Split, class_names
from sdcore.schema import DatasetInfo, DatasetSource, Features
from sdcore.sources.formats.index_files import index_file
from sdcore.sources.labels.clips import routed_clips
from sdcore.sources.labels.listed_files import Listed, Routed
from sdrecipes.timeseries._audio import zenodo

_COARSE = (
    "engine",
    "machinery-impact",
    "non-machinery-impact",
    "powered-saw",
    "alert-signal",
    "music",
    "human-voice",
    "dog",
)
_SPLIT_NAMES = {"train": "train", "validate": "validation"}
_VERIFIER = 0


class SONYCUST(BaseDatasetBuilder):
    NAME = "sonyc-ust"
    SPLITS: ClassVar = {"train": Split(), "validation": Split()}
    SOURCE = DatasetSource(
        title="SONYC Urban Sound Tagging (DCASE 2019 development set)",
        homepage="https://zenodo.org/records/3233082",
        license="CC BY 4.0",
        citation="Cartwright, Mendez, Cramer, Lostanlen, Dove, Wu, Salamon, Nov, Bello. "
        "SONYC Urban Sound Tagging (SONYC-UST): A Multilabel Dataset from an Urban Acoustic Sensor Network. "
        "DCASE Workshop, 2019.",
        assets={
            "clips": zenodo(3233082, "audio-dev.tar.gz"),
            "table": zenodo(3233082, "annotations-dev.csv"),
        },
    )

    def _info(self) -> DatasetInfo:
        fine = class_names(__file__, "sonyc_ust.txt")
        columns = {
            "series": Audio(),
            "fine": Array((len(fine),), "uint8"),
            "coarse": Array((len(_COARSE),), "uint8"),
            "sensor_id": Value("int32"),
            "filename": Value("string"),
        }
        description = f"The flags of fine: {', '.join(fine)}. The flags of coarse: {', '.join(_COARSE)}."
        return DatasetInfo(Features(columns), description, supervised_keys=("series", "fine"))

    def _generate_routed(self, splits: Sequence[str]) -> Routed:
        tags = class_names(__file__, "sonyc_ust.txt")
        # A tag that an annotator was not asked about is -1 or empty.
        presence = {f"{tag.lower()}_presence": lambda text: float(text or 0) > 0 for tag in tags}
        rows = index_file(self.files["table"], "annotations-dev.csv").records(
            split=_SPLIT_NAMES.__getitem__, sensor_id=int, audio_filename=str, annotator_id=int, **presence
        )
        answers = defaultdict(list)
        for split, sensor, name, annotator, *flags in rows:
            if split in splits:
                answers[split, sensor, name].append((annotator, flags))
        listed = {}
        for (split, sensor, name), given in answers.items():
            verified = [flags for annotator, flags in given if annotator == _VERIFIER]
            fine = np.any(verified or [flags for _, flags in given], axis=0)
            coarse = np.isin(np.arange(1, len(_COARSE) + 1), [int(tag[0]) for tag in np.array(tags)[fine]])
            listed[name] = Listed(
                split, {"fine": fine, "coarse": coarse, "sensor_id": sensor, "filename": name}
            )
        return routed_clips([self.files["clips"]], listed)
