"""Half-second clips with and without a flight call, from six sensors."""

from pathlib import Path
from typing import ClassVar

from sdcore.features import Value
from sdcore.recipes.base import BaseDatasetBuilder, Examples, Split
from sdcore.schema import DatasetInfo, DatasetSource
from sdcore.sources.formats.hdf5_groups import group_arrays
from sdcore.sources.formats.index_files import plain_file
from sdrecipes.timeseries._audio import audio_info, zenodo

_SENSORS = (1, 2, 3, 5, 7, 10)


class BirdVox70k(BaseDatasetBuilder):
    NAME = "birdvox-70k"
    SPLITS: ClassVar = {"train": Split(70_804)}
    SOURCE = DatasetSource(
        title="BirdVox-70k",
        homepage="https://zenodo.org/records/1226427",
        citation="Lostanlen, Salamon, Farnsworth, Kelling, Bello. "
        "BirdVox-full-night: a dataset and benchmark for avian flight call detection. ICASSP, 2018.",
        assets={str(sensor): zenodo(1226427, f"BirdVox-70k_unit{sensor:02}.hdf5") for sensor in _SENSORS},
    )

    def _info(self) -> DatasetInfo:
        return audio_info(["no_call", "call"], sensor=Value("int32"))

    def _generate_examples(self, data_path: Path, split: str) -> Examples:
        for sensor, asset in self.SOURCE.assets.items():
            for name, samples in group_arrays(plain_file(self.files[sensor], asset.name), "waveforms"):
                label = {"0": "no_call", "1": "call"}.get(name[-1], name)
                yield name, {"series": (samples, 24_000), "label": label, "sensor": int(sensor)}
