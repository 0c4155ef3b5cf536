"""What the recipes of timeseriesclassification.com share: a problem is a train file and a test file."""

from pathlib import Path

from sdcore.recipes.base import BaseDatasetBuilder, Examples
from sdcore.schema import DatasetInfo, DatasetSource, DownloadInfo, Features
from sdcore.sources.formats.ts import find_ts

SITE = "https://www.timeseriesclassification.com/"


def problem_zip(problem: str, *whole_archives: DownloadInfo) -> dict[str, DownloadInfo]:
    return {"problem": DownloadInfo(f"{SITE}aeon-toolkit/{problem}.zip", alternatives=whole_archives)}


def problem_source(problem: str) -> DatasetSource:
    return DatasetSource(
        f"{SITE}description.php?Dataset={problem}", assets=problem_zip(problem), title=problem
    )


class Problem(BaseDatasetBuilder):
    """The classes are the train file's, in the order of its header."""

    @property
    def problem(self) -> str:
        return self.config or self.SOURCE.title

    def _info(self) -> DatasetInfo:
        columns = find_ts(self.files["problem"], f"{self.problem}_TRAIN", f"{self.problem}_TEST").features()
        return DatasetInfo(
            Features(columns), supervised_keys=("series", "label") if "label" in columns else None
        )

    def _generate_examples(self, data_path: Path, split: str) -> Examples:
        return find_ts(data_path, f"{self.problem}_{split.upper()}").examples()
