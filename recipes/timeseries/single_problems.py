"""Problems of timeseriesclassification.com that go by names of their own."""

from typing import ClassVar

from sdcore.recipes.base import Split
from sdrecipes.timeseries._problems import Problem, problem_source


class CatsDogs(Problem):
    NAME = "cats-dogs"
    SOURCE = problem_source("CatsDogs")
    SPLITS: ClassVar = {"train": Split(), "test": Split()}


class JapaneseVowels(Problem):
    NAME = "japanese-vowels"
    SOURCE = problem_source("JapaneseVowels")
    SPLITS: ClassVar = {"train": Split(270), "test": Split(370)}
    TESTED_ON = "real files"


class MosquitoSound(Problem):
    NAME = "mosquito-sound"
    SOURCE = problem_source("MosquitoSound")
    SPLITS: ClassVar = {"train": Split(), "test": Split()}


class Phoneme(Problem):
    NAME = "phoneme"
    SOURCE = problem_source("Phoneme")
    SPLITS: ClassVar = {"train": Split(214), "test": Split(1896)}


class RightWhaleCalls(Problem):
    NAME = "right-whale-calls"
    SOURCE = problem_source("RightWhaleCalls")
    SPLITS: ClassVar = {"train": Split(10934), "test": Split(1962)}


class UrbanSound(Problem):
    NAME = "urban-sound"
    SOURCE = problem_source("UrbanSound")
    SPLITS: ClassVar = {"train": Split(), "test": Split()}
