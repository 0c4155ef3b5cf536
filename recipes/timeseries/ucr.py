"""The 128 univariate problems of the UCR archive."""

from collections.abc import Mapping
from dataclasses import replace

from sdcore.recipes.base import Split, class_names
from sdcore.schema import DatasetSource, DownloadInfo
from sdrecipes.timeseries._problems import SITE, Problem, problem_zip

_ROWS = {
    name: (int(train), int(test)) for name, train, test in map(str.split, class_names(__file__, "ucr.txt"))
}
_WHOLE = DownloadInfo("https://zenodo.org/records/11198697/files/UCR%20Archive%202018.zip")


class UCR(Problem):
    NAME = "ucr"
    CONFIGS = tuple(_ROWS)
    TESTED_ON = "real files"
    SOURCE = DatasetSource(
        title="UCR time series classification archive (2018, univariate)",
        homepage=SITE,
        citation="Dau, Bagnall, Kamgar, Yeh, Zhu, Gharghabi, Ratanamahatana, Keogh. "
        "The UCR Time Series Archive. IEEE/CAA Journal of Automatica Sinica 6(6), 2019.",
        access_note=f"If the site is down, get {_WHOLE.url} and pass it to --source.",
    )

    def _source(self) -> DatasetSource:
        return replace(self.SOURCE, assets=problem_zip(self.problem, _WHOLE))

    def _splits(self) -> Mapping[str, Split]:
        train, test = _ROWS[self.problem]
        return {"train": Split(train), "test": Split(test)}
