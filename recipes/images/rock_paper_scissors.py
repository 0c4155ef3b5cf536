"""Rendered hands. The files have an alpha channel, and read as RGB."""

from sdcore.recipes.base import Split
from sdcore.schema import DatasetSource, DownloadInfo
from sdrecipes.images._photos import ClassFolders


class RockPaperScissors(ClassFolders):
    NAME = "rock-paper-scissors"
    SOURCE = DatasetSource(
        title="Rock Paper Scissors",
        homepage="https://laurencemoroney.com/datasets.html",
        citation="Laurence Moroney. Rock, Paper, Scissors Dataset. 2019.",
        license="CC-BY-2.0",
        assets={
            "train": DownloadInfo(
                url="https://storage.googleapis.com/download.tensorflow.org/data/rps.zip",
                size=200_682_221,
                checksum="sha256:c2403444395842ad04c53612bad54b574443eae17a0723117a2ff87b9d72194f",
            ),
            "test": DownloadInfo(
                url="https://storage.googleapis.com/download.tensorflow.org/data/rps-test-set.zip",
                size=29_516_758,
                checksum="sha256:c27ab9fa43ce40b2e453de711365b477f4424586edf0388116674fd320f07503",
            ),
        },
    )
    SPLITS = {"train": Split(2520), "test": Split(372)}
    FOLDERS = {"train": "rps", "test": "rps-test-set"}
    CLASSES = ("rock", "paper", "scissors")
