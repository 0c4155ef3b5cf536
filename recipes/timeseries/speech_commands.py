"""Spoken words. `v0.02-test-set` is the test set of the 12-class task: ten commands, unknown and silence."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from sdcore.errors import BadInput
from sdcore.features import Value
from sdcore.recipes.base import BaseDatasetBuilder, Split, class_names
from sdcore.schema import DatasetInfo, DatasetSource, DownloadInfo
from sdcore.sources.formats.index_files import index_files
from sdcore.sources.labels.clips import clip_folders, named_clips, routed
from sdcore.sources.labels.listed_files import Routed
from sdrecipes.timeseries._audio import audio_info

_BASE = "http://download.tensorflow.org/data/speech_commands"
_TEST_SET = "v0.02-test-set"
_ARCHIVES = {
    "v0.02": DownloadInfo(
        f"{_BASE}_v0.02.tar.gz",
        size=2_428_923_189,
        checksum="sha256:af14739ee7dc311471de98f5f9d2c9191b18aedfe957f4a6ff791c709868ff58",
    ),
    "v0.01": DownloadInfo(
        f"{_BASE}_v0.01.tar.gz",
        checksum="sha256:743935421bb51cccdb6bdd152e04c5c70274e935c82119ad7faeec31780d811d",
    ),
    _TEST_SET: DownloadInfo(
        f"{_BASE}_test_set_v0.02.tar.gz",
        size=112_563_277,
        checksum="sha256:cc2a00c1147c2254e9be3fa0f779d8c17421dc349b86366567a8edfa9acd51df",
    ),
}
_ROWS: dict[str, Mapping[str, int | None]] = {
    "v0.02": {"train": 84_843, "validation": 9981, "test": 11_005},
    "v0.01": {"train": 51_088, "validation": 6798, "test": 6835},
    _TEST_SET: {"test": None},
}
_NEW_IN_V2 = ("backward", "follow", "forward", "learn", "visual")


class SpeechCommands(BaseDatasetBuilder):
    NAME = "speech-commands"
    CONFIGS = tuple(_ARCHIVES)
    DEFAULT_CONFIG = "v0.02"
    SOURCE = DatasetSource(
        title="Speech Commands",
        homepage="https://arxiv.org/abs/1804.03209",
        license="CC BY 4.0",
        citation="Warden. Speech Commands: A Dataset for Limited-Vocabulary Speech Recognition. "
        "arXiv:1804.03209, 2018.",
    )

    def _source(self) -> DatasetSource:
        return replace(self.SOURCE, assets={"clips": _ARCHIVES[str(self.config)]})

    def _splits(self) -> Mapping[str, Split]:
        return {split: Split(rows) for split, rows in _ROWS[str(self.config)].items()}

    def _info(self) -> DatasetInfo:
        if self.config == _TEST_SET:
            return audio_info(clip_folders(self.files["clips"]), filename=Value("string"))
        words = class_names(__file__, "speech_commands.txt")
        words = [word for word in words if self.config == "v0.02" or word not in _NEW_IN_V2]
        return audio_info(words, speaker=Value("string"), utterance=Value("int32"))

    def _generate_routed(self, splits: Sequence[str]) -> Routed:
        path = self.files["clips"]
        if self.config == _TEST_SET:
            clips = named_clips(
                path,
                "([^/]+)/[^/]+",
                lambda word: {"split": "test", "label": word},
                with_filename=True,
            )
            yield from routed(clips, splits)
            return
        lists = zip(
            ["validation", "test"], index_files(path, "validation_list.txt", "testing_list.txt"), strict=True
        )
        held_out = {name.removeprefix("./"): split for split, index in lists for name in index.lines()}

        def columns(word: str, speaker: str, utterance: str) -> dict[str, Any]:
            split = held_out.pop(f"{word}/{speaker}_nohash_{utterance}.wav", "train")
            return {"split": split, "label": word, "speaker": speaker, "utterance": int(utterance)}

        clips = named_clips(
            path, r"([^/]+)/([^/]+)_nohash_(\d+)", columns, scope="(?!_background_noise_/)[^/]+/[^/]+"
        )
        yield from routed(clips, splits)
        for name, split in held_out.items():
            yield split, name, BadInput(f"the {split} list has {name}, but there is no such file")
